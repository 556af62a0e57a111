"""A member that expects the last label to hold, as far as it has held before.

It learns that separately for each age of the last label, so it falls silent when labels stop.
"""

import math

from bayestream.core.compiled import inner
from bayestream.core.record import Floats, Record, axes
from bayestream.core.updater import Reading

_AGES = 16
_DOUBT = 10.0
_WORTH_SAYING = 0.1
SILENT = 2.0**-30
"""A score that only marks the last label."""


class Persistence(Record):
    last: int
    age: int
    """Readings decided since the last label came."""
    repeats: Floats = axes(_AGES)
    """By log₂ of the age: how much more often the label was repeated than chance would have it."""
    chances: Floats = axes(_AGES)
    """How much more often it could have been. A reading with no label counts as no repeat."""


@inner
def score(persistence: Persistence, reading: Reading, out: Floats) -> int:
    """Returns the age band, which `learn` needs."""
    band, last = 0, persistence.last
    while band < _AGES - 1 and persistence.age >> band:
        band += 1
    for c in range(reading.classes):
        out[c] = 0.0
    if not reading.timely:
        return band
    if last < reading.classes:
        # P(ω) becomes ρ [ω = last] + (1 − ρ) P(ω)
        rho = min(max(persistence.repeats[band] / (persistence.chances[band] + _DOUBT), 0.0), 0.99)
        odds = math.log1p(rho / (1 - rho) / max(reading.prior[last], 1e-9))
        out[last] = odds if rho > _WORTH_SAYING else SILENT
        if reading.live:
            persistence.chances[band] += 1 - reading.prior[last]
    return band


@inner
def learn(persistence: Persistence, reading: Reading, last: int, band: int) -> None:
    """`last` and `band` are as they were at the decision."""
    persistence.repeats[band] += (reading.label == last) - reading.prior[last]
