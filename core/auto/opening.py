"""A class's first readings, kept until there are enough to tell whether one of them was a spike.

Sensors often start with a wild value, and nothing can be held back before the class has a spread.
"""

import math

from bayestream.core.compiled import inner
from bayestream.core.record import Bools, Floats, Ints, Record, axes
from bayestream.core.updater import Reading

FIRST = 8
_GROSS = 100.0
"""In standard deviations of the others."""


class Opening(Record):
    count: Ints = axes("classes")
    values: Floats = axes("classes", FIRST, "features")
    widths: Ints = axes("classes", FIRST)
    """Beyond its width a row is missing, whatever it was padded with when the model grew."""
    tags: Ints = axes("classes", FIRST)
    expelled: Bools = axes("classes")
    """One was a spike, and has been taken out again. Its tag is now the first of `tags`."""


@inner
def keep(opening: Opening, reading: Reading) -> int:
    """Once it has them all, returns the place of any spike among them. Otherwise −1."""
    c = reading.label
    place = opening.count[c]
    if place == FIRST:
        return -1
    for j in range(opening.values.shape[2]):
        opening.values[c, place, j] = reading.values[j]
    opening.widths[c, place] = opening.values.shape[2]
    opening.tags[c, place], opening.count[c] = reading.tag, place + 1
    for suspect in range(place if place == FIRST - 1 else 0):
        for j in range(opening.widths[c, 0]):
            if _stands_out(opening.values[c], suspect, j):
                opening.expelled[c], opening.tags[c, 0] = True, opening.tags[c, suspect]
                return suspect
    return -1


@inner
def _stands_out(values: Floats, suspect: int, j: int) -> bool:
    count = mean = scatter = 0.0
    for other in range(FIRST):
        if other != suspect and not math.isnan(values[other, j]):
            delta = values[other, j] - mean
            count += 1
            mean += delta / count
            scatter += delta * (values[other, j] - mean)
    square = (values[suspect, j] - mean) ** 2
    return bool(count == FIRST - 1 and square * count > _GROSS**2 * scatter > 0)


@inner
def was_expelled(opening: Opening, reading: Reading) -> bool:
    """For a lesson that is being undone, after which the first readings cannot be replayed."""
    c = reading.label
    opening.count[c] = FIRST
    expelled = opening.expelled[c] and opening.tags[c, 0] == reading.tag
    opening.expelled[c] &= not expelled
    return bool(expelled)
