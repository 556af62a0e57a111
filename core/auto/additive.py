"""A member that learns a curve for each feature and class, and adds them up as log odds.

The curves are piecewise linear and learned by AdaGrad on the log loss. It finds the thresholds
and bands that a Gaussian cannot express.
"""

import math

import numpy as np

from bayestream.core.auto.pool import softmax
from bayestream.core.compiled import inner
from bayestream.core.record import Floats, Record, Singles, axes
from bayestream.core.scale import Scale
from bayestream.core.updater import Reading

PIECES = 32
_RATE = 3.0
_DAMPING = np.float32(0.1)
_SETTLED = 1e-4
"""An error below this teaches too little to be worth the time."""


class Additive(Record):
    curves: Singles = axes("features", PIECES + 1, "classes")
    gradients: Singles = axes("features", PIECES + 1)
    """The sum of squared gradients at each knot."""


@inner
def score(additive: Additive, ruler: Scale, reading: Reading, out: Floats) -> int:
    """Returns how many features it used, having noted each one's column, piece and place on it."""
    columns, pieces, along = reading.indices[0], reading.indices[1], reading.singles[0]
    curves, used = additive.curves, 0
    for k in range(reading.present):
        j = reading.columns[k]
        if ruler.variance[j] > 0:
            delta = reading.values[j] - ruler.mean[j]
            # z/(1 + |z|) takes the whole line to (−1, 1), with most knots where most readings are.
            place = (delta / (math.sqrt(ruler.variance[j]) + abs(delta)) + 1) * (PIECES / 2)
            piece = min(int(place), PIECES - 1)
            columns[used], pieces[used], along[used] = j, piece, place - piece
            used += 1
    for c in range(reading.classes):
        total = reading.log_prior[c]
        for k in range(used):
            left, right = curves[columns[k], pieces[k], c], curves[columns[k], pieces[k] + 1, c]
            total += left + along[k] * (right - left)
        out[c] = total
    return used


@inner
def learn(additive: Additive, ruler: Scale, reading: Reading) -> None:
    error, size = reading.scores[0], 0.0
    used = score(additive, ruler, reading, error)
    softmax(error, reading)
    error[reading.label] -= 1
    for c in range(reading.classes):
        size += error[c] * error[c]
    if size < _SETTLED:
        return
    columns, pieces, along = reading.indices[0], reading.indices[1], reading.singles[0]
    curves, gradients, steps = additive.curves, additive.gradients, reading.singles[1]
    rate = np.float32(_RATE / math.sqrt(used))
    for side in range(2):
        for k in range(used):
            pull = along[k] if side else np.float32(1) - along[k]
            gradients[columns[k], pieces[k] + side] += size * pull * pull
            steps[k] = rate * pull / math.sqrt(gradients[columns[k], pieces[k] + side] + _DAMPING)
        for c in range(reading.classes):
            own = np.float32(error[c])
            for k in range(used if abs(own) > _SETTLED else 0):
                curves[columns[k], pieces[k] + side, c] -= steps[k] * own
