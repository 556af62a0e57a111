"""Labels for a period, kept for the readings in it that are yet to come."""

import numpy as np
from numpy.typing import NDArray

from bayestream.core.compiled import inner
from bayestream.schemas.rejected import Rejected
from bayestream.service.framing import frame, unframe
from bayestream.service.journal import NO_LABEL
from bayestream.service.learner.arrays import Table, from_bytes

_BYTES_PER_PERIOD = 1024

PERIOD = np.dtype(
    [
        ("stream", "<i8"),
        ("start", "<i8"),
        ("end", "<i8"),
        ("reach", "<i8"),  # the latest end among this and the stream's earlier periods
        ("expires", "<i8"),
        ("readings", "<i8"),  # that it has labelled
        ("label", "<i8"),
    ]
)


class Periods:
    """In order of stream, and then of arrival."""

    def __init__(self) -> None:
        self.table = np.zeros(0, PERIOD)
        self._letters: list[str] = []  # what to report of each, should it never find a reading

    def add(self, period: np.void, readings: int, expires: int, letter: Rejected) -> None:
        stream, start, end = period["stream"], period["time"], period["until"]
        table = self.table
        same = (table["stream"] == stream) & (table["start"] == start) & (table["end"] == end)
        self._remove(same)
        at = int(np.searchsorted(self.table["stream"], stream, side="right"))
        row = np.array((stream, start, end, end, expires, readings, period["label"]), PERIOD)
        self.table = np.insert(self.table, at, row)
        self._letters.insert(at, letter.model_dump_json())
        own = self.table["stream"] == stream
        self.table["reach"][own] = np.maximum.accumulate(self.table["end"][own])

    def expire(self, before: float) -> list[Rejected]:
        return self._remove(self.table["expires"] < before) if len(self.table) else []

    def trim(self, cap: int) -> list[Rejected]:
        """Makes room by letting go of those that would expire first."""
        goes = np.ones(len(self.table), bool)
        goes[np.argsort(-self.table["expires"], kind="stable")[: cap // _BYTES_PER_PERIOD]] = False
        return self._remove(goes)

    def forget(self, streams: list[int]) -> None:
        self._remove(np.isin(self.table["stream"], streams))

    def snapshot(self) -> bytes:
        return frame(self._letters, {"table": self.table.tobytes()})

    def restore(self, data: bytes) -> None:
        self._letters, blobs = unframe(data)
        self.table = from_bytes(blobs["table"], PERIOD)

    def _remove(self, goes: NDArray[np.bool_]) -> list[Rejected]:
        """Returns a dead letter for each that labelled nothing."""
        if not goes.any():
            return []
        unused = np.flatnonzero(goes & (self.table["readings"] == 0))
        letters = [Rejected.model_validate_json(self._letters[at]) for at in unused]
        self._letters = [self._letters[at] for at in np.flatnonzero(~goes)]
        self.table = self.table[~goes]
        return letters


@inner
def label_at(periods: Table, stream: int, time: int, clock: int) -> int:
    """The label of the stream's newest period that holds this time."""
    at = np.searchsorted(periods["stream"], stream, side="right") - 1
    while at >= 0 and periods[at]["stream"] == stream and periods[at]["reach"] >= time:
        period = periods[at]
        if period["start"] <= time <= period["end"] and clock <= period["expires"]:
            period["readings"] += 1
            return int(period["label"])
        at -= 1
    return NO_LABEL
