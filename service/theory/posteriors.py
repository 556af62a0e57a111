"""What a posterior message says of its class. Features are in the order of its `parameters`."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from bayestream.core.theory import Density, Gaussian
from bayestream.schemas.posterior import Grid, Posterior, Predictive

Floats = NDArray[np.float64]

LIKELIHOODS: dict[str | None, Callable[[Floats], Any]] = {
    "uniform": lambda theta: stats.uniform(0, theta),
    "exponential": lambda theta: stats.expon(scale=1 / theta),
    "rayleigh": lambda theta: stats.rayleigh(scale=theta),
    "poisson": stats.poisson,
    "bernoulli": stats.bernoulli,
}
"""p(x|θ) as SciPy's distributions."""


def gaussian_of(message: Mapping[str, Any]) -> Gaussian:
    """A normal predictive itself, or the Gaussian that a Student t tends to as labels come."""
    posterior = Posterior.model_validate(message)
    if (predictive := posterior.predictive) is None:
        raise ValueError(f"the class {posterior.label!r} is {posterior.family}, not Gaussian")
    covariance = predictive.scale if predictive.form == "normal" else posterior.covariance
    return Gaussian(predictive.location, _given(covariance), posterior.class_probability)


def predictive_of(message: Mapping[str, Any]) -> Density:
    """p(x|D)."""
    posterior = Posterior.model_validate(message)
    if posterior.predictive is not None:
        return _Scaled(posterior.predictive)
    return _Mixtures(LIKELIHOODS[posterior.likelihood], list(_given(posterior.grid).values()))


class _Scaled:
    """Works in units of each feature's spread, since SciPy takes mixed units for a singular Σ."""

    def __init__(self, predictive: Predictive) -> None:
        self._location, self._spread = np.array([predictive.location, predictive.spread])
        shape = np.array(_given(predictive.scale)) / self._spread / self._spread[:, None]
        self._independent = predictive.form == "independent_t"
        if self._independent:
            self._unit = stats.t(predictive.dof)
        elif predictive.dof is None:
            self._unit = stats.multivariate_normal(cov=shape)
        else:
            self._unit = stats.multivariate_t(shape=shape, df=predictive.dof)

    def logpdf(self, x: Floats) -> Floats:
        logs = np.reshape(self._unit.logpdf((x - self._location) / self._spread), (len(x), -1))
        return np.asarray(logs.sum(axis=1) - np.log(self._spread).sum())

    def rvs(self, *, size: int, random_state: np.random.Generator) -> Floats:
        shape = size, len(self._spread)
        draws = self._unit.rvs(size=shape if self._independent else size, random_state=random_state)
        return np.asarray(self._location + self._spread * np.reshape(draws, shape))


class _Mixtures:
    """p(x|D) = ∫ p(x|θ) p(θ|D) dθ for each feature, by the trapezoid rule on the published grid."""

    def __init__(self, likelihood: Callable[[Floats], Any], grids: list[Grid]) -> None:
        self._likelihood = likelihood
        self._nodes = []
        for grid in grids:
            theta = np.array(_given(grid.theta))
            masses = np.convolve(np.diff(theta), [0.5, 0.5]) * grid.density
            self._nodes.append((theta, masses / masses.sum()))

    def logpdf(self, x: Floats) -> Floats:
        total = np.zeros(len(x))
        for values, (theta, masses) in zip(x.T, self._nodes, strict=True):
            given = self._likelihood(theta)
            log_density = (
                given.logpmf if isinstance(given.dist, stats.rv_discrete) else given.logpdf
            )
            total += special.logsumexp(log_density(values[:, None]), axis=1, b=masses)
        return total

    def rvs(self, *, size: int, random_state: np.random.Generator) -> Floats:
        thetas = (random_state.choice(theta, size, p=masses) for theta, masses in self._nodes)
        return np.column_stack([self._likelihood(t).rvs(size, random_state) for t in thetas])


def _given(field: Any) -> Any:
    if not field:
        raise ValueError("the message has too many features to hold the whole posterior, or none")
    return field
