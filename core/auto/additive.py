"""A member that learns a curve for each feature and class, and adds them up as log odds.

The curves are piecewise linear and learned by AdaGrad on the log loss. It finds the thresholds
and bands that a Gaussian cannot express.
"""

import math

from bayestream.core.auto.pool import softmax
from bayestream.core.compiled import inner
from bayestream.core.record import Floats, Record, Singles, axes
from bayestream.core.scale import Scale
from bayestream.core.updater import Reading

PIECES = 32
_RATE = 3.0
_SETTLED = 1e-6
"""A squared error below this teaches too little to be worth the time."""


class Additive(Record):
    curves: Singles = axes("features", PIECES + 1, "classes")
    gradients: Singles = axes("features", PIECES + 1)
    """The sum of squared gradients at each knot."""


@inner
def score(additive: Additive, ruler: Scale, reading: Reading, out: Floats) -> int:
    """Returns how many features it used, having noted each one's column, piece and place on it."""
    classes, used = reading.classes, 0
    for c in range(classes):
        out[c] = reading.log_prior[c]
    for k in range(reading.present):
        j = reading.columns[k]
        if ruler.variance[j] == 0:
            continue
        delta = reading.values[j] - ruler.mean[j]
        # z/(1 + |z|) takes the whole line to (−1, 1), with most knots where most readings are.
        place = (delta / (math.sqrt(ruler.variance[j]) + abs(delta)) + 1) * (PIECES / 2)
        piece = min(int(place), PIECES - 1)
        along, left, right = place - piece, additive.curves[j, piece], additive.curves[j, piece + 1]
        for c in range(classes):
            out[c] += left[c] + along * (right[c] - left[c])
        reading.indices[0, used], reading.indices[1, used], reading.vectors[0, used] = (
            j,
            piece,
            along,
        )
        used += 1
    return used


@inner
def learn(additive: Additive, ruler: Scale, reading: Reading) -> None:
    error, size = reading.scores[0], 0.0
    used = score(additive, ruler, reading, error)
    softmax(error, reading)
    error[reading.label] -= 1
    for c in range(reading.classes):
        size += error[c] * error[c]
    for k in range(used if size > _SETTLED else 0):
        j, piece, along = reading.indices[0, k], reading.indices[1, k], reading.vectors[0, k]
        for side in range(2):
            knot, pull = piece + side, along if side else 1 - along
            additive.gradients[j, knot] += size * pull * pull
            step = _RATE * pull / math.sqrt(used * (additive.gradients[j, knot] + 0.1))
            heights = additive.curves[j, knot]
            for c in range(reading.classes):
                heights[c] -= step * error[c]
