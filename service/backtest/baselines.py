"""What else one might use, given the same rows and the same late labels."""

import math
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from river import base, dummy, naive_bayes, tree

from bayestream.service.backtest.scorecard import NONE, Answers, Cases, Scorecard
from bayestream.service.journal import Events
from bayestream.service.learner.models import Models

Features = dict[Any, float]


class LastLabel(dummy.NoChangeClassifier):
    def predict_proba_one(self, x: object, **kwargs: Any) -> dict[Any, float]:
        label = self.predict_one(x)
        return {} if label is None else {label: 1.0}


BASELINES: dict[str, Callable[[], base.Classifier]] = {
    "river GaussianNB": naive_bayes.GaussianNB,
    "river Hoeffding tree": tree.HoeffdingTreeClassifier,
    "last label": LastLabel,
}


class Baselines:
    def __init__(self, delay: int, ours: Models) -> None:
        self.contenders = {name: _Contender(build, delay) for name, build in BASELINES.items()}
        self._ours = ours

    def decide(self, readings: Events, cases: Cases) -> None:
        dicts = self._as_dicts(readings, cases)
        for contender in self.contenders.values():
            contender.decide(cases, dicts)

    def summaries(self) -> list[dict[str, Any]]:
        return [{"name": name, **one.scorecard.summary()} for name, one in self.contenders.items()]

    def _as_dicts(self, readings: Events, cases: Cases) -> list[Features]:
        """The cases as river takes them, with the features that our model used."""
        models, values = cases.model.tolist(), readings.values.tolist()
        used = {model: set(self._ours.features(model)) for model in set(models)}
        places = zip(
            *(readings.rows[key][cases.rows].tolist() for key in ("layout", "start")), strict=True
        )
        return [
            {
                name: values[at]
                for at, name in enumerate(readings.layouts[layout], start)
                if name in used[model] and not math.isnan(values[at])
            }
            for model, (layout, start) in zip(models, places, strict=True)
        ]


class _Contender:
    """One river classifier for each of our models."""

    def __init__(self, build: Callable[[], base.Classifier], delay: int) -> None:
        self.scorecard, self._delay = Scorecard(), delay
        self._models: defaultdict[int, base.Classifier] = defaultdict(build)
        self._waiting: deque[tuple[base.Classifier, Features, str | None]] = deque()

    def decide(self, cases: Cases, readings: list[Features]) -> None:
        probabilities = np.zeros((len(readings), len(cases.classes)))
        likeliest = np.full(len(readings), NONE)
        labels = [*cases.classes, None]  # NONE is the last
        numbers = {label: number for number, label in enumerate(labels)}
        for at, (model, x, truth) in enumerate(
            zip(cases.model.tolist(), readings, cases.truth.tolist(), strict=True)
        ):
            if given := _predict(self._models[model], x):
                for label, probability in given.items():
                    probabilities[at, numbers[label]] = probability
                likeliest[at] = numbers[max(given, key=given.__getitem__)]
            self._waiting.append((self._models[model], x, labels[truth]))
            if len(self._waiting) > self._delay:
                _learn(*self._waiting.popleft())
        self.scorecard.add(cases, Answers(probabilities, likeliest))


# river overflows on readings near 1e308, which must not end the backtest.
def _predict(model: base.Classifier, x: Features) -> dict[Any, float]:
    with suppress(OverflowError):
        given = model.predict_proba_one(x)
        if sum(given.values()) > 0:  # and so not NaN
            return given
    return {}


def _learn(model: base.Classifier, x: Features, label: str | None) -> None:
    if label is not None:
        with suppress(OverflowError):
            model.learn_one(x, label)
