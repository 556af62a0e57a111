"""Events in the learner's own numbers, ready for the kernels."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
import orjson
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from bayestream.core.compiled import compiled, inner
from bayestream.schemas.rejected import Fault, Rejected
from bayestream.service.dead_letters import dead_letter
from bayestream.service.errors import LimitError
from bayestream.service.journal import NO_LABEL, Events, Kind, Source
from bayestream.service.learner.arrays import Table
from bayestream.service.learner.decision_json import iso_times
from bayestream.service.learner.roster import Roster, Route

NO_ID = 0
NO_ROW = -1

ARRIVAL = np.dtype(
    [
        ("key", "<u8"),  # the hash of stream and id, or NO_ID
        ("fingerprint", "<u8"),  # the hash of those, the stated time and the features
        ("time", "<i8"),
        ("until", "<i8"),
        ("clock", "<i8"),  # the learner's time
        ("start", "<i8"),  # in the events' values
        ("event", "<i4"),
        ("stream", "<i4"),
        ("label", "<i4"),
        ("classes", "<i4"),  # that the model had before this event
        ("memo", "<i4"),  # the length of a reading's memo
        ("width", "<i4"),
        ("columns", "<i4"),
        ("count", "<i4"),
        ("row", "<i4"),  # of its reading among the recent ones, once located, or NO_ROW
        ("kind", "i1"),
        ("match", "i1"),  # what locating it found
    ]
)

_REFUSED = Route(-1, -1, NO_LABEL, 0, 0, 0)
_HASH_OF_NO_ID = np.uint64(xxh3_64_intdigest(b""))


@dataclass(frozen=True, slots=True)
class Arrivals:
    events: Events
    rows: Table  # of ARRIVAL, for the events that were admitted
    ids: NDArray[np.object_]  # by event

    def reject(self, event: int, kind: Fault, reason: str) -> Rejected:
        return _reject(self.events, event, kind, reason)

    def as_sent(self, event: int) -> tuple[tuple[str, str, str | None], Source, int]:
        """A label's stream, id and class by name, and where it came from."""
        events = self.events
        stream, label, offset = events.rows[["stream", "label", "offset"]].item(event)
        name = None if label == NO_LABEL else events.labels[label]
        return (events.streams[stream], events.ids[event], name), events.source, offset


def admit(
    events: Events, clocks: NDArray[np.int64], roster: Roster
) -> tuple[Arrivals, list[Rejected]]:
    """Numbers the events' names, and sets aside each event that would pass a limit."""
    roster.tidy()
    firsts, route_of = _distinct(events.rows, len(events.layouts), len(events.labels))
    labels = [*events.labels, None]  # NO_LABEL is the last
    routes: list[Route] = []
    refusals: dict[int, str] = {}
    for stream, layout, label in firsts.tolist():
        try:
            route = roster.route(events.streams[stream], events.layouts[layout], labels[label])
        except LimitError as error:
            route, refusals[len(routes)] = _REFUSED, str(error)
        routes.append(route)

    ids = np.fromiter(map(xxh3_64_intdigest, map(str.encode, events.ids)), np.uint64, len(events))
    rows = _number(
        frozen(events.rows),
        frozen(events.values),
        ids,
        clocks,
        np.fromiter(chain.from_iterable(routes), np.int64).reshape(-1, len(Route._fields)),
        route_of,
        roster.columns,
        roster.model_table,
    )
    refused = np.flatnonzero(np.isin(route_of, list(refusals))).tolist() if refusals else []
    letters = [_reject(events, event, "limit", refusals[route_of[event]]) for event in refused]
    return Arrivals(events, rows, np.fromiter(events.ids, object, len(events))), letters


def frozen(array: Table) -> Table:
    """Decoded events are read-only, and numba would compile again for writable ones."""
    view = array.view()
    view.flags.writeable = False
    return view


def _distinct(rows: Table, layouts: int, labels: int) -> tuple[Table, NDArray[np.intp]]:
    """Each stream, layout and label that occur together, in order, and each row's among them."""
    codes = (rows["stream"].astype(np.int64) * layouts + rows["layout"]) * (labels + 1)
    _, firsts, inverse = np.unique(codes + rows["label"], return_index=True, return_inverse=True)
    order = firsts.argsort()
    return rows[firsts[order]][["stream", "layout", "label"]], order.argsort()[inverse]


@compiled
def _number(
    events: Table,
    values: NDArray[np.float64],
    ids: NDArray[np.uint64],
    clocks: NDArray[np.int64],
    routes: NDArray[np.int64],
    route_of: NDArray[np.intp],
    columns: Table,
    models: Table,
) -> Table:
    arrivals = np.zeros(len(events), ARRIVAL)
    admitted = 0
    for index, event in enumerate(events):
        stream, number, label, width, first, count = routes[route_of[index]]
        if stream < 0:
            continue
        arrival, model = arrivals[admitted], models[number]
        admitted += 1
        arrival["event"], arrival["kind"], arrival["clock"] = index, event["kind"], clocks[index]
        arrival["time"], arrival["until"] = event["time"], event["until"]
        arrival["stream"], arrival["label"], arrival["row"] = stream, label, NO_ROW
        arrival["start"], arrival["width"] = event["start"], width
        arrival["columns"], arrival["count"] = first, count
        arrival["classes"] = model["classes"]
        arrival["memo"] = 2 + model["classes"] * model["memo_per_class"]
        model["classes"] = max(model["classes"], label + 1)

        if ids[index] != _HASH_OF_NO_ID:
            arrival["key"] = _mix(ids[index] ^ _mix(np.uint64(stream))) | np.uint64(1)
            # A sum, so that the order of the features does not matter.
            content = np.uint64(event["time"] + 1 if event["stated"] else 0)
            for feature in range(count):
                value = values[event["start"] + feature] + 0.0  # −0 is 0
                if not np.isnan(value):
                    bits = np.float64(value).view(np.uint64)
                    content += _mix(columns[first + feature]["name"] ^ bits)
            arrival["fingerprint"] = _mix(arrival["key"] ^ _mix(content))
    return arrivals[:admitted]


@inner
def _mix(bits: np.uint64) -> np.uint64:
    """SplitMix64's finaliser: each bit that goes in moves half of those that come out."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def _reject(events: Events, index: int, kind: Fault, reason: str) -> Rejected:
    event = events.rows[index]
    stream = events.streams[event["stream"]]
    time, until = iso_times(np.array([event["time"], event["until"]]))
    message: dict[str, object] = {"stream": stream}
    if events.ids[index]:
        message["id"] = events.ids[index]
    if event["kind"] == Kind.PERIOD:
        message |= {"from": time, "to": until}
    elif event["stated"]:
        message["time"] = time
    if event["kind"] == Kind.READING:
        names = events.layouts[event["layout"]]
        values = events.values[event["start"] : event["start"] + len(names)].tolist()
        message["features"] = dict(zip(names, values, strict=True))
    message["label"] = None if event["label"] == NO_LABEL else events.labels[event["label"]]
    original = orjson.dumps(message)
    return dead_letter(kind, reason, events.source, int(event["offset"]), original, stream)
