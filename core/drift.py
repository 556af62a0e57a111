"""How each class's readings move in time: their autocorrelation, and shifts of their level.

It looks at the readings themselves, so it serves every family. All is measured about the level
since the last shift, and with wild readings clipped, so neither a shift nor a spike blinds it.
"""

import math

from bayestream.core.compiled import inner
from bayestream.core.record import Bools, Floats, Ints, Record, axes
from bayestream.core.updater import Reading

_QUICK = 1 / 32
"""The weight of a new reading in the recent mean."""
_SPAN = 2 / _QUICK - 1
"""The number of independent readings whose plain mean is as steady as that."""
_MEMORY = 4096.0
_CLIP = 5.0
_CHANCE = 4.0
"""A shift must be this many standard errors."""
_FEWEST = 50


class Drift(Record):
    seen: Floats = axes("classes", "features")
    since: Floats = axes("classes", "features")
    """Readings since the last shift."""
    level: Floats = axes("classes", "features")
    """Their mean."""
    recent: Floats = axes("classes", "features")
    last: Floats = axes("classes", "features")
    variance: Floats = axes("classes", "features")
    """The mean of (x − level)²."""
    steps: Floats = axes("classes", "features")
    """The mean of (x − last)²."""
    wander: Floats = axes("classes", "features")
    """The mean of (recent − level)²."""
    limit: Floats = axes("classes", "features")
    """The square of the gap between `recent` and `level` that is a shift. Zero until known."""
    moved: Bools = axes("classes", "features")
    unsettled: Ints = axes("classes")
    """The labels still needed, with no new shift, for the drift to clear."""


@inner
def follow(drift: Drift, reading: Reading, settle: int) -> bool:
    """Takes in a labelled reading. Returns whether the set of drifting features has changed."""
    c, changed = reading.label, False
    if drift.unsettled[c]:
        drift.unsettled[c] -= 1
        if drift.unsettled[c] == 0:
            drift.moved[c] = False
            changed = True
    seen, since, level, recent = drift.seen[c], drift.since[c], drift.level[c], drift.recent[c]
    last, variance, steps, wander = (
        drift.last[c],
        drift.variance[c],
        drift.steps[c],
        drift.wander[c],
    )
    limit = drift.limit[c]
    for k in range(reading.present):
        j = reading.columns[k]
        x = reading.values[j]
        if since[j] == 0:
            since[j], level[j], recent[j], last[j] = 1.0, x, x, x
            continue
        deviation = x - level[j]
        if deviation**2 > _CLIP**2 * variance[j] and variance[j] > 0 and seen[j] >= 8:
            deviation = math.copysign(_CLIP * math.sqrt(variance[j]), deviation)
            x = level[j] + deviation
        seen[j] += 1
        since[j] += 1
        share, weight = 1 / since[j], 1 / min(seen[j], _MEMORY)
        level[j] += share * deviation
        recent[j] += max(share, _QUICK) * (x - recent[j])
        gap = (recent[j] - level[j]) ** 2
        variance[j] += weight * (deviation**2 * (1 - share) - variance[j])
        steps[j] += weight * ((x - last[j]) ** 2 - steps[j])
        wander[j] += weight * (gap - wander[j])
        last[j] = x
        if gap > limit[j] > 0:
            changed |= not drift.moved[c, j]
            drift.moved[c, j], drift.unsettled[c], since[j] = True, settle, 0.0
    return changed


@inner
def restart(drift: Drift, c: int) -> None:
    """Forgets a class's readings so far."""
    for j in range(drift.seen.shape[1]):
        drift.seen[c, j] = drift.since[c, j] = drift.limit[c, j] = 0.0
        drift.variance[c, j] = drift.steps[c, j] = drift.wander[c, j] = 0.0


@inner
def correlation_time(drift: Drift, c: int, j: int) -> float:
    """τ = 1 + 2 Σ ρₖ: how many readings in a row are worth one independent one."""
    seen, variance = drift.seen[c, j], drift.variance[c, j]
    if variance == 0:
        return 1.0
    # From neighbours: τ = (1 + ρ)/(1 − ρ), unless chance could explain ρ.
    rho = min(1 - drift.steps[c, j] / (2 * variance), 1 - 1e-9)
    near = (1 + rho) / (1 - rho) if rho * math.sqrt(seen) > 2.5 else 1.0
    # From the recent mean, which sees slow swings under fast noise: its variance is τ/(span + τ).
    share = min(drift.wander[c, j] / variance, 1 - 1e-9)
    far = _SPAN * share / (1 - share) / (1 + 3 * math.sqrt(_SPAN / seen))
    return float(min(max(near, far), seen + 1))


@inner
def set_limit(drift: Drift, c: int, j: int, time: float, size: float) -> None:
    """A shift must be `size` standard deviations, and more than autocorrelation explains."""
    seen = drift.seen[c, j]
    if seen >= _FEWEST:
        # With few independent readings, the variance and τ are both likely to be too low.
        chance = _CHANCE**2 * time / (_SPAN + time) * (1 + 8 * time / seen)
        drift.limit[c, j] = drift.variance[c, j] * max(size**2, chance)
