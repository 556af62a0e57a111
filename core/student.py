"""One Student-t or normal density per class, with missing features marginalised."""

import math

from bayestream.core.compiled import inner
from bayestream.core.linear import dot, factor, invert, quadratic, whiten
from bayestream.core.record import Bools, Floats, Places, Record, axes
from bayestream.core.tails import log_falloff, log_peak, log_tail
from bayestream.core.updater import Reading

_FARTHEST = 1e300
_CANCELLING = 1e5
"""Beyond this squared distance from the centre, the shared shortcut would lose digits."""


class Densities(Record):
    """The axis of features follows `columns`. A class's scale matrix is (1 + 1/count) `matrix`."""

    size: int
    columns: Places = axes("features")
    shared: bool
    """All classes use the first `matrix`."""
    independent: bool
    """A product of one t per feature."""
    modelled: Bools = axes("classes")
    location: Floats = axes("classes", "features")
    count: Floats = axes("classes", "features")
    dof: Floats = axes("classes", "features")
    """Several features together take the least `count` and `dof` among them."""
    whole: Floats = axes("classes", 3)
    """The dof, 1/(1 + 1/count) and the log peak of a reading that lacks no feature."""
    inverted: Bools = axes("classes")
    log_det: Floats = axes("classes")
    matrix: Floats = axes("classes", "features", "features")
    inverse: Floats = axes("classes", "features", "features")
    centre: Floats = axes("features")
    """If `shared`, one distance from here gives every class's, with `pull` and `offset`."""
    pulled: Bools = axes("classes")
    pull: Floats = axes("classes", "features")
    """P m, where P is the inverse and m = location − centre."""
    offset: Floats = axes("classes")
    """mᵀ P m."""


@inner
def prepare(densities: Densities, c: int, reading: Reading) -> None:
    """Call this after setting a class's `count` and `dof`."""
    every = reading.indices[0]
    for a in range(densities.size):
        every[a] = a
    whole = densities.whole[c]
    whole[0], whole[1], whole[2] = _shape(densities, c, every, densities.size)
    densities.modelled[c] = True


@inner
def _shape(densities: Densities, c: int, index: Places, size: int) -> tuple[float, float, float]:
    dof = count = math.inf
    for k in range(size):
        dof = min(dof, densities.dof[c, index[k]])
        count = min(count, densities.count[c, index[k]])
    return dof, 1 / (1 + 1 / count), log_peak(dof, size) - size / 2 * math.log1p(1 / count)


@inner
def evaluate(densities: Densities, reading: Reading, out: Floats) -> None:
    """Writes each modelled class's log density to `out`, and its distance to the reading."""
    size, x = densities.size, reading.vectors[0]
    present, missing = reading.indices[0], reading.indices[1]
    used = 0
    for a in range(size):
        x[a] = reading.values[densities.columns[a]]
        if math.isnan(x[a]):
            missing[a - used] = a
        else:
            present[used] = a
            used += 1
    reading.used = used

    if densities.independent:
        _evaluate_products(densities, reading, out)
    elif used == size:
        _evaluate_whole(densities, reading, out)
    else:
        _evaluate_marginals(densities, reading, out)


@inner
def _residual(densities: Densities, centre: Floats, reading: Reading) -> None:
    x, residual = reading.vectors[0], reading.vectors[1]
    for a in range(densities.size):
        residual[a] = x[a] - centre[a]


@inner
def _finish(reading: Reading, c: int, distance: float, dof: float) -> float:
    """Notes a class's squared distance, and returns how far its log density has fallen there."""
    # An overflow may show as NaN, which fails this test too.
    reading.distance[c] = abs(distance) if abs(distance) < _FARTHEST else _FARTHEST
    reading.dof[c] = dof
    return log_falloff(reading.distance[c], dof, reading.used)


@inner
def _evaluate_whole(densities: Densities, reading: Reading, out: Floats) -> None:
    size, residual, common = densities.size, reading.vectors[1], math.nan
    for c in range(reading.classes):
        if not (densities.modelled[c] and reading.covered[c]):
            continue
        m = 0 if densities.shared else c
        if not densities.inverted[m]:
            _invert(densities, m, reading)
        if densities.shared and math.isnan(common):
            _residual(densities, densities.centre, reading)
            common = quadratic(densities.inverse[0], residual, size)
        if common < _CANCELLING:
            if not densities.pulled[c]:
                _pull(densities, c, reading)
            # (r − m)ᵀ P (r − m) = rᵀ P r − 2 rᵀ P m + mᵀ P m
            distance = common - 2 * dot(densities.pull[c], residual, size) + densities.offset[c]
        else:
            _residual(densities, densities.location[c], reading)
            distance = quadratic(densities.inverse[m], residual, size)
        dof, shrink, peak = densities.whole[c, 0], densities.whole[c, 1], densities.whole[c, 2]
        out[c] = peak - densities.log_det[m] / 2 - _finish(reading, c, distance * shrink, dof)


@inner
def _pull(densities: Densities, c: int, reading: Reading) -> None:
    size, shift, pull, inverse = (
        densities.size,
        reading.vectors[2],
        densities.pull[c],
        densities.inverse[0],
    )
    for a in range(size):
        shift[a] = densities.location[c, a] - densities.centre[a]
    for a in range(size):
        pull[a] = dot(inverse[a], shift, size)
    densities.offset[c], densities.pulled[c] = dot(pull, shift, size), True


@inner
def _evaluate_marginals(densities: Densities, reading: Reading, out: Floats) -> None:
    factored, log_det = -1, 0.0
    for c in range(reading.classes):
        if densities.modelled[c] and reading.covered[c]:
            m = 0 if densities.shared else c
            if factored != m:
                factored, log_det = m, _factor_marginal(densities, m, reading)
            _residual(densities, densities.location[c], reading)
            distance = _marginal_distance(densities, m, reading)
            dof, shrink, peak = _shape(densities, c, reading.indices[0], reading.used)
            out[c] = peak - log_det / 2 - _finish(reading, c, distance * shrink, dof)


@inner
def _evaluate_products(densities: Densities, reading: Reading, out: Floats) -> None:
    for c in range(reading.classes):
        if densities.modelled[c] and reading.covered[c]:
            _residual(densities, densities.location[c], reading)
            out[c] = _product(densities, c, reading)


@inner
def _invert(densities: Densities, m: int, reading: Reading) -> None:
    size, every = densities.size, reading.indices[2]
    for a in range(size):
        every[a] = a
    densities.log_det[m], _ = factor(densities.matrix[m], every, size, reading.matrix)
    invert(reading.matrix, size, densities.inverse[m])
    densities.inverted[m] = True


@inner
def _few_missing(densities: Densities, reading: Reading) -> bool:
    return 3 * reading.used > 2 * densities.size


@inner
def _factor_marginal(densities: Densities, m: int, reading: Reading) -> float:
    """Factors the smaller of Σₒₒ and Pₘₘ (o: observed, m: missing, P = Σ⁻¹). Returns ln |Σₒₒ|."""
    if not _few_missing(densities, reading):
        return factor(densities.matrix[m], reading.indices[0], reading.used, reading.matrix)[0]
    if not densities.inverted[m]:
        _invert(densities, m, reading)
    lacking = densities.size - reading.used
    # |Σₒₒ| = |Σ| |Pₘₘ|
    log_det, _ = factor(densities.inverse[m], reading.indices[1], lacking, reading.matrix)
    return float(densities.log_det[m]) + log_det


@inner
def _marginal_distance(densities: Densities, m: int, reading: Reading) -> float:
    size, used, residual, part = (
        densities.size,
        reading.used,
        reading.vectors[1],
        reading.vectors[2],
    )
    if not _few_missing(densities, reading):
        for k in range(used):
            part[k] = residual[reading.indices[0, k]]
        return whiten(reading.matrix, part, used)
    # rₒᵀ Σₒₒ⁻¹ rₒ = rᵀ P r − bᵀ Pₘₘ⁻¹ b, where rₘ = 0 and b = (P r)ₘ
    inverse, missing = densities.inverse[m], reading.indices[1]
    for k in range(size - used):
        residual[missing[k]] = 0.0
    for k in range(size - used):
        part[k] = dot(inverse[missing[k]], residual, size)
    return quadratic(inverse, residual, size) - whiten(reading.matrix, part, size - used)


@inner
def _product(densities: Densities, c: int, reading: Reading) -> float:
    total, distance, dof, peak = 0.0, 0.0, 0.0, 0.0
    for k in range(reading.used):
        a = reading.indices[0, k]
        if densities.dof[c, a] != dof:
            dof = densities.dof[c, a]
            peak = log_peak(dof, 1)
        variance = densities.matrix[c, a, a] * (1 + 1 / densities.count[c, a])
        square = min(reading.vectors[1, a] ** 2 / variance, _FARTHEST)
        total += peak - math.log(variance) / 2 - log_falloff(square, dof, 1)
        distance += square
    # For novelty, the multivariate t with the same margins stands in for the product.
    reading.distance[c] = distance
    reading.dof[c] = _shape(densities, c, reading.indices[0], reading.used)[0]
    return total


@inner
def explains(
    densities: Densities, reading: Reading, most_dof: float, widening: float, surprise: float
) -> bool:
    """Whether the reading just evaluated lies outside the tail e^−surprise of some class."""
    if reading.used == 0:
        return True
    # Below every t's and χ²'s quantile, which spares most readings the exact tail.
    near = reading.used + math.sqrt(2.6 * reading.used * (surprise - 1)) if surprise > 3 else 0.0
    for exact in range(2):
        for c in range(reading.classes):
            if densities.modelled[c] and reading.covered[c]:
                distance, dof = reading.distance[c] / widening, min(reading.dof[c], most_dof)
                if (
                    log_tail(distance, dof, reading.used) >= -surprise
                    if exact
                    else distance <= near
                ):
                    return True
    return False
