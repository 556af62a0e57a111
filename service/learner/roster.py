"""Who is who: the numbers that stand for streams, models, features and classes in the kernels."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from bayestream.schemas.config import LearnerConfig
from bayestream.service.errors import LimitError
from bayestream.service.journal import NO_LABEL
from bayestream.service.learner.arrays import with_room
from bayestream.service.learner.models import Models

MAX_CLASSES = 64
ZERO_ONE = -1
FORGOTTEN = -1  # in place of a stream's model

MODEL = np.dtype(
    [
        ("classes", "<i4"),  # admitted so far, counted event by event
        ("memo_per_class", "<i4"),
        ("assumed", "<i4"),  # the class of `[labels] unlabelled`, or NO_LABEL
        ("table", "<i4"),  # in `Roster.losses`, or ZERO_ONE
        ("bounded", "?"),  # some class has a family that keeps a maximum
    ]
)

COLUMN = np.dtype([("column", "<i8"), ("name", "<u8")])
"""Where a feature of a message goes in its model (-1: nowhere), and the hash of its name."""


class Route(NamedTuple):
    """Where events with the same stream, feature names and label go."""

    stream: int
    model: int
    label: int
    width: int  # in the model's columns
    columns: int  # the first of `features` rows in `Roster.columns`
    features: int


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Models with the same names mostly share one of these, so it is compared by identity."""

    classes: tuple[str, ...]
    actions: tuple[str, ...] | None  # None: the actions are the classes


_vocabulary = lru_cache(maxsize=4096)(Vocabulary)


class Roster:
    def __init__(self, config: LearnerConfig, share: float, models: Models) -> None:
        self.config, self.share, self.models = config, share, models
        self.streams: dict[str, int] = {}
        self.stream_names: list[str] = []  # a forgotten stream keeps its place
        self.stream_models = np.zeros(0, np.int32)
        self.model_table = np.zeros(0, MODEL)
        self.vocabularies = np.zeros(0, object)  # by model
        self.most_classes = 1
        self._notes: list[str] = []

        self.losses = np.zeros((0, 0, MAX_CLASSES))  # λ(α|ω) by table, action and class
        self.severities = np.zeros((0, 0))  # by table and action
        self._tables: dict[bytes, int] = {}

        self.columns = np.zeros(0, COLUMN)
        self._columns_used = 0
        self._placements: dict[tuple[tuple[str, ...], tuple[int, ...]], int] = {}
        self._routes: dict[tuple[str, tuple[str, ...], str | None], Route] = {}

        for model in models.names.values():
            self.refresh(model)

    def route(self, stream: str, features: tuple[str, ...], label: str | None) -> Route:
        """Admits any name that is new, or raises LimitError."""
        key = stream, features, label
        if (route := self._routes.get(key)) is None:
            route = self._routes[key] = self._admit(stream, features, label)
        return route

    def tidy(self) -> None:
        """Bounds the routes that are remembered. It invalidates those given out."""
        if len(self._routes) + self._columns_used > 2**16 + 16 * len(self.streams):
            self._forget_routes()

    def enrol(self, stream: str, model: int) -> int:
        number = self.streams[stream] = len(self.stream_names)
        self.stream_names.append(stream)
        self.stream_models = with_room(self.stream_models, number + 1)
        self.stream_models[number] = model
        return number

    def names(self, streams: Iterable[int]) -> list[str]:
        return list(map(self.stream_names.__getitem__, streams))

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, []
        return list(dict.fromkeys(notes))

    def streams_of(self, model: int) -> list[int]:
        return np.flatnonzero(self.stream_models[: len(self.stream_names)] == model).tolist()

    def forget(self, streams: Iterable[int]) -> None:
        """Their numbers are not used again, so their recent readings can no longer be found."""
        for stream in streams:
            del self.streams[self.stream_names[stream]]
            self.stream_models[stream] = FORGOTTEN

    def replaced(self, model: int) -> None:
        """Takes note that a model's features and classes are no longer what they were."""
        self._forget_routes()
        self.refresh(model)

    def refresh(self, model: int) -> None:
        assumed = self.config.labels.unlabelled
        assumed_class = NO_LABEL if assumed is None else self.models.admit(model, (), assumed)[1]
        self.model_table = with_room(self.model_table, model + 1)
        self.model_table[model] = (
            len(self.models.classes(model)),
            self.models.memo_per_class(model),
            assumed_class,
            self._loss_table(model),
            False,
        )
        self._name(model)

    def _admit(self, stream: str, features: tuple[str, ...], label: str | None) -> Route:
        number = self.streams[stream] if stream in self.streams else self._open(stream)
        model = int(self.stream_models[number])
        columns, class_index = self.models.admit(model, features, label)
        if class_index >= len(self.vocabularies[model].classes):
            self._name(model)
            if self.vocabularies[model].actions:
                self._notes.append(
                    f"the loss table lacks the class {label!r}, so unless it is added there, "
                    "it costs each action its worst listed loss"
                )
            if fixed := ", ".join(map(repr, self.models.fixed_priors(model))):
                self._notes.append(
                    f"class_priors names {fixed} and not {label!r}, which keeps its learned share"
                )
        width = max(columns, default=-1) + 1
        if features and not width:
            wanted = ", ".join(map(repr, self.models.features(model)))
            self._notes.append(f"readings have none of the features that the model lists: {wanted}")
        return Route(
            number, model, class_index, width, self._place(features, columns), len(columns)
        )

    def _open(self, stream: str) -> int:
        limit = self.config.limits.streams
        if len(self.streams) >= limit * self.share:
            raise LimitError(f"stream: one more would pass limits.streams = {limit}")
        name = self.config.model_name(stream)
        is_new = name not in self.models.names
        model = self.models.open(name, stream)
        if is_new:
            self.refresh(model)
        return self.enrol(stream, model)

    def _name(self, model: int) -> None:
        actions = self.models.actions(model)
        classes = tuple(self.models.classes(model))
        self.vocabularies = with_room(self.vocabularies, model + 1)
        self.vocabularies[model] = _vocabulary(classes, tuple(actions) if actions else None)
        bounded = any(self.models.bounded(model, label) for label in range(len(classes)))
        self.model_table["bounded"][model] = bounded
        self.most_classes = max(self.most_classes, len(classes))

    def _place(self, features: tuple[str, ...], columns: list[int]) -> int:
        key = features, tuple(columns)
        if key not in self._placements:
            start = self._placements[key] = self._columns_used
            self._columns_used += len(columns)
            self.columns = with_room(self.columns, self._columns_used)
            names = (xxh3_64_intdigest(name.encode()) for name in features)
            self.columns[start : self._columns_used] = list(zip(columns, names, strict=True))
        return self._placements[key]

    def _forget_routes(self) -> None:
        self._routes.clear()
        self._placements.clear()
        self._columns_used = 0

    def _loss_table(self, model: int) -> int:
        if self.models.actions(model) is None:
            return ZERO_ONE
        listed = self.models.losses(model)
        key = repr(listed.shape).encode() + listed.tobytes()
        if key not in self._tables:
            table = self._tables[key] = len(self._tables)
            actions, classes = listed.shape
            extra_actions = max(0, actions - self.losses.shape[1])
            self.losses = np.pad(self.losses, ((0, 1), (0, extra_actions), (0, 0)))
            self.severities = np.pad(self.severities, ((0, 1), (0, extra_actions)))

            # A class that joins later costs each action its worst listed loss.
            worst = listed.max(axis=1, keepdims=True)
            self.losses[table, :actions] = worst
            self.losses[table, :actions, :classes] = listed
            # An action's severity is its cost when all is well: that is, in the class
            # for which the riskiest action is cheapest. If none is riskiest, all are equal.
            if worst.min() < worst.max():
                all_is_well = listed[:, listed[worst.argmax()].argmin()]
                self.severities[table, :actions] = all_is_well - all_is_well.min()
        return self._tables[key]
