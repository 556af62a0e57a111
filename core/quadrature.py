"""A grid of θ that follows the posterior's mass.

A fixed grid fails on a long stream, whose posterior is soon narrower than a cell. This one is
laid anew from the sufficient statistics: Gauss-Legendre nodes in u = ln θ (or logit θ, where θ
cannot pass 1), over the range in which the density is within e⁻³⁶ of its peak.
"""

import math

import numpy as np

from bayestream.core.compiled import inner
from bayestream.core.likelihoods import parameter_terms
from bayestream.core.record import Floats, Record, axes

NODES = 96
DEPTH = 36.0
_PROBES = 24
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(NODES)
POINTS, _LOG_WEIGHTS = (_POINTS + 1) / 2, np.log(_WEIGHTS / 2)

THETA, OFFSET, SLOPE, BASE, LOG_MASS = range(5)
"""The rows of a grid: θ, A(θ), B(θ), the prior's log mass, and the posterior's."""


class Problem(Record):
    """A likelihood and a prior."""

    likelihood: int
    logit: bool
    low: float
    """The least θ."""
    high: float
    prior: Floats = axes(6)
    """ln p(θ) = p₀ ln θ + p₁ ln(1 − θ) + p₂ θ − ((y − p₃)/p₄)²/2, where y is ln θ if p₅, or θ."""
    knots: Floats = axes("knots")
    heights: Floats = axes("knots")
    """A table that multiplies the prior, if there is one."""


@inner
def to_axis(problem: Problem, theta: float) -> float:
    return math.log(theta) - math.log1p(-theta) if problem.logit else math.log(theta)


@inner
def from_axis(problem: Problem, u: float) -> float:
    return 1 / (1 + math.exp(-u)) if problem.logit else math.exp(u)


@inner
def log_prior(problem: Problem, theta: float) -> float:
    prior, knots = problem.prior, problem.knots
    total: float = prior[2] * theta
    if prior[0]:
        total += prior[0] * math.log(theta)
    if prior[1]:
        total += prior[1] * math.log1p(-theta)
    if prior[4]:
        total -= (((math.log(theta) if prior[5] else theta) - prior[3]) / prior[4]) ** 2 / 2
    if len(knots):
        k = 1
        while k < len(knots) - 1 and knots[k] < theta:
            k += 1
        along = min(max((theta - knots[k - 1]) / (knots[k] - knots[k - 1]), 0.0), 1.0)
        total += math.log((1 - along) * problem.heights[k - 1] + along * problem.heights[k])
    return total


@inner
def _node(problem: Problem, u: float) -> tuple[float, float, float, float]:
    """θ, A(θ), B(θ) and the prior's log density in u."""
    theta = from_axis(problem, u)
    offset, slope = parameter_terms(problem.likelihood, theta)
    log_jacobian = math.log(theta * (1 - theta)) if problem.logit else u
    return theta, offset, slope, log_prior(problem, theta) + log_jacobian


@inner
def log_joint(problem: Problem, count: float, statistic: float, u: float) -> float:
    """ln p(D|θ) p(θ) dθ/du, less what does not depend on θ."""
    _, offset, slope, base = _node(problem, u)
    return _add_data(base, count, offset + statistic * slope)


@inner
def _add_data(log_prior: float, count: float, log_likelihood: float) -> float:
    return max(log_prior + count * max(log_likelihood, -1e280), -1e300)


@inner
def find_mass(
    problem: Problem, count: float, statistic: float, least: float, probes: Floats
) -> tuple[float, float]:
    """The range of u that holds the posterior, for θ ≥ least. It zooms in until that is most."""
    low, high = to_axis(problem, least), to_axis(problem, problem.high)
    size = NODES if len(problem.knots) else _PROBES  # a table may have narrow peaks
    for _ in range(40):
        step, peak = (high - low) / (size - 1), -math.inf
        for k in range(size):
            probes[k] = log_joint(problem, count, statistic, low + k * step)
            peak = max(peak, probes[k])
        first, last = _span(probes, size, peak)
        first, last = max(first - 1, 0), min(last + 1, size - 1)
        if step < 1e-13 * max(abs(low), 1.0):
            break
        low, high = low + first * step, high - (size - 1 - last) * step
        if 2 * (last - first) > size:
            break
    return low, high


@inner
def _span(logs: Floats, size: int, peak: float) -> tuple[int, int]:
    first, last = 0, size - 1
    while logs[first] < peak - DEPTH:
        first += 1
    while logs[last] < peak - DEPTH:
        last -= 1
    return first, last


@inner
def lay(problem: Problem, low: float, high: float, grid: Floats) -> None:
    log_length = math.log(max(high - low, 1e-300))
    for k in range(NODES):
        theta, offset, slope, base = _node(problem, low + POINTS[k] * (high - low))
        grid[THETA, k], grid[OFFSET, k], grid[SLOPE, k] = theta, offset, slope
        grid[BASE, k] = base + _LOG_WEIGHTS[k] + log_length


@inner
def weigh(grid: Floats, count: float, statistic: float) -> float:
    """p(θ|Dⁿ) = p(Dⁿ|θ) p(θ) / ∫ p(Dⁿ|θ) p(θ) dθ. Returns the log of the integral."""
    masses, peak, total = grid[LOG_MASS], -math.inf, 0.0
    for k in range(NODES):
        masses[k] = _add_data(grid[BASE, k], count, grid[OFFSET, k] + statistic * grid[SLOPE, k])
        peak = max(peak, masses[k])
    for k in range(NODES):
        masses[k] -= peak
        total += math.exp(masses[k])
    log_total = math.log(total)
    for k in range(NODES):
        masses[k] -= log_total
    return peak + log_total


@inner
def still_fits(grid: Floats, open_below: bool, open_above: bool) -> bool:
    """Whether the mass fills enough of the grid, and has not reached an end that could move."""
    masses = grid[LOG_MASS]
    if (open_below and masses[0] > -DEPTH) or (open_above and masses[NODES - 1] > -DEPTH):
        return False
    first, last = _span(masses, NODES, -3.0)
    return bool(POINTS[last] - POINTS[first] > 0.5)
