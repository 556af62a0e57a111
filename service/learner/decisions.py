"""A batch of decisions, as columns and as the messages that are published."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from bayestream.service.learner.arrays import with_columns
from bayestream.service.learner.decision_json import json_lines


@dataclass(frozen=True, slots=True)
class Decisions:
    """One row per decision. Classes and actions are numbered as in the row's vocabulary."""

    streams: list[str]  # the shard's, by number
    stream: NDArray[np.int32]
    model: NDArray[np.int32]
    event: NDArray[np.int32]  # the reading's place in its journal entry
    alarming: NDArray[np.bool_]  # the sustained action is an alarm
    id: NDArray[np.object_]
    vocabulary: NDArray[np.object_]
    time: NDArray[np.int64]
    reason: NDArray[np.int8]
    novel: NDArray[np.bool_]
    action: NDArray[np.int32]  # −1 is none
    sustained: NDArray[np.int32]
    learned: NDArray[np.int64]
    unseen: NDArray[np.uint64]  # one bit per class
    classes: NDArray[np.int32]  # how many of the vocabulary's were known
    probabilities: NDArray[np.float64]
    risks: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.stream)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        columns = zip(*(part._columns() for part in parts), strict=True)
        return cls(parts[0].streams, *map(_concatenate, columns))

    @classmethod
    def none(cls) -> Self:
        empty: list[Any] = [np.zeros(0, np.int64)] * (len(fields(cls)) - 3)
        columns: list[Any] = [*empty, np.zeros((0, 0)), np.zeros((0, 0))]
        return cls([], *columns)

    def take(self, chosen: Any) -> Self:
        return type(self)(self.streams, *(column[chosen] for column in self._columns()))

    def keys(self) -> list[str]:
        """The name of each decision's stream."""
        return list(map(self.streams.__getitem__, self.stream.tolist()))

    def lines(self) -> list[bytes]:
        """Each decision's JSON."""
        return json_lines(self).split(b"\n")[:-1]

    def messages(self) -> list[dict[str, Any]]:
        return list(map(orjson.loads, self.lines()))

    def _columns(self) -> list[NDArray[Any]]:
        return [getattr(self, field.name) for field in fields(self)[1:]]


def _concatenate(columns: Sequence[NDArray[Any]]) -> NDArray[Any]:
    if columns[0].ndim == 2:
        width = max(column.shape[1] for column in columns)
        columns = [with_columns(column, width) for column in columns]
    return np.concatenate(columns)
