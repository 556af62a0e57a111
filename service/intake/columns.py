"""Readings and labels as columns, whether they came as messages or as a table."""

from bisect import bisect_right
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import orjson
from numpy.typing import NDArray

from bayestream.schemas.config import Config
from bayestream.schemas.names import MAX_NAME_LENGTH
from bayestream.schemas.observation import DEFAULT_STREAM
from bayestream.service.intake.fields import is_blank
from bayestream.service.intake.refusal import (
    Refusal,
    Refusals,
    not_a_number,
    quoted,
    too_long,
    too_many_features,
)
from bayestream.service.intake.spelling import Spelling
from bayestream.service.intake.times import UNSTATED, read_times
from bayestream.service.journal import EVENT, MAX_ENTRY_BYTES, NO_LABEL, Events, Source

MAX_LAYOUT_BYTES = MAX_ENTRY_BYTES - 50_000  # leaves room for the rest of one event

T = TypeVar("T", bound=Hashable)


class Columns:
    """Builds `Events` a column at a time, and notes the rows that cannot be used."""

    def __init__(
        self, config: Config, spelling: Spelling, offsets: Sequence[int] | NDArray[np.int64]
    ) -> None:
        self._config, self._spell = config, spelling
        self.most_features = config.limits.features
        self.rows = np.zeros(len(offsets), EVENT)
        self.rows["offset"] = offsets
        self.rows["label"] = NO_LABEL
        self.refusals: Refusals = {}
        self.ids = [""] * len(offsets)
        self._streams = [DEFAULT_STREAM]
        self._labels: list[str] = []
        self._layouts: list[tuple[str, ...]] = [()]
        self._values: NDArray[np.float64] = np.empty(0)

    def stream_of(self, row: int) -> str:
        return self._streams[int(self.rows["stream"][row])][:MAX_NAME_LENGTH]

    def set_streams(self, column: Sequence[str | None]) -> None:
        codes, names = encode(column)
        if not all(names):
            merged, names = encode([name or DEFAULT_STREAM for name in names])
            codes = merged[codes]
        self.rows["stream"], self._streams = codes, list(filter(None, names))

    def set_labels(self, column: Sequence[Any]) -> None:
        codes, spellings = encode(column)
        known: dict[str, int] = {}
        renumbered = [
            NO_LABEL if is_blank(label) else known.setdefault(self._spell(label), len(known))
            for label in spellings
        ]
        self.rows["label"], self._labels = np.array(renumbered)[codes], list(known)

    def read_times(self, field: str, column: Sequence[Any]) -> NDArray[np.int64]:
        return read_times(field, column, self._config.input, self.refusals)

    def set_times(self, stated: NDArray[np.int64], otherwise: NDArray[np.int64] | int) -> None:
        self.rows["stated"] = given = stated != UNSTATED
        self.rows["time"] = np.where(given, stated, otherwise)

    def set_features(
        self, codes: NDArray[np.intp], layouts: list[tuple[str, ...]], values: NDArray[np.float64]
    ) -> None:
        """`values` holds each row's features in turn, and `codes` each row's layout."""
        widths = np.array(list(map(len, layouts)))[codes]
        self.rows["layout"] = codes
        self.rows["start"] = widths.cumsum() - widths
        self._layouts, self._values = layouts, values
        self._check_layouts(codes)
        self._check_values()
        if self._config.input.missing:
            values[np.isin(values, self._config.input.missing)] = np.nan

    def locate(self, places: list[int]) -> Iterator[tuple[int, str]]:
        """The row and the feature of each of these values."""
        starts, layouts = self.rows["start"].tolist(), self.rows["layout"].tolist()
        for place in places:
            row = bisect_right(starts, place) - 1
            yield row, self._layouts[layouts[row]][place - starts[row]]

    def events(self, source: Source) -> Events:
        """The rows that were not refused."""
        events = Events(
            source, self.rows, self.ids, self._values, self._streams, self._labels, self._layouts
        )
        if not self.refusals:
            return events
        return events.take(np.delete(np.arange(len(events)), list(self.refusals)))

    def _check_layouts(self, codes: NDArray[np.intp]) -> None:
        faults = [layout_fault(layout, self.most_features) for layout in self._layouts]
        if any(faults):
            for row, code in enumerate(codes.tolist()):
                if fault := faults[code]:
                    self.refusals.setdefault(row, fault)

    def _check_values(self) -> None:
        infinite = np.isinf(self._values)
        if infinite.any():
            places = np.flatnonzero(infinite).tolist()
            for place, (row, name) in zip(places, self.locate(places), strict=True):
                self.refusals.setdefault(row, not_a_number(name, float(self._values[place])))


def encode(column: Sequence[T]) -> tuple[NDArray[np.intp], list[T]]:
    """Each value's index among the distinct values, and those in order of appearance.

    >>> encode("abba")
    (array([0, 1, 1, 0]), ['a', 'b'])
    """
    if column[0] == column[-1] and column.count(column[0]) == len(column):
        return np.zeros(len(column), np.intp), [column[0]]
    distinct = list(dict.fromkeys(column))
    if len(distinct) == len(column):
        return np.arange(len(column)), distinct
    index = dict(zip(distinct, range(len(distinct)), strict=True))
    return np.fromiter(map(index.__getitem__, column), np.intp, len(column)), distinct


def layout_fault(names: tuple[str, ...], most: int) -> Refusal | None:
    if len(names) > most:
        return too_many_features(len(names), most)
    if "" in names:
        return Refusal("features: a feature has no name")
    if len("".join(names)) <= MAX_NAME_LENGTH:
        return None
    if len(longest := max(names, key=len)) > MAX_NAME_LENGTH:
        return too_long(f"the name of feature {quoted(longest)}")
    if len(orjson.dumps(names)) > MAX_LAYOUT_BYTES:
        return Refusal(f"features: the names pass the limit of {MAX_LAYOUT_BYTES} bytes", "limit")
    return None
