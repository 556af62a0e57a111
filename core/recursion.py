"""Recursive Bayes for any one-parameter likelihood and any prior, given as Python functions."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from bayestream.core.record import Floats

LogLikelihood = Callable[[Floats, Floats], Floats]
LogDensity = Callable[[Floats], Floats]

_DEPTH = 40.0
"""The grid covers the range in which the posterior is within this many nats of its peak."""
_PROBES = 65
_PANELS = 32
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_BLOCK = 2048


class GridPosterior:
    """p(θ|Dⁿ) ∝ p(xₙ|θ) p(θ|Dⁿ⁻¹), on a grid that follows the mass.

    `log_likelihood(x, theta)` gets arrays that broadcast, and gives −∞ where x is impossible. A
    general likelihood has no sufficient statistic, so the readings are kept, to lay new grids.

    >>> posterior = GridPosterior(lambda x, θ: np.where(x <= θ, -np.log(θ), -np.inf), (0, 10))
    >>> posterior.learn_many([4, 7, 2, 8])
    >>> round(posterior.mean, 7), round(posterior.ml, 7), posterior.predictive([8, 9]).round(7)
    (8.852459, 8.0, array([0.1134221, 0.0412452]))
    """

    def __init__(
        self,
        log_likelihood: LogLikelihood,
        bounds: tuple[float, float],
        log_prior: LogDensity | None = None,
        half_life: float | None = None,
    ) -> None:
        if not -np.inf < bounds[0] < bounds[1] < np.inf:
            raise ValueError(f"the bounds of θ must be finite and rising, not {bounds}")
        if half_life is not None and not half_life >= 1:
            raise ValueError(f"the half-life must be at least 1 reading, not {half_life}")
        self._log_likelihood, self._bounds = _tamed(log_likelihood), bounds
        self._log_prior = _tamed(log_prior or np.zeros_like)
        self._retention = 0.5 ** (1 / half_life) if half_life else 1.0
        self._readings: list[float] = []
        self._lay()

    @property
    def n(self) -> int:
        return len(self._readings)

    def learn(self, x: float) -> None:
        self.learn_many([x])

    def learn_many(self, readings: ArrayLike) -> None:
        """Raises ValueError, having learned none, if no θ allows them all."""
        fresh, known = np.asarray(readings, float).ravel(), self.n
        if not np.isfinite(fresh).all():
            raise ValueError("a reading is NaN or infinite")
        added = self._log_data(self.theta, fresh)
        if self._retention < 1 and np.isinf(added[1:-1]).any():
            raise ValueError("a reading that rules out some θ cannot be forgotten by degrees")
        # Forgetting fades the data, never the prior.
        log_data = self._log_data_at_nodes * self._retention ** len(fresh) + added
        self._readings += fresh.tolist()
        if self._still_fits(log_data):
            self._weigh(log_data)
            return
        try:
            self._lay()
        except ValueError:
            del self._readings[known:]
            raise

    def unlearn(self, x: float) -> None:
        """Undoes the latest reading of this value."""
        del self._readings[self.n - 1 - self._readings[::-1].index(x)]
        self._lay()

    @property
    def mean(self) -> float:
        return float(self.mass @ self.theta)

    @property
    def sd(self) -> float:
        return float(np.sqrt(self.mass @ (self.theta - self.mean) ** 2))

    @property
    def ml(self) -> float:
        """The θ of greatest likelihood, within the bounds."""
        readings, (low, high) = np.array(self._readings), self._bounds
        for _ in range(11):
            probes = np.linspace(low, high, _PROBES)
            best = int(self._log_data(probes, readings).argmax())
            low, high = probes[max(best - 1, 0)], probes[min(best + 1, _PROBES - 1)]
        return float(probes[best])

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The central credible interval."""
        edges = np.linspace(self.theta[0], self.theta[-1], _PANELS + 1)
        below = np.r_[0, self.mass[1:-1].reshape(_PANELS, -1).sum(axis=1).cumsum()]
        ends = []
        for share in (1 - level) / 2, (1 + level) / 2:
            panel = min(int(below.searchsorted(share, "right")), _PANELS) - 1
            fine = np.linspace(edges[panel], edges[panel + 1], 257)
            masses = np.r_[0, self.density((fine[1:] + fine[:-1]) / 2).cumsum()]
            masses *= (below[panel + 1] - below[panel]) / masses[-1]
            ends.append(float(np.interp(share, below[panel] + masses, fine)))
        return ends[0], ends[1]

    def density(self, theta: ArrayLike) -> Floats:
        """p(θ|D)."""
        points = np.asarray(theta, float)
        log_joint = self._log_joint(points.ravel()).reshape(points.shape)
        inside = (self._bounds[0] <= points) & (points <= self._bounds[1])
        return np.exp(np.where(inside, log_joint - self._log_evidence, -np.inf))

    def predictive(self, x: ArrayLike) -> Floats:
        """p(x|D) = ∫ p(x|θ) p(θ|D) dθ."""
        points = np.asarray(x, float)
        return np.reshape([self._predict(point) for point in points.ravel()], points.shape)

    def _predict(self, x: float) -> float:
        def log_likelihood(theta: Floats) -> Floats:
            return self._log_likelihood(np.asarray(x), theta)

        theta, mass = self.theta, self.mass
        allowed = log_likelihood(theta) > -np.inf
        if allowed.any() and not allowed.all():  # the integrand jumps, so integrate up to the jump
            theta, weights = _nodes(*_bracket(log_likelihood, theta, allowed))
            mass = weights * self.density(theta)
        return float(mass @ np.exp(log_likelihood(theta)))

    def _log_data(self, theta: Floats, readings: Floats) -> Floats:
        weights = self._retention ** np.arange(len(readings))[::-1]
        total = np.zeros(len(theta))
        for first in range(0, len(readings), _BLOCK):
            block = slice(first, first + _BLOCK)
            logs = self._log_likelihood(readings[block, None], theta)
            total += np.maximum(weights[block], 1e-300) @ logs
        return total

    def _log_joint(self, theta: Floats) -> Floats:
        return self._log_prior(theta) + self._log_data(theta, np.array(self._readings))

    def _lay(self) -> None:
        self.theta, self._weights = _nodes(*_find_mass(self._log_joint, *self._bounds))
        self._log_prior_at_nodes = self._log_prior(self.theta)
        self._weigh(self._log_data(self.theta, np.array(self._readings)))

    def _weigh(self, log_data: Floats) -> None:
        self._log_data_at_nodes = log_data
        log_joint = self._log_prior_at_nodes + log_data
        mass = self._weights * np.exp(log_joint - log_joint.max())
        self.mass: Floats = mass / mass.sum()
        """The posterior probability that each point of `theta` stands for."""
        self._log_evidence = log_joint.max() + np.log(mass.sum())

    def _still_fits(self, log_data: Floats) -> bool:
        if (np.isinf(log_data) != np.isinf(self._log_data_at_nodes)).any():
            return False
        before, after = (
            self._log_prior_at_nodes + own for own in (self._log_data_at_nodes, log_data)
        )
        had, has = before > before.max() - _DEPTH / 2, after > after.max() - _DEPTH / 2
        reached_an_end = (has & ~had)[[0, -1]].any()
        return bool(has.mean() > 0.25 and not reached_an_end)


def _tamed(function: Callable[..., Floats]) -> Callable[..., Floats]:
    """At a bound such as θ = 0 a formula may give NaN or +∞. That one point gets no mass."""

    def tamed(*arguments: Floats) -> Floats:
        with np.errstate(all="ignore"):
            logs = np.broadcast_to(function(*arguments), np.broadcast(*arguments).shape)
        return np.where(logs < np.inf, logs, -np.inf)

    return tamed


def _find_mass(log_density: LogDensity, low: float, high: float) -> tuple[float, float]:
    """Zooms in until the mass fills most of the range."""
    for _ in range(60):
        probes = np.linspace(low, high, _PROBES)
        if (logs := log_density(probes)).max() == -np.inf:  # the support may be narrow
            probes = np.linspace(low, high, 64 * _PROBES)
            logs = log_density(probes)
        if logs.max() == -np.inf:
            raise ValueError("no θ within the bounds allows these readings")
        span = high - low
        low, high = _bracket(log_density, probes, logs >= logs.max() - _DEPTH)
        if 2 * (high - low) >= span:
            break
    return low, high


def _bracket(log_density: LogDensity, points: Floats, kept: np.ndarray) -> tuple[float, float]:
    """From just before the first kept point to just after the last, but within the support."""
    first, last = np.flatnonzero(kept)[[0, -1]]
    before, after = points[max(first - 1, 0)], points[min(last + 1, len(points) - 1)]
    return _edge(log_density, points[first], before), _edge(log_density, points[last], after)


def _edge(log_density: LogDensity, inside: float, outside: float) -> float:
    """The point nearest to `outside` that has any density, by bisection."""
    if log_density(np.array([outside]))[0] > -np.inf:
        return outside
    for _ in range(60):
        middle = (inside + outside) / 2
        if log_density(np.array([middle]))[0] > -np.inf:
            inside = middle
        else:
            outside = middle
    return inside


def _nodes(low: float, high: float) -> tuple[Floats, Floats]:
    """Gauss-Legendre panels, and the two ends with no weight, to show when the mass gets there."""
    panels = pairwise(np.linspace(low, high, _PANELS + 1))
    points = [left + (right - left) * (_POINTS + 1) / 2 for left, right in panels]
    weights = np.tile(_WEIGHTS, _PANELS) * (high - low) / _PANELS / 2
    return np.concatenate([[low], *points, [high]]), np.pad(weights, 1)
