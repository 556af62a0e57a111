"""Tails and quantiles of Student's t. Infinite degrees of freedom give the normal's."""

import math

from bayestream.core.compiled import inner

Z_95 = 1.959963984540054
_AS_NORMAL = 1e7


@inner
def log_peak(dof: float, size: int) -> float:
    """The log density at the centre of a t with `size` features and an identity scale matrix."""
    if dof > _AS_NORMAL:
        return -size / 2 * math.log(2 * math.pi)
    # ln Γ((ν + p)/2) − ln Γ(ν/2) − (p/2) ln νπ
    return math.lgamma((dof + size) / 2) - math.lgamma(dof / 2) - size / 2 * math.log(dof * math.pi)


@inner
def log_falloff(distance: float, dof: float, size: int) -> float:
    """How far below its peak the log density is at a squared Mahalanobis distance."""
    return distance / 2 if dof > _AS_NORMAL else (dof + size) / 2 * math.log1p(distance / dof)


@inner
def log_tail(distance: float, dof: float, size: int) -> float:
    """ln P(a squared Mahalanobis distance exceeds this one) = ln I(ν/(ν + q); ν/2, p/2)."""
    if distance <= 0:
        return 0.0
    dof = min(dof, _AS_NORMAL)
    a, b = dof / 2, size / 2
    x, rest = dof / (dof + distance), distance / (dof + distance)
    front = math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
    front += b * math.log(rest) - a * math.log1p(distance / dof)
    if x < (a + 1) / (a + b + 2):
        return front + math.log(_beta_fraction(x, a, b) / a)
    return math.log1p(-math.exp(front) * _beta_fraction(rest, b, a) / b)


@inner
def _beta_fraction(x: float, a: float, b: float) -> float:
    """The incomplete beta function's continued fraction, by Lentz's method."""
    value, above, below = 1.0, 1.0, 0.0
    for term in range(1, 2000):
        m = term // 2
        numerator = -(a + m) * (a + b + m) if term % 2 else m * (b - m)
        numerator *= x / ((a + term - 1) * (a + term))
        below = 1 / (1 + numerator * below)
        above = 1 + numerator / above
        value *= above * below
        if term % 2 and abs(above * below - 1) < 1e-14:
            break
    return 1 / value


@inner
def t_95(dof: float) -> float:
    """The t for which P(|T| < t) = 0.95."""
    # Fisher's expansion in 1/ν, polished by Newton's method where it falls short.
    t = Z_95 + (2.372271230 + (2.822498616 + (2.555849680 + 1.589534053 / dof) / dof) / dof) / dof
    for _ in range(2 if dof < 60 else 0):
        density = math.exp(log_peak(dof, 1) - log_falloff(t * t, dof, 1))
        t += (math.exp(log_tail(t * t, dof, 1)) - 0.05) / (2 * density)
    return t
