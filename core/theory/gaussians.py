"""The geometry of Gaussian classes."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Quadric:
    """g(x) = xᵀAx + wᵀx + w₀: a discriminant, or the difference of two."""

    quadratic: Floats  # A
    linear: Floats  # w
    constant: float  # w₀

    def __call__(self, x: ArrayLike) -> Floats:
        """g at one point, or at each row."""
        x = np.asarray(x, float)
        return np.asarray(np.vecdot(x @ self.quadratic + self.linear, x) + self.constant)

    def __sub__(self, other: Self) -> Self:
        return type(self)(
            self.quadratic - other.quadratic,
            self.linear - other.linear,
            self.constant - other.constant,
        )


class Hyperplane(NamedTuple):
    """The points where wᵀ(x − x₀) = 0."""

    normal: Floats  # w
    point: Floats  # x₀


class Gaussian:
    """A class with p(x|ω) = N(mean, covariance) and P(ω) = prior. One number as Σ means σ²I.

    >>> left, right = Gaussian([0, 0], 4, prior=0.5), Gaussian([6, 0], 4, prior=0.5)
    >>> left.hyperplane(right).point.tolist()
    [3.0, 0.0]
    >>> float(left.mahalanobis([6, 8]))
    5.0
    """

    def __init__(self, mean: ArrayLike, covariance: ArrayLike, prior: float = 1.0) -> None:
        self.mean, self.prior = np.array(mean, float, ndmin=1), prior
        size = len(self.mean)
        self.covariance = np.array(covariance, float)
        if self.covariance.ndim == 0:
            self.covariance = self.covariance * np.eye(size)
        if not prior > 0:
            raise ValueError(f"the prior must be above 0, not {prior}")
        if self.covariance.shape != (size, size):
            raise ValueError(f"the covariance must have {size} entries a side, as the mean does")
        # Σ = LLᵀ. Unlike an inverse of Σ, L⁻¹ stays accurate when the features' units differ.
        self._unmix = _inverse_factor(self.covariance)

    def __repr__(self) -> str:
        return f"Gaussian({self.mean.tolist()}, {self.covariance.tolist()}, prior={self.prior})"

    def mahalanobis(self, x: ArrayLike) -> Floats:
        """The distance from the mean of one point, or of each row."""
        # r² = (x − μ)ᵀ Σ⁻¹ (x − μ) = ‖L⁻¹(x − μ)‖²
        return np.asarray(np.linalg.norm((np.asarray(x) - self.mean) @ self._unmix.T, axis=-1))

    def whitening(self) -> Floats:
        """A, for which `x @ A` has unit covariance. Its columns lie along the principal axes."""
        # A = ΦΛ^(−½), with Σ = ΦΛΦᵀ. It is found as a rotation of L⁻ᵀ, which whitens already.
        rotation, _, _ = np.linalg.svd(self._unmix)
        return np.asarray(self._unmix.T @ rotation[:, ::-1])

    def discriminant(self) -> Quadric:
        """g(x) = ln p(x|ω) + ln P(ω), less the (d/2) ln 2π that all classes share."""
        precision = self._unmix.T @ self._unmix
        # A = −½Σ⁻¹,  w = Σ⁻¹μ,  w₀ = −½μᵀΣ⁻¹μ − ½ ln|Σ| + ln P(ω)
        linear = precision @ self.mean
        constant = -self.mean @ linear / 2 + np.log([*self._unmix.diagonal(), self.prior]).sum()
        return Quadric(-precision / 2, linear, float(constant))

    def boundary(self, other: Self) -> Quadric:
        """The log odds of this class against the other, which are 0 on their boundary."""
        return self.discriminant() - other.discriminant()

    def hyperplane(self, other: Self) -> Hyperplane:
        """The boundary of two classes with one covariance. Its normal points into this one."""
        if not np.allclose(self._unmix @ other.covariance @ self._unmix.T, np.eye(len(self.mean))):
            raise ValueError("the covariances differ, so the boundary is curved: use `boundary`")
        gap = self.mean - other.mean
        if not gap.any():
            raise ValueError("the classes have the same mean, so no boundary lies between them")
        # w = Σ⁻¹(μᵢ − μⱼ),  x₀ = ½(μᵢ + μⱼ) − (μᵢ − μⱼ) ln(Pᵢ/Pⱼ) / (μᵢ − μⱼ)ᵀw
        normal = self._unmix.T @ (self._unmix @ gap)
        shift = np.log(self.prior / other.prior) / (gap @ normal)
        return Hyperplane(normal, (self.mean + other.mean) / 2 - shift * gap)


def _inverse_factor(covariance: Floats) -> Floats:
    try:
        factor = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        raise ValueError("the covariance must be positive definite") from None
    sd = np.sqrt(covariance.diagonal())
    if not np.allclose((factor @ factor.T - covariance) / sd / sd[:, None], 0):
        raise ValueError("the covariance must be symmetric")
    return np.asarray(np.linalg.inv(factor / sd[:, None]) / sd)
