"""Holding back a labelled reading that is grossly outside its class, until a run of them comes."""

from bayestream.core.compiled import inner
from bayestream.core.moments import Moments
from bayestream.core.record import Floats, Ints, Record, axes
from bayestream.core.scale import Scale
from bayestream.core.updater import RUN, Reading, load

_GROSS = 12.0
"""In standard deviations."""
_COMMON = 0.05
"""Past this share of a class's labels, such readings are part of the class."""


class Screen(Record):
    held: Ints = axes("classes")
    """All that have not been learned."""
    run: Ints = axes("classes")
    """Those since the class's last ordinary reading. They wait in `values` and `tags`."""
    values: Floats = axes("classes", RUN, "features")
    widths: Ints = axes("classes", RUN)
    """Beyond its width a row is missing, whatever it was padded with when the model grew."""
    tags: Ints = axes("classes", RUN)


@inner
def is_gross(screen: Screen, moments: Moments, ruler: Scale, reading: Reading) -> bool:
    c = reading.label
    count, mean, scatter = moments.count[c], moments.mean[c], moments.scatter[c]
    for k in range(reading.present):
        j = reading.columns[k]
        # A feature that is nearly constant within a class may still move as far as it does
        # between classes.
        n, square = count[j], (reading.values[j] - mean[j]) ** 2
        limit = _GROSS**2 * max(scatter[j, j], n * ruler.variance[j] / 4)
        # A few readings may lie close by chance.
        if square * n > limit > 0 and n >= 3 and square * n > limit * (1 + (10 / n) ** 2) ** 2:
            return bool(screen.held[c] - screen.run[c] < _COMMON * n + RUN)
    return False


@inner
def hold(screen: Screen, reading: Reading) -> bool:
    """Returns whether the reading completes a run."""
    c = reading.label
    for j in range(screen.values.shape[2]):
        screen.values[c, screen.run[c], j] = reading.values[j]
    screen.widths[c, screen.run[c]] = screen.values.shape[2]
    screen.tags[c, screen.run[c]] = reading.tag
    screen.run[c] += 1
    screen.held[c] += 1
    return bool(screen.run[c] == RUN)


@inner
def recall(screen: Screen, reading: Reading, place: int) -> None:
    """Makes a reading of the run the current one, and holds it no longer."""
    c = reading.label
    load(reading, screen.values[c, place, : screen.widths[c, place]], screen.values.shape[2])
    reading.released[place] = reading.tag = screen.tags[c, place]
    reading.releases = place
    screen.held[c] -= 1


@inner
def drop(screen: Screen, reading: Reading) -> None:
    """Forgets a held reading. That ends any run, which might otherwise teach it."""
    screen.held[reading.label] = max(screen.held[reading.label] - 1, 0)
    screen.run[reading.label] = 0
