"""The count, mean and centred scatter of each class. Adding with a negative weight undoes."""

from bayestream.core.compiled import inner
from bayestream.core.record import Bools, Floats, Ints, Record, axes
from bayestream.core.updater import Reading

NEGLIGIBLE = 1e-6
"""A count below this is nothing."""
_CANCELLED = 1e-13
_LEAST_VARIANCE = 1e-280


class Moments(Record):
    width: Ints = axes("classes")
    """No reading has had a feature at or beyond this column."""
    ragged: Bools = axes("classes")
    """Some reading has lacked a feature, so each pair of features has its own count and mean."""
    count: Floats = axes("classes", "features")
    mean: Floats = axes("classes", "features")
    scatter: Floats = axes("classes", "features", "features")
    """Σ (xᵢ − x̄ᵢ)(xⱼ − x̄ⱼ) over the readings that have both, for j ≤ i."""
    pair_count: Floats = axes("classes", "features", "features")
    """For j ≤ i."""
    pair_mean: Floats = axes("classes", "features", "features")
    """The mean of xᵢ over the readings that have xⱼ too."""


@inner
def add(moments: Moments, c: int, reading: Reading, weight: float, retention: float) -> None:
    """Keeps this share of what the class has, and adds the reading with this weight."""
    size = reading.present
    if size == 0:
        return
    width = reading.columns[size - 1] + 1
    if not moments.ragged[c] and (size < width or moments.width[c] not in (0, width)):
        _make_ragged(moments, c)
    moments.width[c] = max(moments.width[c], width)
    if moments.ragged[c] and retention < 1:
        _fade(moments, c, retention)
        retention = 1.0

    count, mean, scatter = moments.count[c], moments.mean[c], moments.scatter[c]
    delta, gain = reading.vectors[0], 0.0
    for k in range(size):
        j = reading.columns[k]
        count[j], share, gain = _weigh(retention * count[j], weight)
        delta[k] = reading.values[j] - mean[j]
        # x̄ₙ = x̄ₙ₋₁ + (w/n)(x − x̄ₙ₋₁)
        mean[j] = mean[j] + share * delta[k] if count[j] else 0.0
        reading.vectors[1, k] = scatter[j, j]
    if moments.ragged[c]:
        _add_pairs(moments, c, reading, weight)
    else:
        for i in range(size):
            row, scaled = scatter[i], gain * delta[i]
            for j in range(i + 1):
                # Sₙ = Sₙ₋₁ + w (n − w)/n (x − x̄ₙ₋₁)(x − x̄ₙ₋₁)ᵀ
                row[j] = retention * row[j] + scaled * delta[j]
    if weight < 0:
        _clear_rounding(moments, c, reading)


@inner
def _weigh(count: float, weight: float) -> tuple[float, float, float]:
    """The new count, the reading's share of the mean, and its weight in the scatter."""
    total = count + weight
    if total < NEGLIGIBLE:
        return 0.0, 0.0, 0.0
    share = weight / total
    return total, share, count * share


@inner
def _make_ragged(moments: Moments, c: int) -> None:
    moments.ragged[c] = True
    for i in range(moments.width[c]):
        for j in range(moments.width[c]):
            moments.pair_count[c, i, j] = moments.count[c, i] if j <= i else 0.0
            moments.pair_mean[c, i, j] = moments.mean[c, i]


@inner
def _add_pairs(moments: Moments, c: int, reading: Reading, weight: float) -> None:
    count, mean, scatter = moments.pair_count[c], moments.pair_mean[c], moments.scatter[c]
    values, columns = reading.values, reading.columns
    for k in range(reading.present):
        i = columns[k]
        for m in range(k + 1):
            j = columns[m]
            count[i, j], share, gain = _weigh(count[i, j], weight)
            if count[i, j] == 0:
                mean[i, j] = mean[j, i] = scatter[i, j] = 0.0
                continue
            first, second = mean[i, j], mean[j, i]
            scatter[i, j] += gain * (values[i] - first) * (values[j] - second)
            mean[i, j] = first + share * (values[i] - first)
            mean[j, i] = second + share * (values[j] - second)


@inner
def _clear_rounding(moments: Moments, c: int, reading: Reading) -> None:
    """What is left of a variance that has been taken away is rounding error, not a tiny one."""
    scatter = moments.scatter[c]
    for k in range(reading.present):
        i = reading.columns[k]
        if moments.count[c, i] <= 1 or scatter[i, i] <= _CANCELLED * reading.vectors[1, k]:
            for j in range(moments.width[c]):
                scatter[max(i, j), min(i, j)] = 0.0


@inner
def _fade(moments: Moments, c: int, retention: float) -> None:
    count = moments.count[c]
    for i in range(moments.width[c]):
        kept = retention if count[i] * retention >= NEGLIGIBLE else 0.0
        count[i] *= kept
        if kept == 0:
            moments.mean[c, i] = 0.0
        scatter, pair_count = moments.scatter[c, i], moments.pair_count[c, i]
        for j in range(i + 1):
            # Left to dwindle, they would become subnormal numbers, which are slow.
            share = retention if pair_count[j] * retention >= NEGLIGIBLE else 0.0
            scatter[j] *= share
            pair_count[j] *= share


@inner
def clear(moments: Moments, c: int) -> None:
    for i in range(moments.width[c]):
        moments.count[c, i] = moments.mean[c, i] = 0.0
        for j in range(moments.width[c]):
            moments.scatter[c, i, j] = 0.0
            moments.pair_count[c, i, j] = moments.pair_mean[c, i, j] = 0.0
    moments.width[c], moments.ragged[c] = 0, False


@inner
def imitate(moments: Moments, source: Moments, c: int, most: float) -> None:
    """Makes a class like the source's, but with no more than `most` readings."""
    width, count = source.width[c], 1.0
    for i in range(width):
        count = max(count, source.count[c, i])
    kept = min(most / count, 1.0)
    moments.width[c], moments.ragged[c] = width, source.ragged[c]
    for i in range(width):
        moments.count[c, i], moments.mean[c, i] = kept * source.count[c, i], source.mean[c, i]
        for j in range(width):
            moments.scatter[c, i, j] = kept * source.scatter[c, i, j]
            if source.ragged[c]:
                moments.pair_count[c, i, j] = kept * source.pair_count[c, i, j]
                moments.pair_mean[c, i, j] = source.pair_mean[c, i, j]


@inner
def spread(moments: Moments, c: int, j: int) -> float:
    """The scatter of one feature, or zero if it is too small to divide by."""
    scatter: float = moments.scatter[c, j, j]
    return scatter if scatter > _LEAST_VARIANCE else 0.0


@inner
def pairs(moments: Moments, c: int, i: int, j: int) -> float:
    """The count of readings that have both features, for j ≤ i."""
    count: float = moments.pair_count[c, i, j] if moments.ragged[c] else moments.count[c, i]
    return count
