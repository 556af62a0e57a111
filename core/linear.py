"""Linear algebra on the leading corner of symmetric matrices, without allocating."""

import math

from bayestream.core.compiled import inner
from bayestream.core.record import Floats, Places

_SINGULAR = 1e-11
"""A pivot this small beside its diagonal entry is rounding error."""


@inner
def quadratic(matrix: Floats, vector: Floats, size: int) -> float:
    """vᵀ M v, from the lower triangle. Four rows at a time keep the processor's lanes full."""
    total, blocked = 0.0, size - size % 4
    for i in range(0, blocked, 4):
        a, b, c, d = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
        p, q, r, s = vector[i], vector[i + 1], vector[i + 2], vector[i + 3]
        left = own = 0.0
        for j in range(i):
            left += (p * a[j] + q * b[j] + (r * c[j] + s * d[j])) * vector[j]
        for j in range(i, i + 4):
            own += (p * a[j] + q * b[j] + (r * c[j] + s * d[j])) * vector[j]
        total += 2 * left + own
    for i in range(blocked, size):
        total += vector[i] * (2 * dot(matrix[i], vector, i) + matrix[i, i] * vector[i])
    return total


@inner
def dot(left: Floats, right: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += left[i] * right[i]
    return total


@inner
def factor(matrix: Floats, index: Places, size: int, out: Floats) -> tuple[float, float]:
    """Writes L to the lower triangle of `out`, where L Lᵀ = M[index, index].

    Returns ln |L Lᵀ|, and the share of each correlation that was kept. That is less than 1 only
    if M is not positive definite, as estimates from different subsets of readings may not be.
    """
    log_det = _cholesky(matrix, index, size, 1.0, out)
    if not math.isnan(log_det):
        return log_det, 1.0
    loss = 1 / 64
    while loss < 0.5 and math.isnan(_cholesky(matrix, index, size, 1 - loss, out)):
        loss *= 2
    kept = 1 - 2 * loss  # twice what was needed, to stay clear of a singular matrix
    return _cholesky(matrix, index, size, kept, out), kept


@inner
def _cholesky(matrix: Floats, index: Places, size: int, kept: float, out: Floats) -> float:
    log_det = 0.0
    for i in range(size):
        source, row = matrix[index[i]], out[i]
        for j in range(i):
            row[j] = kept * source[index[j]]
        pivot = source[index[i]] - whiten(out, row, i)
        if not pivot > _SINGULAR * source[index[i]]:
            return math.nan
        row[i] = math.sqrt(pivot)
        log_det += math.log(pivot)
    return log_det


@inner
def whiten(lower: Floats, vector: Floats, size: int) -> float:
    """Replaces v by L⁻¹ v, and returns its squared length."""
    length = 0.0
    for i in range(size):
        vector[i] = (vector[i] - dot(lower[i], vector, i)) / lower[i, i]
        length += vector[i] * vector[i]
    return length


@inner
def invert(lower: Floats, size: int, out: Floats) -> None:
    """Writes (L Lᵀ)⁻¹ to `out`, using up `lower`."""
    for j in range(size):  # column j of L⁻¹ goes to row j of `out`
        column = out[j]
        column[j] = 1 / lower[j, j]
        for i in range(j + 1, size):
            column[i] = -dot(lower[i, j:], column[j:], i - j) / lower[i, i]
    for i in range(size):
        for j in range(i + 1):
            lower[i, j] = dot(out[i, i:], out[j, i:], size - i)
    for i in range(size):
        for j in range(i + 1):
            out[i, j] = out[j, i] = lower[i, j]
