"""Readings from all through the file, for the report to draw."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from bayestream.service.backtest.scorecard import NONE, Cases, Floats
from bayestream.service.journal import Events
from bayestream.service.learner.models import Models

PER_CLASS = 300


class Point(NamedTuple):
    lot: float  # the lowest are kept
    features: dict[str, float]


class Sample:
    """A random few of each class of one model, so that a rare class shows too."""

    def __init__(self, models: Models, name: str | None) -> None:
        """With no name, it is the model of the first labelled reading."""
        self.points: defaultdict[str, list[Point]] = defaultdict(list)
        self.name, self._models = name, models
        self._random = np.random.default_rng(0)

    def add(self, readings: Events, cases: Cases) -> None:
        labelled = cases.truth != NONE
        if self.name is None and labelled.any():
            self.name = list(self._models.names)[cases.model[labelled.argmax()]]
        if self.name not in self._models.names:
            return
        own = labelled & (cases.model == self._models.names[self.name])
        for truth in np.unique(cases.truth[own]).tolist():
            kept, rows = self.points[cases.classes[truth]], cases.rows[own & (cases.truth == truth)]
            lots = self._random.random(len(rows))
            bar = kept[-1].lot if len(kept) == PER_CLASS else 1.0
            for at in lots.argsort()[: min(PER_CLASS, np.count_nonzero(lots < bar))]:
                kept.append(Point(lots[at], _features(readings, rows[at])))
            kept.sort(key=lambda point: point.lot)
            del kept[PER_CLASS:]

    def matrices(self, features: list[str]) -> dict[str, Floats]:
        """Each class's readings, by row and feature."""
        return {
            label: np.array([[one.features.get(name, np.nan) for name in features] for one in own])
            for label, own in self.points.items()
        }


def _features(readings: Events, row: int) -> dict[str, float]:
    names, start = readings.layouts[readings.rows["layout"][row]], readings.rows["start"][row]
    return dict(zip(names, readings.values[start : start + len(names)].tolist(), strict=True))
