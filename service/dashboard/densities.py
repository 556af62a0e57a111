"""The densities that a posterior message describes, for one or two features."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from bayestream.schemas.posterior import Grid, Posterior, Predictive

Array = NDArray[np.float64]
Points = tuple[Array, Array]

_SPREADS = 4.0  # to either side of a Gaussian's centre
_THINNEST = 1e-6  # the spread, against its location, drawn for a feature that has never varied

_LIKELIHOODS: dict[str | None, Callable[[Array], Any]] = {
    "uniform": lambda theta: stats.uniform(0, theta),
    "exponential": lambda theta: stats.expon(scale=1 / theta),
    "rayleigh": lambda theta: stats.rayleigh(scale=theta),
    "poisson": stats.poisson,
    "bernoulli": stats.bernoulli,
}


@dataclass(frozen=True)
class GaussianDensities:
    posterior: Posterior
    predictive: Predictive

    def knows(self, feature: str) -> bool:
        return feature in self.posterior.parameters

    def extent(self, feature: str) -> tuple[float, float]:
        location, spread = self._marginal(feature)
        return location - _SPREADS * spread, location + _SPREADS * spread

    def of_parameter(self, feature: str) -> Points | None:
        parameter = self.posterior.parameters[feature]
        low, high = parameter.interval
        scale = (high - low) / 2 / stats.t.ppf(0.975, self._dof)
        standard = np.linspace(-_SPREADS, _SPREADS, 121)
        return parameter.mean + scale * standard, stats.t.pdf(standard, self._dof) / scale

    def log_predictive(self, at: dict[str, Array]) -> Array:
        marginals = [self._marginal(feature) for feature in at]
        standard = np.broadcast_arrays(
            *((x - centre) / unit for x, (centre, unit) in zip(at.values(), marginals, strict=True))
        )
        if len(at) == 1 or self.predictive.form == "independent_t":
            density = stats.t.logpdf(standard, self._dof).sum(axis=0)
        else:
            rho = self._correlation(*at)
            shape = stats.multivariate_t(shape=[[1, rho], [rho, 1]], df=self._dof)
            density = shape.logpdf(np.stack(standard, axis=-1))
        return np.asarray(density - sum(np.log(unit) for _, unit in marginals))

    def outline(self, x: str, y: str) -> Points | None:
        (centre_x, unit_x), (centre_y, unit_y) = self._marginal(x), self._marginal(y)
        # The squared Mahalanobis radius of a bivariate t is 2 F(2, ν).
        radius = np.sqrt(2 * stats.f.ppf(0.95, 2, min(self._dof, 1e6)))
        angle, lag = np.linspace(0, 2 * np.pi, 73), np.arccos(self._correlation(x, y))
        return (
            centre_x + unit_x * radius * np.cos(angle),
            centre_y + unit_y * radius * np.cos(angle - lag),
        )

    @property
    def _dof(self) -> float:
        return self.predictive.dof or np.inf

    def _axis(self, feature: str) -> int:
        return list(self.posterior.parameters).index(feature)

    def _marginal(self, feature: str) -> tuple[float, float]:
        location = self.predictive.location[self._axis(feature)]
        spread = self.predictive.spread[self._axis(feature)]
        return location, spread or _THINNEST * (abs(location) or 1.0)

    def _correlation(self, x: str, y: str) -> float:
        if self.predictive.scale is None:
            return 0.0
        scale = self.predictive.scale[self._axis(x)][self._axis(y)]
        return float(np.clip(scale / self._marginal(x)[1] / self._marginal(y)[1], -0.9999, 0.9999))


@dataclass(frozen=True)
class GridDensities:
    posterior: Posterior
    grids: dict[str, Grid]

    def knows(self, feature: str) -> bool:
        drawable = self.posterior.likelihood in _LIKELIHOODS
        return drawable and feature in self.grids and bool(self.grids[feature].theta)

    def extent(self, feature: str) -> tuple[float, float]:
        thetas = np.array(self.posterior.parameters[feature].interval)
        return 0.0, float(np.nanmax(self._likelihood(thetas).ppf(0.998)))

    def of_parameter(self, feature: str) -> Points:
        return np.array(self.grids[feature].theta), np.array(self.grids[feature].density)

    def log_predictive(self, at: dict[str, Array]) -> Array:
        return np.asarray(sum(np.log(self._predictive(feature, x)) for feature, x in at.items()))

    def outline(self, x: str, y: str) -> None:
        return None

    def _likelihood(self, theta: Array) -> Any:
        return _LIKELIHOODS[self.posterior.likelihood](theta)

    def _predictive(self, feature: str, x: Array) -> Array:
        theta, density = self.of_parameter(feature)
        given, x = self._likelihood(theta), x[..., None]
        discrete = isinstance(given.dist, stats.rv_discrete)
        likelihood = np.nan_to_num(given.pmf(x.round()) if discrete else given.pdf(x))
        # p(x|D) = ∫ p(x|θ) p(θ|D) dθ
        return np.asarray(np.trapezoid(likelihood * density, theta))


Densities = GaussianDensities | GridDensities


def densities_of(posterior: Posterior) -> Densities:
    if posterior.predictive:
        return GaussianDensities(posterior, posterior.predictive)
    return GridDensities(posterior, posterior.grid or {})
