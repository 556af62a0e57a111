"""A novelty threshold that widens to fit the stream, whose tails are seldom a Gaussian's.

It learns from near misses: readings past the threshold for the square root of the rate.
"""

import math

from bayestream.core.compiled import inner
from bayestream.core.record import Record
from bayestream.core.student import Densities, explains
from bayestream.core.updater import Reading

_STEP = 0.1
_NEAR_MISSES = 3.0
"""It allows this many times the near misses that the model expects."""
_CALM = 10
_DOUBT = 0.02
"""Of a reading that only the wider threshold explains: it may be of any class, even a new one."""
_HEAVIEST = 8.0
"""The fewest degrees of freedom of a tail, once there are many readings."""


class Novelty(Record):
    log_widening: float
    """Squared distances are divided by the exponential of this."""
    uneasy: int
    """Counts down after a novel reading, so that a lasting novelty cannot explain itself away."""


@inner
def judge(novelty: Novelty, densities: Densities, reading: Reading, dof: float) -> bool:
    """Whether some class explains the reading just evaluated. `dof` is that of the variances."""
    # Readings that repeat each other show less of a class's range than their number suggests.
    # But on a slow stream, which is never worth many, that must not leave it blind for good.
    most_dof = min(dof, max(reading.effective, min(2 + dof / 100, _HEAVIEST)))
    widening, surprise = math.exp(novelty.log_widening), reading.surprise
    ordinary = explains(densities, reading, most_dof, widening, surprise / 2)
    explained = ordinary or explains(densities, reading, most_dof, widening, surprise)
    if explained and not explains(densities, reading, dof, 1.0, surprise):
        reading.doubt = _DOUBT
    if reading.live:
        if ordinary and novelty.log_widening:
            decay = _STEP * _NEAR_MISSES * math.exp(-surprise / 2)
            novelty.log_widening = max(novelty.log_widening - decay, 0.0)
        elif not ordinary and not novelty.uneasy:
            novelty.log_widening += _STEP
        novelty.uneasy = max(novelty.uneasy - 1, 0) if explained else _CALM
    return explained
