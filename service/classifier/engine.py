"""One model, whose features and classes go by the caller's own keys and labels."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from threading import RLock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayestream.schemas.config import LearnerConfig
from bayestream.schemas.names import class_name
from bayestream.service.errors import LimitError
from bayestream.service.learner.models import STEP, Models, Results

Floats = NDArray[np.float64]

NAME = "default"
MODEL = 0


class Engine:
    def __init__(self, config: LearnerConfig, declared: Iterable[Hashable]) -> None:
        """`declared` are labels that the configuration knows only by name."""
        self._models, self._lock = Models(config), RLock()
        self._models.open(NAME, NAME)
        given = {_class_name(label): label for label in declared}
        self.labels: list[Any] = [given.get(name, name) for name in self._models.classes(MODEL)]
        self._numbers: dict[Hashable, int] = {}  # of the labels that have been learned
        self._keys: list[Hashable] = list(self._models.features(MODEL))  # by column
        self._prepare()

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return {
                "config": self._models.config.model_dump(mode="json", exclude_unset=True),
                "models": self._models.snapshot(),
                "labels": list(self.labels),
                "numbers": dict(self._numbers),
                "keys": list(self._keys),
            }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._models = Models.restore(LearnerConfig(**state["config"]), state["models"])
        self.labels, self._numbers, self._keys = state["labels"], state["numbers"], state["keys"]
        self._lock = RLock()
        self._prepare()

    @property
    def features(self) -> list[Hashable]:
        return list(self._keys)

    def wanted(self, keys: Iterable[Hashable]) -> list[Hashable]:
        """All the keys, unless the configuration lists the features."""
        return [key for key in keys if self._is_open or str(key) in self._by_name]

    def actions(self) -> list[str] | None:
        return self._models.actions(MODEL)

    def losses(self) -> Floats:
        return self._models.losses(MODEL)

    def posteriors(self) -> dict[Any, dict[str, Any]]:
        with self._lock:
            modelled = self._models.modelled(MODEL)
            return {self.labels[at]: self._models.posterior(MODEL, at) for at in modelled}

    def score_one(self, x: Mapping[Any, Any]) -> Results:
        with self._lock:
            self._load(x)
            return self._models.run(self._question, self._values, self._memo, peek=True)

    def learn_one(self, x: Mapping[Any, Any], y: Hashable) -> None:
        with self._lock:
            if y in self._numbers and (x.keys() <= self._known or not self._is_open):
                self._load(x)
                self._models.run(self._lessons[self._numbers[y]], self._values, self._memo)
            else:
                keys = self.wanted(x)
                self.learn_many(keys, _numbers(x, keys)[None], [y])

    def score_many(self, keys: Sequence[Hashable], rows: Floats) -> Results:
        with self._lock:
            return self._models.score(MODEL, self._arranged(keys, rows))

    def learn_many(self, keys: Sequence[Hashable], rows: Floats, labels: list[Hashable]) -> None:
        """Decides each row and then learns it, as the service does."""
        if len(rows) != len(labels):
            raise ValueError(f"there are {len(rows)} rows and {len(labels)} labels")
        with self._lock:
            before = len(self.labels)
            self._admit(keys, [one for one in dict.fromkeys(labels) if one not in self._numbers])
            values = self._arranged(keys, rows)
            steps = self._question.repeat(len(rows))
            steps["start"] = np.arange(len(rows)) * values.shape[1]
            steps["label"] = numbers = list(map(self._numbers.__getitem__, labels))
            if (
                len(self.labels) > before
            ):  # a row must not see the classes that come with or after it
                steps["classes"] = np.maximum.accumulate([before - 1, *numbers[:-1]]) + 1
            self._models.run(steps, values.ravel(), self._memo)

    def _admit(self, keys: Sequence[Hashable], labels: list[Hashable]) -> None:
        # Sorted, so that the order of a dict's keys changes nothing.
        features = sorted({*map(str, keys)} - self._by_name.keys()) if self._is_open else []
        if not (features or labels):
            return
        names = list(map(_class_name, labels))
        try:
            self._models.admit(MODEL, features, None)
            for label, name in zip(labels, names, strict=True):
                number = self._models.admit(MODEL, (), name)[1]
                if number not in self._numbers.values():
                    self.labels[number : number + 1] = [label]
                self._numbers[label] = number
        except LimitError as error:
            raise ValueError(str(error)) from None
        finally:
            self._keys += self._models.features(MODEL)[len(self._keys) :]
            self._prepare()

    def _prepare(self) -> None:
        """Builds once all that would otherwise cost a single reading more than its arithmetic."""
        width, classes = len(self._keys), len(self.labels)
        self._known = set(self._keys)
        self._by_name = {str(key): column for column, key in enumerate(self._keys)}
        self._is_open = not self._models.config.model.features
        self._values = np.empty(width)
        self._memo = np.empty(2 + classes * self._models.memo_per_class(MODEL), np.float32)
        steps = np.zeros(classes + 1, STEP)
        steps["width"], steps["classes"], steps["decide"] = width, classes, True
        steps["label"] = np.arange(-1, classes)
        # Predictions leave no trace, so the model could not tell how old its last label is.
        steps["stream"] = -1
        self._question, *self._lessons = steps[:, None]

    def _columns(self, keys: Sequence[Hashable]) -> list[int]:
        """Each key's column, or −1. A feature is known by its text, so 0 and "0" are the same."""
        columns = [self._by_name.get(str(key), -1) for key in keys]
        for key, column in zip(keys, columns, strict=True):
            if column >= 0 and key not in self._known:
                self._keys[column] = key
                self._known = set(self._keys)
        return columns

    def _load(self, x: Mapping[Any, Any]) -> None:
        if not x.keys() <= self._known:
            self._columns(list(x))
        try:
            self._values[:] = list(map(x.get, self._keys))
        except (TypeError, ValueError):
            self._values[:] = _numbers(x, self._keys)

    def _arranged(self, keys: Sequence[Hashable], rows: Floats) -> Floats:
        columns = np.array(self._columns(keys), int)
        arranged = np.full((len(rows), len(self._keys)), np.nan)
        arranged[:, columns[columns >= 0]] = rows[:, columns >= 0]
        return arranged


def _numbers(x: Mapping[Any, Any], keys: Sequence[Hashable]) -> Floats:
    values = np.empty(len(keys))
    for at, key in enumerate(keys):
        try:
            values[at] = np.nan if x.get(key) is None else float(x[key])
        except (TypeError, ValueError):
            raise ValueError(f"the feature {key!r} is {x[key]!r}, which is not a number") from None
    return values


def _class_name(label: Any) -> str:
    if label is None or label != label:
        raise ValueError(f"a label cannot be {label}")
    return class_name(label)
