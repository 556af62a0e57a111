"""A file's readings, each with the last label that the file gives it."""

from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress, filterfalse

import numpy as np
from numpy.typing import NDArray

from bayestream.service.errors import UserError
from bayestream.service.journal import NO_LABEL, Events, Kind

MAX_CLASSES = 256  # over all streams
LOOK_AHEAD_BYTES = 2**24  # of readings that wait for a label further on in the file
MAX_WAITING = 100_000  # labels that came before their readings

Key = tuple[int, str]  # a stream and an id


class Names:
    """Numbers names in the order that they come."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._numbers: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self.names)

    def numbers(self, names: Sequence[str]) -> list[int]:
        for name in filterfalse(self._numbers.__contains__, names):
            self._numbers[name] = len(self.names)
            self.names.append(name)
        return list(map(self._numbers.__getitem__, names))


class Truth:
    """Moves labels that are messages of their own onto their readings.

    Streams and classes come out numbered alike in every batch.
    """

    def __init__(self) -> None:
        self.streams, self.classes = Names(), Names()
        self.count = 0  # the readings met so far, of which some may still be held
        self._held: deque[Events] = deque()
        self._held_bytes = 0
        self._places: dict[Key, tuple[NDArray[np.int32], int]] | None = None
        self._early: OrderedDict[Key, int] = OrderedDict()
        self._periods: list[tuple[int, int, int, int]] = []
        self._given_up = 0

    @property
    def unmatched(self) -> int:
        """Labels whose reading was not found."""
        return self._given_up + len(self._early)

    def readings(self, batches: Iterable[Events]) -> Iterator[Events]:
        for events in batches:
            self._hold(self._renumbered(events))
            while self._held_bytes - _size(self._held[0]) > LOOK_AHEAD_BYTES:
                yield self._release()
        while self._held:
            yield self._release()

    def _renumbered(self, events: Events) -> Events:
        rows = events.rows.copy()
        rows["stream"] = np.array(self.streams.numbers(events.streams), int)[rows["stream"]]
        rows["label"] = np.array([*self.classes.numbers(events.labels), NO_LABEL])[rows["label"]]
        if len(self.classes) > MAX_CLASSES:
            raise UserError(
                f"{events.source.name}: more than {MAX_CLASSES} different labels; "
                "is --label the column of the class?"
            )
        return replace(events, rows=rows, streams=self.streams.names, labels=self.classes.names)

    def _hold(self, events: Events) -> None:
        kinds = events.rows["kind"]
        self._periods += events.rows[kinds == Kind.PERIOD][
            ["stream", "time", "until", "label"]
        ].tolist()
        if self._places is None and (kinds == Kind.LABEL).any():
            self._places = {}  # only now, since most files have no need of it
            for earlier in self._held:
                self._match(earlier, self._places)
        if self._places is not None:
            self._match(events, self._places)
        self.count += int(np.count_nonzero(kinds == Kind.READING))
        self._held.append(events)
        self._held_bytes += _size(events)

    def _match(self, events: Events, places: dict[Key, tuple[NDArray[np.int32], int]]) -> None:
        labels = events.rows["label"]
        for row, (kind, key) in enumerate(
            zip(events.rows["kind"].tolist(), _keys(events), strict=True)
        ):
            if kind == Kind.READING and key[1]:
                places[key] = labels, row
                labels[row] = self._early.pop(key, labels[row])
            elif kind == Kind.LABEL and key in places:
                column, place = places[key]
                column[place] = labels[row]
            elif kind == Kind.LABEL:
                self._early[key] = int(labels[row])
        while len(self._early) > MAX_WAITING:
            self._early.popitem(last=False)
            self._given_up += 1

    def _release(self) -> Events:
        events = self._held.popleft()
        self._held_bytes -= _size(events)
        if self._places:
            for key in _keys(events):
                if key in self._places and self._places[key][0].base is events.rows:
                    del self._places[key]
        if not (are_readings := events.rows["kind"] == Kind.READING).all():
            ids = list(compress(events.ids, are_readings))
            events = replace(events, rows=events.rows[are_readings], ids=ids)
        if self._periods and len(events):
            self._label_periods(events.rows)
        return events

    def _label_periods(self, rows: NDArray[np.void]) -> None:
        streams, times, bare = rows["stream"], rows["time"], rows["label"] == NO_LABEL
        first, last = int(times.min()), int(times.max())
        for stream, start, end, label in self._periods:
            if start <= last and first <= end:
                rows["label"][bare & (streams == stream) & (start <= times) & (times <= end)] = (
                    label
                )


def _keys(events: Events) -> Iterator[Key]:
    return zip(events.rows["stream"].tolist(), events.ids, strict=True)


def _size(events: Events) -> int:
    return events.rows.nbytes + events.values.nbytes
