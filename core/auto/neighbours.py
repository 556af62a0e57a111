"""A member that scores each class by its nearest stored reading, and so follows any shape.

Each class has its own store, so a rare one is never crowded out.
"""

import math

import numpy as np

from bayestream.core.compiled import inner
from bayestream.core.moments import Moments
from bayestream.core.record import Floats, Ints, Record, Singles, axes
from bayestream.core.scale import Scale
from bayestream.core.updater import Reading

STORED = 128
_EVERY = 8
"""Of the readings that it would have got right, it stores one in this many."""
_MOST_FEATURES = 32
_GRAIN = 1e-3
"""Squared distances below this share of the variance are all alike."""
_FAR = 1e15


class Neighbours(Record):
    origin: Floats = axes("features")
    unit: Floats = axes("features")
    """Points are (x − origin)/unit, in single precision. Both are fixed once the feature varies."""
    used: int
    columns: Ints = axes("features")
    weight: Floats = axes("features")
    """Of each of the first `used` columns in the squared distance."""
    seen: Ints = axes("classes")
    stored: Ints = axes("classes")
    points: Singles = axes("classes", "features", STORED)
    tags: Ints = axes("classes", STORED)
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
    neighbours.used = used = min(used, _MOST_FEATURES)
    for a in range(used):
        total += weight[a]
    for a in range(used):
        j = columns[a]
        share = weight[a] / total + 0.02 / used
        weight[a] = min(share * neighbours.unit[j] ** 2 / ruler.variance[j], _FAR)


@inner
def score(neighbours: Neighbours, reading: Reading, out: Floats) -> None:
    """−2 ln of the least squared distance, for each modelled class."""
    query, distances = reading.vectors[0], neighbours.distances
    for a in range(neighbours.used):
        j = neighbours.columns[a]
        query[a] = _coordinate(neighbours, j, reading.values[j])
    for c in range(reading.classes):
        if not reading.competing[c]:
            continue
        for i in range(STORED):
            distances[i] = _GRAIN
        for a in range(neighbours.used):
            j = neighbours.columns[a]
            if not math.isnan(reading.values[j]):
                row, x = neighbours.points[c, j], np.float32(query[a])
                weight = np.float32(neighbours.weight[a])
                for i in range(STORED):
                    distances[i] += weight * (row[i] - x) * (row[i] - x)
        # Positive floats sort as their bits do, and the least of integers is found in parallel.
        least = np.float32(_FAR).view(np.int32)
        for i in range(min(neighbours.stored[c], STORED)):
            least = min(least, np.float32(distances[i]).view(np.int32))
        out[c] = -2 * math.log(np.int32(least).view(np.float32))


@inner
def learn(neighbours: Neighbours, reading: Reading, usual: Floats, hard: bool) -> None:
    """`usual` stands in for missing features. A `hard` reading is one that it did not get right."""
    c = reading.label
    neighbours.seen[c] += 1
    if hard or neighbours.stored[c] < STORED or neighbours.seen[c] % _EVERY == 0:
        i = neighbours.stored[c] % STORED
        neighbours.stored[c] += 1
        neighbours.tags[c, i] = reading.tag
        for j in range(len(usual)):
            x = usual[j] if math.isnan(reading.values[j]) else reading.values[j]
            neighbours.points[c, j, i] = (
                _coordinate(neighbours, j, x) if neighbours.unit[j] else 0.0
            )


@inner
def unlearn(neighbours: Neighbours, reading: Reading) -> None:
    c = reading.label
    for i in range(min(neighbours.stored[c], STORED)):
        if neighbours.tags[c, i] == reading.tag:
            for j in range(len(neighbours.unit)):
                neighbours.points[c, j, i] = _FAR
