"""Each feature's centre and spread over all classes, which no burst of spikes can spoil."""

import math

from bayestream.core.compiled import inner
from bayestream.core.scale import Scale
from bayestream.core.updater import Reading

_MEMORY = 8192.0
_CLIP = 6.0
_TRUSTED = 8


@inner
def measure(ruler: Scale, reading: Reading) -> bool:
    """Takes in a reading, clipped if it is wild. Returns whether a feature has begun to vary."""
    count, mean, variance, began = ruler.count, ruler.mean, ruler.variance, False
    for k in range(reading.present):
        j = reading.columns[k]
        delta = reading.values[j] - mean[j]
        if delta * delta > _CLIP**2 * variance[j] > 0 and count[j] >= _TRUSTED:
            delta = math.copysign(_CLIP * math.sqrt(variance[j]), delta)
        count[j] = min(count[j] + 1, _MEMORY)
        share = 1 / count[j]
        mean[j] += share * delta
        fresh = (1 - share) * (variance[j] + share * delta * delta)
        if fresh > 1e-280:
            began |= variance[j] == 0
            variance[j] = fresh
    return began
