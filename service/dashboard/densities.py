"""The densities that a posterior message describes, for one or two features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from bayestream.schemas.posterior import Grid, Posterior, Predictive
from bayestream.service.theory.posteriors import LIKELIHOODS, predictive_of

Array = NDArray[np.float64]
Points = tuple[Array, Array]

_SPREADS = 4.0  # to either side of a Gaussian's centre
_THINNEST = 1e-6  # the spread, against its location, drawn for a feature that has never varied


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
        location, spread = np.transpose([self._marginal(feature) for feature in at])
        correlation = np.where(np.eye(len(at)), 1.0, self._correlation(*at) if len(at) > 1 else 0)
        scale = correlation * np.outer(spread, spread)
        marginal = {
            "location": location.tolist(),
            "spread": spread.tolist(),
            "scale": scale.tolist(),
        }
        points = np.stack(np.broadcast_arrays(*at.values()), axis=-1)
        return _log_density(self.posterior, points, predictive=dict(self.predictive) | marginal)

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
        drawable = self.posterior.likelihood in LIKELIHOODS
        return drawable and feature in self.grids and bool(self.grids[feature].theta)

    def extent(self, feature: str) -> tuple[float, float]:
        thetas = np.array(self.posterior.parameters[feature].interval)
        return 0.0, float(np.nanmax(self._likelihood(thetas).ppf(0.998)))

    def of_parameter(self, feature: str) -> Points:
        return np.array(self.grids[feature].theta), np.array(self.grids[feature].density)

    def log_predictive(self, at: dict[str, Array]) -> Array:
        discrete = isinstance(self._likelihood(np.array(0.5)).dist, stats.rv_discrete)
        total = np.zeros(())
        for feature, x in at.items():  # which are independent
            points = (x.round() if discrete else x)[..., None]
            total = total + _log_density(
                self.posterior, points, grid={feature: self.grids[feature]}
            )
        return total

    def outline(self, x: str, y: str) -> None:
        return None

    def _likelihood(self, theta: Array) -> Any:
        return LIKELIHOODS[self.posterior.likelihood](theta)


def _log_density(posterior: Posterior, points: Array, **marginal: object) -> Array:
    """The last axis of `points` is the features that `marginal` has kept."""
    density = predictive_of(dict(posterior) | marginal)
    return np.reshape(density.logpdf(points.reshape(-1, points.shape[-1])), points.shape[:-1])


Densities = GaussianDensities | GridDensities


def densities_of(posterior: Posterior) -> Densities:
    if posterior.predictive:
        return GaussianDensities(posterior, posterior.predictive)
    return GridDensities(posterior, posterior.grid or {})
