"""A member that scores each class by its nearest stored reading, and so follows any shape.

Each class has its own store, so a rare one is never crowded out.
"""

import math
from typing import Any

import numpy as np

from bayestream.core.compiled import inner
from bayestream.core.moments import Moments
from bayestream.core.record import Floats, Ints, Places, Record, Singles, axes
from bayestream.core.scale import Scale
from bayestream.core.updater import Reading

STORED = 128
_EVERY = 8
"""Of the readings that it would have got right, it stores one in this many."""
_FEWEST_FEATURES, _MOST_FEATURES = 8, 32
_GRAIN = 1e-3
"""Squared distances below this share of the variance are all alike."""
_FAR = 1e15


class Neighbours(Record):
    origin: Floats = axes("features")
    unit: Floats = axes("features")
    """Points are (x − origin)/unit, in single precision. Both are fixed once the feature varies."""
    used: int
    columns: Places = axes("features")
    weight: Floats = axes("features")
    """Of each of the first `used` columns in the distance."""
    seen: Ints = axes("classes")
    stored: Ints = axes("classes")
    points: Singles = axes("classes", "features", STORED)
    tags: Ints = axes("classes", STORED)
    barred: Singles = axes("classes", STORED)
    """Added to the distance: infinite for a point whose label has been undone."""
    distances: Singles = axes(STORED)


@inner
def _coordinate(neighbours: Neighbours, j: int, x: float) -> float:
    return float(min(max((x - neighbours.origin[j]) / neighbours.unit[j], -_FAR), _FAR))


@inner
def weigh_features(neighbours: Neighbours, moments: Moments, scale: Scale, ruler: Scale) -> None:
    """A feature counts by the square of the share of its variance that lies between classes."""
    weight, columns, used, total = neighbours.weight, neighbours.columns, 0, 0.0
    for j in range(len(weight)):
        if ruler.variance[j] == 0 or scale.variance[j] == 0:
            continue
        if neighbours.unit[j] == 0:
            neighbours.origin[j], neighbours.unit[j] = ruler.mean[j], math.sqrt(ruler.variance[j])
        between = 0.0
        for c in range(len(neighbours.seen)):
            between += moments.count[c, j] * (moments.mean[c, j] - scale.mean[j]) ** 2
        share = (between / scale.count[j] / scale.variance[j]) ** 2 + 1e-9
        place = used  # insertion sort, the weightiest first
        while place and weight[place - 1] < share:
            weight[place], columns[place] = weight[place - 1], columns[place - 1]
            place -= 1
        weight[place], columns[place] = share, j
        used += 1
        total += share
    while used > _MOST_FEATURES or (used > _FEWEST_FEATURES and weight[used - 1] < total / 50):
        used -= 1
    neighbours.used, total = used, 0.0
    for a in range(used):
        total += weight[a]
    for a in range(used):
        j = columns[a]
        share = weight[a] / total + 0.02 / used
        weight[a] = min(neighbours.unit[j] * math.sqrt(share / ruler.variance[j]), _FAR)


@inner
def score(neighbours: Neighbours, reading: Reading, out: Floats) -> None:
    """−2 ln of the least squared distance, for each modelled class."""
    distances, query, columns = neighbours.distances, reading.singles[0], reading.indices[0]
    weight, used = reading.singles[1], 0
    for a in range(neighbours.used):
        j = neighbours.columns[a]
        if not math.isnan(reading.values[j]):
            columns[used], weight[used] = j, neighbours.weight[a]
            query[used] = weight[used] * np.float32(_coordinate(neighbours, j, reading.values[j]))
            used += 1
    for c in range(reading.classes):
        if not reading.competing[c]:
            continue
        for i in range(STORED):
            distances[i] = np.float32(_GRAIN) + neighbours.barred[c, i]
        for first in range(0, used, 4):
            _add_four(neighbours.points[c], reading, first, used, distances)
        # Positive floats sort as their bits do, and the least of integers is found in parallel.
        least = np.float32(_FAR).view(np.int32)
        for i in range(min(neighbours.stored[c], STORED)):
            least = min(least, np.float32(distances[i]).view(np.int32))
        out[c] = -2 * math.log(np.int32(least).view(np.float32))


@inner
def learn(neighbours: Neighbours, reading: Reading, moments: Moments, hard: bool) -> None:
    """A `hard` reading is one that it did not get right. A missing feature takes the mean."""
    c = reading.label
    neighbours.seen[c] += 1
    if hard or neighbours.stored[c] < STORED or neighbours.seen[c] % _EVERY == 0:
        i = neighbours.stored[c] % STORED
        neighbours.stored[c] += 1
        neighbours.tags[c, i], neighbours.barred[c, i] = reading.tag, 0.0
        for j in range(len(neighbours.unit)):
            usual = moments.mean[c, j] if moments.count[c, j] else neighbours.origin[j]
            x = usual if math.isnan(reading.values[j]) else reading.values[j]
            neighbours.points[c, j, i] = (
                _coordinate(neighbours, j, x) if neighbours.unit[j] else 0.0
            )


@inner
def restart(neighbours: Neighbours) -> None:
    """Forgets every point, and the units."""
    neighbours.used = 0
    for c in range(len(neighbours.stored)):
        neighbours.stored[c] = 0
    for j in range(len(neighbours.unit)):
        neighbours.unit[j] = 0.0


@inner
def unlearn(neighbours: Neighbours, reading: Reading) -> None:
    c = reading.label
    for i in range(min(neighbours.stored[c], STORED)):
        if neighbours.tags[c, i] == reading.tag:
            neighbours.barred[c, i] = math.inf


@inner
def _add_four(points: Singles, reading: Reading, first: int, used: int, out: Singles) -> None:
    """Four features a pass, because reading and writing `out` costs more than the arithmetic."""
    a, wa, xa = _term(points, reading, first, used)
    b, wb, xb = _term(points, reading, first + 1, used)
    c, wc, xc = _term(points, reading, first + 2, used)
    d, wd, xd = _term(points, reading, first + 3, used)
    for i in range(STORED):
        p, q, r, s = wa * a[i] - xa, wb * b[i] - xb, wc * c[i] - xc, wd * d[i] - xd
        out[i] += p * p + q * q + r * r + s * s


@inner
def _term(points: Singles, reading: Reading, k: int, used: int) -> tuple[Singles, Any, Any]:
    if k < used:
        return points[reading.indices[0, k]], reading.singles[1, k], reading.singles[0, k]
    return points[0], np.float32(0), np.float32(0)
