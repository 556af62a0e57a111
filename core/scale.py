"""The scale of each feature, which the default prior takes from the data.

It is a function of the moments alone, so it depends on neither the order of the readings nor
their units. It follows the quietest class, so a spike in one class widens no other.
"""

import math

from bayestream.core.compiled import inner
from bayestream.core.moments import Moments, spread
from bayestream.core.record import Floats, Record, axes

_ESTABLISHED = 7.0
"""The degrees of freedom from which a class's own variance is all the scale it needs."""


class Scale(Record):
    count: Floats = axes("features")
    """Over all classes, as are `mean` and `variance`."""
    mean: Floats = axes("features")
    variance: Floats = axes("features")
    """Zero if the feature has never varied, and so says nothing about the class."""
    borrowed: Floats = axes("features")
    """The variance to expect of a class that has shown little of its own."""
    dof: float
    """How many readings the variances rest on, less one for each class's mean."""


@inner
def survey(moments: Moments, scale: Scale) -> None:
    classes, features = moments.count.shape
    scale.dof = 1.0
    for j in range(features):
        count, mean, scatter, dof, quietest = 0.0, 0.0, 0.0, 0.0, math.inf
        for c in range(classes):
            n = moments.count[c, j]
            if n == 0:
                continue
            own, delta = spread(moments, c, j), moments.mean[c, j] - mean
            share = n / (count + n)
            scatter += own + delta * delta * count * share
            mean += delta * share
            count += n
            dof += max(n - 1, 0.0)
            if own > 0 and n > 1:
                # A few readings may lie close by chance, so they count for a wider variance.
                quietest = min(quietest, own / (n - 1) * (1 + 8 / (n - 1) ** 2))
        scale.count[j], scale.mean[j] = count, mean
        scale.variance[j] = scatter / count if scatter > 1e-280 else 0.0
        scale.borrowed[j] = min(quietest, scale.variance[j] / 10)
        scale.dof = max(scale.dof, dof)


@inner
def expected_variance(scale: Scale, j: int, scatter: float, dof: float) -> float:
    """The prior's guess at the variance of a class that has this scatter in feature j."""
    borrowed: float = scale.borrowed[j]
    if borrowed == 0:  # it has never varied, so its size is the only scale there is
        borrowed = max(scale.mean[j] ** 2, 1e-200) if scale.mean[j] else 1.0
    if scatter == 0 or dof <= 0:
        return borrowed
    own = min(dof / _ESTABLISHED, 1.0)
    return own * scatter / dof + (1 - own) * borrowed


@inner
def borrows(moments: Moments, c: int, j: int) -> bool:
    return bool(moments.count[c, j] - 1 < _ESTABLISHED or spread(moments, c, j) == 0)
