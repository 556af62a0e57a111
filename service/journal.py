"""What passes from intake to the learner: entries, and their bytes in the journal topic."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain
from typing import Literal, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from bayestream.service.framing import frame, unframe

MAX_ENTRY_BYTES = 900_000  # under Kafka's limit on a record

T = TypeVar("T")


class Kind(IntEnum):
    READING = 0
    LABEL = 1  # for the reading with its id
    PERIOD = 2  # for the stream's readings from `time` to `until`, both included


NO_LABEL = -1
"""On a reading, it has none. On a label or a period, the earlier label is retracted."""

EVENT = np.dtype(
    [
        ("time", "<i8"),  # µs since the epoch, as are `until` and `clock`
        ("until", "<i8"),
        ("clock", "<i8"),  # the learner's time is the running maximum of these
        ("offset", "<i8"),  # in the source: a Kafka offset, or a file's line
        ("start", "<i8"),  # of a reading's features in `values`
        ("item", "<i4"),  # the place in a pack
        ("stream", "<i4"),  # in `streams`
        ("label", "<i4"),  # in `labels`, or NO_LABEL
        ("layout", "<i4"),  # in `layouts`; a label has the empty layout
        ("kind", "i1"),
        ("stated", "?"),  # the sender gave the time
    ]
)


class Source(NamedTuple):
    """A topic's partition, or a file."""

    name: str
    partition: int | None = None
    topic_id: str = ""


@dataclass(frozen=True, slots=True)
class Events:
    """Readings and labels from one source, in order, as columns."""

    source: Source
    rows: NDArray[np.void]  # of EVENT
    ids: list[str]  # one per row; "" is no id
    values: NDArray[np.float64]  # each reading's features, in its layout's order; NaN is missing
    streams: list[str]
    labels: list[str]
    layouts: list[tuple[str, ...]]  # feature names

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def none(cls) -> Self:
        return cls(Source(""), np.zeros(0, EVENT), [], np.zeros(0), [], [], [])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Several from one source, one after another."""
        streams: dict[str, int] = {}
        labels: dict[str, int] = {}
        layouts: dict[tuple[str, ...], int] = {}
        # As bytes, since NumPy joins records a field at a time.
        rows = np.concatenate([part.rows.view(np.uint8) for part in parts]).view(EVENT)
        rest, start = rows, 0
        for part in parts:
            own, rest = rest[: len(part)], rest[len(part) :]
            own["stream"] = _merge(part.streams, streams)[own["stream"]]
            own["label"] = _merge(part.labels, labels)[own["label"]]
            own["layout"] = _merge(part.layouts, layouts)[own["layout"]]
            own["start"] += start
            start += len(part.values)
        ids = list(chain.from_iterable(part.ids for part in parts))
        values = np.concatenate([part.values for part in parts])
        return cls(parts[0].source, rows, ids, values, [*streams], [*labels], [*layouts])

    def take(self, chosen: NDArray[np.intp]) -> Self:
        """The chosen rows, with only the names and values that they use."""
        rows = self.rows.take(chosen)
        widths = np.fromiter(map(len, self.layouts), np.int64)[rows["layout"]]
        values = self.values[spans(rows["start"], widths)]
        rows["start"] = np.cumsum(widths) - widths
        return type(self)(
            self.source,
            rows,
            list(map(self.ids.__getitem__, chosen.tolist())),
            values,
            _renumber(rows["stream"], self.streams),
            _renumber(rows["label"], self.labels),
            _renumber(rows["layout"], self.layouts),
        )


@dataclass(frozen=True, slots=True)
class Tick:
    """Moves the learner's time on, when something is due and no message comes."""

    clock: int


@dataclass(frozen=True, slots=True)
class Command:
    """An operator's change to one model. A large import comes in several parts."""

    verb: Literal["import", "reset"]
    model: str
    part: int = 0
    parts: int = 1
    payload: bytes = b""


Entry = Events | Tick | Command


def shard_of(model: str, shards: int) -> int:
    return xxh3_64_intdigest(model.encode()) % shards


def spans(starts: NDArray[np.int64], widths: NDArray[np.int64]) -> NDArray[np.int64]:
    """The indices of several slices, one after another.

    >>> spans(np.array([7, 2]), np.array([2, 3])).tolist()
    [7, 8, 2, 3, 4]
    """
    shifts: NDArray[np.int64] = np.repeat(starts - (np.cumsum(widths) - widths), widths)
    return shifts + np.arange(len(shifts))


def encode(entry: Entry) -> Iterator[bytes]:
    """An entry as journal records: several, if its events are too many for one."""
    record = _frame(entry)
    if len(record) <= MAX_ENTRY_BYTES or not isinstance(entry, Events) or len(entry) == 1:
        yield record
        return
    pieces = min(len(entry), len(record) // MAX_ENTRY_BYTES + 1)
    for chosen in np.array_split(np.arange(len(entry)), pieces):
        yield from encode(entry.take(chosen))


def decode(record: bytes) -> Entry:
    (kind, *fields), blobs = unframe(record)
    if kind == "tick":
        return Tick(*fields)
    if kind == "command":
        verb, model, part, parts = fields
        return Command(verb, model, part, parts, blobs["payload"])
    source, ids, streams, labels, layouts = fields
    rows, values = np.frombuffer(blobs["rows"], EVENT), np.frombuffer(blobs["values"], "<f8")
    return Events(Source(*source), rows, ids, values, streams, labels, list(map(tuple, layouts)))


def _frame(entry: Entry) -> bytes:
    match entry:
        case Tick(clock):
            return frame(["tick", clock], {})
        case Command(verb, model, part, parts, payload):
            return frame(["command", verb, model, part, parts], {"payload": payload})
        case Events(source, rows, ids, values, streams, labels, layouts):
            return frame(
                ["events", list(source), ids, streams, labels, layouts],
                {"rows": rows.tobytes(), "values": values.tobytes()},
            )


def _renumber(codes: NDArray[np.int32], names: list[T]) -> list[T]:
    """Rewrites the codes to index the list that is returned. NO_LABEL stays."""
    present = np.zeros(len(names) + 1, bool)  # NO_LABEL is the last
    present[codes] = True
    used = np.flatnonzero(present[:-1])
    renumbered = np.full(len(present), NO_LABEL)
    renumbered[used] = np.arange(len(used))
    codes[:] = renumbered[codes]
    return list(map(names.__getitem__, used.tolist()))


def _merge(names: list[T], known: dict[T, int]) -> NDArray[np.int64]:
    """Each name's number among the known ones, which gain any that are new, and then NO_LABEL."""
    return np.array([*(known.setdefault(name, len(known)) for name in names), NO_LABEL])
