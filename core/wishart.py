"""From moments to the normal-inverse-Wishart posterior and its Student-t predictive.

The prior is worth k readings: Ψ₀ = k V, and ν₀ = k + d − 1, so that the predictive has n + k
degrees of freedom however many features are present. Unless they are configured, V is diagonal
and comes from the data's scale, and the prior of μ is flat (κ₀ = 0).
"""

import math

from bayestream.core.compiled import inner
from bayestream.core.linear import factor
from bayestream.core.moments import Moments, pairs, spread
from bayestream.core.record import Floats, Places, Record, axes
from bayestream.core.scale import Scale, expected_variance
from bayestream.core.student import Densities, prepare
from bayestream.core.tails import t_95
from bayestream.core.updater import (
    HIGH,
    LOW,
    MEAN,
    ML,
    SD,
    Reading,
)

FORMS = ("full", "diagonal", "shared", "spherical")
FULL, DIAGONAL, SHARED, SPHERICAL = range(4)
MATRIX_FEATURES = 128
"""Beyond this many features, a message would be too large with the scale matrix in it."""


class Settings(Record):
    form: int
    ml: bool
    retention: float
    prior_readings: float
    mean_readings: float
    """κ₀."""
    prior_mean: Floats = axes("given")
    prior_noise: Floats = axes("given", "given")
    """V. It has no entries unless it is configured."""
    compared: bool
    """Other updaters serve other classes, so even a constant feature needs a density."""
    broad: float
    """If not zero, V is this share of each feature's variance over all classes."""


@inner
def _members(settings: Settings, moments: Moments, c: int) -> tuple[int, int]:
    """The range of classes whose readings share a covariance with this one's."""
    return (0, len(moments.width)) if settings.form >= SHARED else (c, c + 1)


@inner
def _strength(settings: Settings, count: float, size: int) -> float:
    """k. Many features take more readings to tell correlations from chance."""
    if len(settings.prior_mean):
        return settings.prior_readings
    return max(settings.prior_readings, min(size / 2, count))


@inner
def _location(moments: Moments, scale: Scale, settings: Settings, c: int, j: int) -> float:
    n, mean = float(moments.count[c, j]), float(moments.mean[c, j])
    if settings.mean_readings and not (settings.ml and n):
        # μₙ = (κ₀ μ₀ + n x̄)/(κ₀ + n)
        prior: float = settings.prior_mean[j]
        return prior + (mean - prior) * n / (settings.mean_readings + n)
    return mean if n else float(scale.mean[j])


@inner
def _surprise(moments: Moments, settings: Settings, c: int, i: int, j: int) -> float:
    """κ₀ n/(κ₀ + n) (x̄ − μ₀)ᵢ (x̄ − μ₀)ⱼ, which Ψₙ gains when the prior mean was wrong."""
    n, mean, prior = pairs(moments, c, i, j), moments.mean[c], settings.prior_mean
    weight = settings.mean_readings * n / (settings.mean_readings + n)
    return float(weight * (mean[i] - prior[i]) * (mean[j] - prior[j]))


@inner
def _variance(
    moments: Moments, scale: Scale, settings: Settings, c: int, j: int, size: int
) -> tuple[float, float]:
    """Ψₙ/ν for one feature, and the predictive's degrees of freedom ν = n + k."""
    count, scatter, dof, surprise = 0.0, 0.0, 0.0, 0.0
    first, last = _members(settings, moments, c)
    for member in range(first, last):
        count += moments.count[member, j]
        scatter += spread(moments, member, j)
        dof += max(moments.count[member, j] - 1, 0.0)
        if settings.mean_readings:
            surprise += _surprise(moments, settings, member, j, j)
    k = _strength(settings, count, size)
    if settings.ml and scatter:
        return scatter / count, count + k
    if len(settings.prior_mean):
        guess = settings.prior_noise[j, j]
    elif count == 0:  # the class has never had this feature, so it is taken to be like the rest
        guess = scale.variance[j] or expected_variance(scale, j, 0.0, 0.0)
    elif settings.broad and scale.variance[j]:
        guess = settings.broad * scale.variance[j]
    else:
        guess = expected_variance(scale, j, scatter, dof)
    # Ψₙ = Ψ₀ + S + κ₀ n/(κ₀ + n) (x̄ − μ₀)²
    return (k * guess + scatter + surprise) / (count + k), count + k


@inner
def _variances(
    moments: Moments,
    scale: Scale,
    settings: Settings,
    c: int,
    columns: Places,
    variance: Floats,
    dof: Floats,
) -> None:
    size = len(columns)
    scatter = count = total = 0.0
    for a in range(size):
        variance[a], dof[a] = _variance(moments, scale, settings, c, columns[a], size)
    if settings.form == SPHERICAL:  # every feature of every reading tells of the one σ²
        for a in range(size):
            weight = scale.count[columns[a]] if settings.ml else dof[a]
            scatter += variance[a] * max(weight, 1.0)
            count += max(weight, 1.0)
            total += dof[a]
        for a in range(size):
            variance[a], dof[a] = scatter / count, total


@inner
def _covariance(
    moments: Moments, settings: Settings, c: int, columns: Places, variance: Floats, out: Floats
) -> None:
    """Ψₙ/ν over these columns, given its diagonal."""
    size = len(columns)
    first, last = _members(settings, moments, c)
    correlated = settings.form in (FULL, SHARED)
    for a in range(size):
        out[a, a] = variance[a]
        for b in range(a):
            i, j = columns[a], columns[b]
            count, scatter = 0.0, 0.0
            for member in range(first, last if correlated else first):
                count += pairs(moments, member, i, j)
                scatter += moments.scatter[member, i, j]
                if settings.mean_readings and not (settings.ml and count):
                    scatter += _surprise(moments, settings, member, i, j)
            if not (settings.ml and count > 1):
                k = _strength(settings, count, size)
                count += k
                if correlated and len(settings.prior_mean):
                    scatter += k * settings.prior_noise[i, j]
            out[a, b] = out[b, a] = scatter / count


@inner
def choose_columns(scale: Scale, settings: Settings, densities: Densities) -> bool:
    """Gives the densities the features that can tell classes apart. True if they changed."""
    size, changed = 0, False
    for j in range(len(scale.variance)):
        telling = scale.count[j] > 0 if settings.compared else scale.variance[j] > 0
        if telling or j < len(settings.prior_mean):
            changed |= size >= densities.size or densities.columns[size] != j
            densities.columns[size] = j
            size += 1
    changed |= size != densities.size
    densities.size = size
    densities.shared = settings.form >= SHARED
    densities.independent = settings.form == DIAGONAL
    return changed


@inner
def locate(moments: Moments, scale: Scale, settings: Settings, c: int, out: Densities) -> None:
    location = out.location[c]
    for a in range(out.size):
        location[a] = _location(moments, scale, settings, c, out.columns[a])
    out.pulled[c] = False


@inner
def predict(
    moments: Moments,
    scale: Scale,
    settings: Settings,
    c: int,
    out: Densities,
    reading: Reading,
    with_matrix: bool,
) -> None:
    """p(x|D) = t_ν(μₙ, (1 + 1/κₙ) Ψₙ/ν), or N(x̄, S/n) by maximum likelihood."""
    columns, variance, dof = out.columns[: out.size], reading.vectors[0], reading.vectors[1]
    if with_matrix:
        m = 0 if out.shared else c
        _variances(moments, scale, settings, c, columns, variance, dof)
        _covariance(moments, settings, c, columns, variance, out.matrix[m])
        out.inverted[m] = False
    locate(moments, scale, settings, c, out)
    for a in range(out.size):
        if with_matrix:
            out.centre[a] = out.location[c, a]
        count = max(moments.count[c, columns[a]] + settings.mean_readings, 1.0)
        out.count[c, a] = math.inf if settings.ml else count
        out.dof[c, a] = math.inf if settings.ml else dof[a]
    prepare(out, c, reading)


@inner
def has_readings(moments: Moments, c: int) -> bool:
    for j in range(moments.width[c]):  # noqa: SIM110
        if moments.count[c, j]:
            return True
    return False


@inner
def knows_a_feature(scale: Scale, settings: Settings, reading: Reading) -> bool:
    for k in range(reading.present):
        if scale.count[reading.columns[k]] or settings.mean_readings:
            return True
    return False


@inner
def summarise(
    moments: Moments, scale: Scale, settings: Settings, reading: Reading, correlated: bool
) -> None:
    """μⱼ|D ~ t_ν(μₙ, Ψₙ/(ν κₙ)). If readings are `correlated`, each counts for less."""
    c, summary = reading.label, reading.summary
    size = 0
    for j in range(len(scale.count)):
        if moments.count[c, j] or (settings.mean_readings and j < len(settings.prior_mean)):
            summary.columns[size] = j
            size += 1
    columns, variance, dof = summary.columns[:size], reading.vectors[0], reading.vectors[1]
    _variances(moments, scale, settings, c, columns, variance, dof)
    summary.size, summary.dof, summary.inflation = size, math.inf, 1.0
    last_dof = quantile = 0.0
    for a in range(size):
        j, theta = columns[a], summary.theta[a]
        n = moments.count[c, j]
        count = max(n + settings.mean_readings, 1.0)
        summary.dof = min(summary.dof, dof[a])
        summary.inflation = max(summary.inflation, 1 + 1 / count)
        summary.width[a] = 1 / math.sqrt(count)
        worth = max(count / summary.correlation_time[j], 1.0) if correlated else count
        own_dof = dof[a] - (count - worth)
        if own_dof != last_dof:
            last_dof, quantile = own_dof, t_95(own_dof)
        width = math.sqrt(variance[a] / worth)
        theta[MEAN] = _location(moments, scale, settings, c, j)
        theta[LOW], theta[HIGH] = theta[MEAN] - quantile * width, theta[MEAN] + quantile * width
        theta[SD] = width * math.sqrt(own_dof / max(own_dof - 2, 1.0))
        theta[ML] = moments.mean[c, j] if n else math.nan
        summary.covariance[a, a] = variance[a]
    if summary.whole and size <= MATRIX_FEATURES:
        _covariance(moments, settings, c, columns, variance, summary.covariance)
        if moments.ragged[c] or settings.form == SHARED or settings.ml:
            _make_definite(summary.covariance, size, reading)


@inner
def _make_definite(matrix: Floats, size: int, reading: Reading) -> None:
    every = reading.indices[0]
    for a in range(size):
        every[a] = a
    _, kept = factor(matrix, every, size, reading.matrix)
    for a in range(size):
        for b in range(a):
            matrix[a, b] = matrix[b, a] = kept * matrix[a, b]
