"""Undoing a spike exactly.

A reading 10⁸ sd out leaves no digit of the scatter that was there before it, so subtracting it
again cannot bring that back. So the moments are also kept without spikes, to return to.
"""

import math

from bayestream.core.compiled import inner
from bayestream.core.moments import Moments, add, imitate, spread
from bayestream.core.record import Floats, Ints, Record, axes
from bayestream.core.updater import Reading

_KNOWN = 16
"""With more spikes than this in a class at once, they are undone like any reading."""
_FAR = 1e3


class Spikes(Record):
    without: Moments
    count: Ints = axes("classes")
    sums: Floats = axes("classes", _KNOWN)
    """The sum of each spike's values, to know it again by."""


@inner
def _sum(reading: Reading) -> float:
    total = 0.0
    for k in range(reading.present):
        total += reading.values[reading.columns[k]]
    return total


@inner
def learn(spikes: Spikes, reading: Reading, retention: float) -> None:
    c, calm, spike = reading.label, spikes.without, False
    for k in range(reading.present):
        j = reading.columns[k]
        square = (reading.values[j] - calm.mean[c, j]) ** 2
        spike |= square * calm.count[c, j] > _FAR**2 * spread(calm, c, j) > 0
    add(calm, c, reading, 0.0 if spike else 1.0, retention)
    if spike:
        spikes.sums[c, spikes.count[c] % _KNOWN] = _sum(reading)
        spikes.count[c] += 1


@inner
def unlearn(spikes: Spikes, moments: Moments, reading: Reading) -> None:
    """Call this once the reading has been taken from `moments`."""
    c, total = reading.label, _sum(reading)
    count = spikes.count[c]
    for place in range(count if count <= _KNOWN else 0):
        if spikes.sums[c, place] == total:
            spikes.sums[c, place], spikes.count[c] = spikes.sums[c, count - 1], count - 1
            if count == 1:
                imitate(moments, spikes.without, c, math.inf)
            return
    add(spikes.without, c, reading, -reading.weight, 1.0)
