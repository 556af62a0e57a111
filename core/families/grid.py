"""A one-parameter likelihood with any prior, on a grid. Each feature has a θ of its own."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bayestream.core import likelihoods, quadrature
from bayestream.core.compiled import inner
from bayestream.core.likelihoods import UNIFORM, data_terms, parameter_terms, tail_ratio
from bayestream.core.quadrature import LOG_MASS, NODES, OFFSET, SLOPE, THETA, Problem
from bayestream.core.record import Block, Bools, Floats, Layout, Record, axes
from bayestream.core.updater import (
    DRAWN,
    HIGH,
    LARGEST,
    LOW,
    MEAN,
    ML,
    SD,
    Operations,
    Options,
    Outcome,
    Reading,
    Updater,
)

_NEGLIGIBLE = 1e-6
_DRAWN_FEATURES = 64


class Settings(Record):
    problem: Problem
    ml: bool
    retention: float
    named: int
    """How many features are configured, and so have a prior to describe before any reading."""


class State(Record):
    count: Floats = axes("classes", "features")
    statistic: Floats = axes("classes", "features")
    """The mean of T(x)."""
    maximum: Floats = axes("classes", "features")
    settled: Floats = axes("classes", "features")
    """The maximum of the readings whose labels can no longer be corrected."""
    laid: Bools = axes("classes", "features")
    current: Bools = axes("classes", "features")
    span: Floats = axes("classes", "features", 2)
    log_evidence: Floats = axes("classes", "features")
    grid: Floats = axes("classes", "features", 5, NODES)
    spare: Floats = axes(5, NODES)
    terms: Floats = axes(NODES)


@inner
def _data(state: State, problem: Problem, c: int, j: int) -> tuple[float, float, float]:
    """The count, the statistic, and the least θ that the readings allow."""
    count, statistic, maximum = state.count[c, j], state.statistic[c, j], state.maximum[c, j]
    if problem.likelihood != UNIFORM:
        return count, statistic, problem.low
    # Zeros alone would pile all the mass on θ = 0, so they wait for a positive reading.
    proper = maximum > 0 or problem.low > 1 / LARGEST
    return count if proper else 0.0, 0.0, max(maximum, problem.low)


@inner
def _update(state: State, problem: Problem, c: int, j: int) -> None:
    if state.current[c, j]:
        return
    count, statistic, least = _data(state, problem, c, j)
    grid, span = state.grid[c, j], state.span[c, j]
    if state.laid[c, j]:
        state.log_evidence[c, j] = quadrature.weigh(grid, count, statistic)
        open_below = span[0] > quadrature.to_axis(problem, least)
        open_above = span[1] < quadrature.to_axis(problem, problem.high)
        state.laid[c, j] = quadrature.still_fits(grid, open_below, open_above)
    if not state.laid[c, j]:
        span[0], span[1] = quadrature.find_mass(problem, count, statistic, least, grid[LOG_MASS])
        quadrature.lay(problem, span[0], span[1], grid)
        state.log_evidence[c, j] = quadrature.weigh(grid, count, statistic)
    state.laid[c, j] = state.current[c, j] = True


@inner
def _estimate(state: State, problem: Problem, c: int, j: int) -> float:
    theta = likelihoods.estimate(problem.likelihood, state.statistic[c, j], state.maximum[c, j])
    return min(max(theta, problem.low), problem.high)


@inner
def _mix(
    grid: Floats, likelihood: int, x: float, statistic: float, terms: Floats
) -> tuple[float, float]:
    """p(x|D) = ∫ p(x|θ) p(θ|D) dθ and the tail beyond x, as logs and without h(x)."""
    peak, density, tail = -1e300, 0.0, 0.0
    for k in range(NODES):
        terms[k] = max(grid[LOG_MASS, k] + grid[OFFSET, k] + statistic * grid[SLOPE, k], -1e300)
        peak = max(peak, terms[k])
    for k in range(NODES):
        depth = terms[k] - peak
        if depth > -quadrature.DEPTH:
            term = math.exp(depth)
            density += term
            tail += term * max(tail_ratio(likelihood, x, grid[THETA, k]), 0.0)
    return peak + math.log(density), peak + math.log(tail)


@inner
def _predict(state: State, settings: Settings, c: int, j: int, x: float) -> tuple[float, float]:
    """The logs of the density at x and of the tail beyond it."""
    problem, likelihood = settings.problem, settings.problem.likelihood
    statistic, extra = data_terms(likelihood, x)
    if extra == -math.inf or (likelihood == UNIFORM and x > problem.high):
        return -math.inf, -math.inf
    count, _, least = _data(state, problem, c, j)
    if settings.ml and count:
        theta = _estimate(state, problem, c, j)
        if likelihood == UNIFORM:
            return (-math.log(theta), 0.0) if x <= theta else (-math.inf, -math.inf)
        offset, slope = parameter_terms(likelihood, theta)
        density = offset + statistic * slope + extra
        return density, density + math.log(tail_ratio(likelihood, x, theta))
    _update(state, problem, c, j)
    grid = state.grid[c, j]
    if likelihood == UNIFORM and x > least:  # only θ ≥ x can give x, and that has its own grid
        grid = state.spare
        low, high = quadrature.find_mass(problem, count, 0.0, x, grid[LOG_MASS])
        quadrature.lay(problem, low, high, grid)
        extra = quadrature.weigh(grid, count, 0.0) - state.log_evidence[c, j]
    density, tail = _mix(grid, likelihood, x, statistic, state.terms)
    # A uniform's own maximum is no stranger to it, however little lies beyond.
    return density + extra, 0.0 if likelihood == UNIFORM and x <= least else tail + extra


@inner
def score(state: State, settings: Settings, reading: Reading) -> int:
    # Each feature gets an equal share of the rate.
    limit = -reading.surprise - math.log(max(reading.present, 1))
    for c in range(reading.classes):
        if not reading.covered[c]:
            continue
        total, explained = 0.0, True
        for k in range(reading.present):
            j = reading.columns[k]
            density, tail = _predict(state, settings, c, j, reading.values[j])
            total += density
            explained &= tail >= limit and density > -math.inf
        reading.log_density[c], reading.modelled[c] = total, True
        reading.usable |= reading.present > 0
        reading.explained |= explained
    return 0


@inner
def _add(state: State, problem: Problem, reading: Reading, weight: float) -> None:
    c = reading.label
    for k in range(reading.present):
        j = reading.columns[k]
        x = reading.values[j]
        count, mean = state.count[c, j] + weight, state.statistic[c, j]
        mean += (data_terms(problem.likelihood, x)[0] - mean) * weight / count
        empty = count < _NEGLIGIBLE
        state.count[c, j] = 0.0 if empty else count
        state.statistic[c, j] = 0.0 if empty else max(mean, 0.0)
        state.current[c, j] = False
        if problem.likelihood == UNIFORM and weight > 0 and x > state.maximum[c, j]:
            state.maximum[c, j], state.laid[c, j] = x, False


@inner
def learn(state: State, settings: Settings, reading: Reading) -> int:
    problem, c = settings.problem, reading.label
    for k in range(reading.present):
        x = reading.values[reading.columns[k]]
        impossible = data_terms(problem.likelihood, x)[1] == -math.inf
        if impossible or (problem.likelihood == UNIFORM and x > problem.high):
            return Outcome.REFUSED.value
    for j in range(state.count.shape[1] if settings.retention < 1 else 0):
        state.count[c, j] *= settings.retention if state.count[c, j] > _NEGLIGIBLE else 0.0
        state.current[c, j] = False
    _add(state, problem, reading, 1.0)
    return Outcome.LEARNED.value


@inner
def unlearn(state: State, settings: Settings, reading: Reading) -> int:
    _add(state, settings.problem, reading, -reading.weight)
    return Outcome.LEARNED.value


@inner
def _quantile(state: State, problem: Problem, c: int, j: int, share: float) -> float:
    count, statistic, _ = _data(state, problem, c, j)
    masses, low, high = state.grid[c, j, LOG_MASS], state.span[c, j, 0], state.span[c, j, 1]
    k, below = 0, 0.0
    while k < NODES - 1 and below + math.exp(masses[k]) < share:
        below += math.exp(masses[k])
        k += 1
    left = low + (high - low) * (quadrature.POINTS[k - 1] if k else 0.0)
    right = low + (high - low) * (quadrature.POINTS[k + 1] if k < NODES - 1 else 1.0)
    u = low + (high - low) * quadrature.POINTS[k]
    for _ in range(3):  # Newton's method on the distribution function
        quadrature.lay(problem, low, u, state.spare)
        log_below = quadrature.weigh(state.spare, count, statistic)
        log_density = quadrature.log_joint(problem, count, statistic, u)
        excess = math.exp(log_below - state.log_evidence[c, j]) - share
        step = excess * math.exp(state.log_evidence[c, j] - log_density)
        u = min(max(u - step, left), right) if math.isfinite(step) else u
    return quadrature.from_axis(problem, u)


@inner
def describe(state: State, settings: Settings, reading: Reading) -> int:
    problem, c, summary = settings.problem, reading.label, reading.summary
    summary.size = 0
    for j in range(state.count.shape[1]):
        if state.count[c, j] == 0 and j >= settings.named:
            continue
        _update(state, problem, c, j)
        grid, a, mean, variance = state.grid[c, j], summary.size, 0.0, 0.0
        for k in range(NODES):
            mean += math.exp(grid[LOG_MASS, k]) * grid[THETA, k]
        for k in range(NODES):
            variance += math.exp(grid[LOG_MASS, k]) * (grid[THETA, k] - mean) ** 2
        theta = summary.theta[a]
        theta[MEAN], theta[SD] = mean, math.sqrt(variance)
        if summary.intervals:
            theta[LOW] = _quantile(state, problem, c, j, 0.025)
            theta[HIGH] = _quantile(state, problem, c, j, 0.975)
        ml = _estimate(state, problem, c, j) if state.count[c, j] else math.nan
        theta[ML] = 0.0 if ml <= 1 / LARGEST else ml  # only the logarithms need θ above zero
        summary.width[a] = theta[SD] / max(likelihoods.noise(problem.likelihood, mean), 1e-300)
        if summary.whole and a < _DRAWN_FEATURES:
            _draw(state, problem, c, j, summary.curves[a])
        summary.columns[a] = j
        summary.size += 1
    return 0


@inner
def _draw(state: State, problem: Problem, c: int, j: int, curve: Floats) -> None:
    """Writes θ and p(θ|D) at points evenly spaced in u, over all but a trace of the mass."""
    count, statistic, least = _data(state, problem, c, j)
    masses, low, high = state.grid[c, j, LOG_MASS], state.span[c, j, 0], state.span[c, j, 1]
    first, last = 0, NODES - 1
    while first < last and masses[first] < -14:
        first += 1
    while last > first and masses[last] < -14:
        last -= 1
    start = low + (high - low) * (quadrature.POINTS[first - 1] if first > 1 else 0.0)
    end = low + (high - low) * (quadrature.POINTS[last + 1] if last < NODES - 2 else 1.0)
    for k in range(DRAWN):
        theta = quadrature.from_axis(problem, start + (end - start) * k / (DRAWN - 1))
        if k == 0 and start == quadrature.to_axis(problem, least):
            theta = least
        theta = min(max(theta, least), problem.high)
        joint = quadrature.log_joint(problem, count, statistic, quadrature.to_axis(problem, theta))
        jacobian = theta * (1 - theta) if problem.logit else theta
        curve[0, k] = theta
        curve[1, k] = min(math.exp(joint - state.log_evidence[c, j]) / jacobian, 1e300)


class Grid(Updater):
    State = State
    Settings = Settings
    operations = Operations(score, learn, unlearn, describe)
    has_prior = True

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._family, self._likelihood = options["family"], options["likelihood"] or "uniform"
        self.bounded = self._likelihood == "uniform"
        self.binding = {"likelihood": self._likelihood}
        prior = options["prior"]
        self.settings = Layout.of(Settings, knots=len(prior["points"] or ())).zeros()
        self.settings["ml"] = options["estimator"] == "ml"
        self.settings["retention"] = self.retention
        self.settings["named"] = len(options["features"] or ())
        _pose(self.settings["problem"], self._likelihood, options["theta"], prior)

    def publish(self, state: Block, label: int, summary: Block, names: list[str]) -> dict[str, Any]:
        columns = summary["columns"][: len(names)]
        counts = state["count"][label, columns].tolist()
        statistics = state["maximum" if self.bounded else "statistic"][label, columns].tolist()
        drawn = DRAWN if len(names) <= _DRAWN_FEATURES else 0
        curves = summary["curves"][: len(names), :, :drawn].tolist()
        grid = {
            name: {"count": count, "statistic": statistic, "theta": theta, "density": density}
            for name, count, statistic, (theta, density) in zip(
                names, counts, statistics, curves, strict=True
            )
        }
        return {"family": self._family, "likelihood": self._likelihood, "grid": grid}

    def refresh(self, state: Block) -> None:
        state["laid"] = state["current"] = False

    def conflict(self, state: Block) -> str | None:
        return (
            "theta" if state["maximum"].max(initial=0) > self.settings["problem"]["high"] else None
        )

    def settle(self, state: Block, label: int, rows: Floats | None) -> None:
        if rows is None:
            state["settled"][label] = state["maximum"][label]
        else:
            _raise_to(state["settled"][label], rows)

    def rebound(
        self, state: Block, label: int, undone: Floats, survivors: Callable[[], Floats]
    ) -> None:
        maximum = state["maximum"][label]
        width = min(len(maximum), undone.shape[1])
        if (undone[:, :width] >= maximum[:width]).any():
            maximum[:] = state["settled"][label]
            _raise_to(maximum, survivors())
            self.refresh(state)


def _raise_to(maximum: Floats, rows: Floats) -> None:
    if rows.size:
        width = min(len(maximum), rows.shape[1])
        np.fmax(maximum[:width], np.fmax.reduce(rows[:, :width]), out=maximum[:width])


def _pose(problem: Block, likelihood: str, theta: tuple[float, float], prior: Options) -> None:
    low, high = theta
    if prior["points"]:
        knots, heights = np.transpose(prior["points"])
        problem["knots"], problem["heights"] = knots, heights / heights.max()
        first, last = np.flatnonzero(heights)[[0, -1]]
        low, high = max(low, knots[max(first - 1, 0)]), min(high, knots[: last + 2][-1])
    problem["likelihood"] = likelihoods.NAMES.index(likelihood)
    problem["logit"] = logit = likelihood == "bernoulli" or prior["form"] == "beta"
    problem["low"] = max(low, 1 / LARGEST)
    problem["high"] = min(high, 1 - 1e-15) if logit else max(high, 2 / LARGEST)
    match prior["form"]:
        case "gamma":
            problem["prior"] = prior["shape"] - 1, 0, -prior["rate"], 0, 0, 0
        case "beta":
            problem["prior"] = prior["a"] - 1, prior["b"] - 1, 0, 0, 0, 0
        case "normal":
            problem["prior"] = 0, 0, 0, prior["mean"], prior["sd"], 0
        case "lognormal":
            problem["prior"] = -1, 0, 0, prior["mean"], prior["sd"], 1
