"""Labelled readings to measure with."""

import csv
import re
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import orjson

Row = tuple[dict[str, float], str]
Record = tuple[bytes, bytes]


def rows(shape: str, count: int) -> Iterator[Row]:
    """`shape` is features x classes, as in "5x2", or a CSV file that ends in a label column."""
    if sizes := re.fullmatch(r"(\d+)x(\d+)", shape):
        return _overlapping_gaussians(int(sizes[1]), int(sizes[2]), count)
    with Path(shape).open(newline="") as file:
        names, *lines = csv.reader(file)
    own = [(dict(zip(names, map(float, line[:-1]), strict=False)), line[-1]) for line in lines]
    return islice(cycle(own), count)


def messages(shape: str, count: int, streams: int = 8) -> Iterator[dict[str, object]]:
    for at, (features, label) in enumerate(rows(shape, count)):
        yield {"stream": f"s{at % streams}", "id": f"r{at}", "features": features, "label": label}


def records(shape: str, count: int, streams: int = 8, pack: int = 1) -> list[Record]:
    """Keys and values. A pack holds readings of one stream."""
    waiting: dict[object, list[object]] = {}
    made = []
    for message in messages(shape, count, streams):
        own = waiting.setdefault(message["stream"], [])
        own.append(message)
        if len(own) == pack:
            made.append((str(message["stream"]).encode(), as_json(own if pack > 1 else message)))
            own.clear()
    return made


def as_json(message: object) -> bytes:
    """A copy, since orjson's own result keeps a buffer of some kilobytes."""
    return bytes(memoryview(orjson.dumps(message)))


def _overlapping_gaussians(features: int, classes: int, count: int) -> Iterator[Row]:
    random = np.random.default_rng(0)
    names = [f"x{at}" for at in range(features)]
    means = random.normal(20, 2 / np.sqrt(features), (classes, features))
    for start in range(0, count, 10_000):
        labels = random.integers(classes, size=min(10_000, count - start))
        values = random.normal(means[labels]).round(4)
        for row, label in zip(values.tolist(), labels.tolist(), strict=True):
            yield dict(zip(names, row, strict=True)), f"c{label}"
