"""The table of recent readings."""

from collections.abc import Mapping
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from bayestream.schemas.config.labels import LabelsConfig
from bayestream.service.journal import NO_LABEL, spans
from bayestream.service.learner.arrays import Table, from_bytes, with_pages
from bayestream.service.learner.arrivals import NO_ID, NO_ROW, Arrivals, frozen
from bayestream.service.learner.recent import locating, thinning
from bayestream.service.learner.recent.rows import (
    LABELLING,
    NOVEL,
    PROBABILITIES,
    READING,
    ROW_BYTES,
    USED,
)

Rows = NDArray[np.intp]

MICROSECOND = timedelta(microseconds=1)


class Recent:
    """Readings in order of arrival. The arrays have room beyond what `used` counts."""

    def __init__(self, config: LabelsConfig, share: float) -> None:
        self.configure(config, share)
        self.used = np.zeros(1, USED)
        self.rows = np.zeros(0, READING)
        self.labellings = np.zeros(0, LABELLING)
        self.values = np.zeros(0, np.float64)
        self.memos = np.zeros(0, np.float32)
        self._index(0)

    def __len__(self) -> int:
        return int(self.used["rows"][0])

    def configure(self, config: LabelsConfig, share: float) -> None:
        self.window = config.window // MICROSECOND
        self.after = config.after // MICROSECOND
        self.cap = int(config.memory * share)

    def locate(self, arrivals: Table, batch: Arrivals, columns: Table, tallies: Table) -> int:
        self._make_room(arrivals)
        return locating.locate(
            arrivals,
            frozen(batch.events.values),
            columns,
            tallies,
            self.window,
            self.cap,
            self.used,
            self.rows,
            self.labellings,
            self.values,
            self._by_key,
            self._by_fingerprint,
        )

    def in_period(self, stream: int, start: int, end: int, clock: int) -> Rows:
        rows = self.rows[: len(self)]
        own = np.flatnonzero(rows["stream"] == stream)
        times, ages = rows["time"][own], clock - rows["clock"][own]
        return own.compress((start <= times) & (times <= end) & (ages <= self.window))

    def of_streams(self, streams: list[int]) -> Rows:
        return np.flatnonzero(np.isin(self.rows["stream"][: len(self)], streams))

    def features(self, chosen: Rows, width: int) -> NDArray[np.float64]:
        """A matrix of the chosen readings, in which NaN is missing."""
        widths = self.rows["width"][chosen].astype(np.int64)
        matrix = np.full((len(chosen), width), np.nan)
        present = np.arange(width) < widths[:, None]
        matrix[present] = self.values[spans(self.rows["start"][chosen], widths)]
        return matrix

    def with_serials(self, serials: NDArray[np.int64]) -> Rows:
        """The rows of those of these readings that are still here."""
        known = self.rows["serial"][: len(self)]
        rows = np.minimum(np.searchsorted(known, serials), len(known) - 1)
        return np.compress(known[rows] == serials, rows)

    def stand_for(self, chosen: Rows) -> int:
        """About how many readings these of one stream were, before any were thinned out."""
        own = np.flatnonzero(self.rows["stream"][: len(self)] == self.rows["stream"][chosen[0]])
        gaps = np.diff(self.rows["ordinal"][own], append=self.rows["ordinal"][own[-1]] + 1)
        return int(gaps[np.searchsorted(own, chosen)].sum())

    def surplus(self, clock: int) -> Rows:
        """The rows that have left the window and, if the rest pass the cap, some of those."""
        rows, labellings = self.rows[: len(self)], self.labellings[: len(self)]
        first = int(np.searchsorted(rows["clock"], clock - self.window))
        sizes = ROW_BYTES + 8 * rows["width"].astype(np.int64) + 4 * self._memo_lengths()
        goes = np.arange(len(rows)) < first
        if sizes[first:].sum() > self.cap * (thinning.WHOLE_SHARE + thinning.THINNED_SHARE):
            novel = self.memos[rows["memo"] + NOVEL] != 0
            labelled = (labellings["label"] != NO_LABEL) & ~labellings["assumed"]
            stays = thinning.survivors(
                rows[first:], sizes[first:], novel[first:], labelled[first:], self.cap
            )
            goes[:] = True
            goes[first + stays] = False
        return np.flatnonzero(goes)

    def drop(self, gone: Rows) -> None:
        stays = np.ones(len(self), bool)
        stays[gone] = False
        kept = np.flatnonzero(stays)
        # A label is for the newest reading with its id, and must not fall to an older one.
        newest = np.zeros(len(self) + 1, bool)
        newest[self._by_key] = True  # NO_ROW marks the spare last place
        self.rows["key"][kept[~newest[kept]]] = NO_ID
        self.used["matured"] = np.searchsorted(kept, self.used["matured"])
        thinning.close_up(kept, self.used, self.rows, self.labellings, self.values, self.memos)
        self._index(len(self._by_key) // 2)

    def resize_memos(self, per_class: NDArray[np.int32]) -> None:
        """Gives each row's memo this length per class. One that changes keeps only its decision."""
        rows, old = self.rows[: len(self)], self._memo_lengths()
        classes = rows["classes"].astype(np.int64)
        new = PROBABILITIES + classes * per_class[: len(rows)]
        kept, starts = np.where(new == old, old, PROBABILITIES + classes), np.cumsum(new) - new
        memos = np.zeros(new.sum(), np.float32)
        memos[spans(starts, kept)] = self.memos[spans(rows["memo"], kept)]
        self.memos, rows["memo"], self.used["memos"] = memos, starts, len(memos)

    def snapshot(self) -> dict[str, bytes]:
        """All but the labellings only grow between thinnings, so their chunks do not change."""
        used = self.used[0]
        return {
            "recent/used": self.used.tobytes(),
            "recent/rows": self.rows[: used["rows"]].tobytes(),
            "recent/labellings": self.labellings[: used["rows"]].tobytes(),
            "recent/values": self.values[: used["values"]].tobytes(),
            "recent/memos": self.memos[: used["memos"]].tobytes(),
        }

    def restore(self, parts: Mapping[str, bytes]) -> None:
        self.used = from_bytes(parts["recent/used"], USED)
        self.rows = from_bytes(parts["recent/rows"], READING)
        self.labellings = from_bytes(parts["recent/labellings"], LABELLING)
        self.values = from_bytes(parts["recent/values"], np.float64)
        self.memos = from_bytes(parts["recent/memos"], np.float32)
        self._index(len(self))

    def _make_room(self, arrivals: Table) -> None:
        rows, values, memos, *_ = self.used.item()
        rows += len(arrivals)
        self.rows = with_pages(self.rows, rows)
        self.labellings = with_pages(self.labellings, rows)
        self.values = with_pages(self.values, values + int(arrivals["width"].sum()))
        self.memos = with_pages(self.memos, memos + int(arrivals["memo"].sum()))
        if 2 * rows > len(self._by_key):
            self._index(rows)

    def _index(self, rows: int) -> None:
        """Builds indexes that this many rows would at most half fill."""
        slots = 1 << (2 * rows - 1).bit_length()
        self._by_key = np.full(slots, NO_ROW, np.int32)
        self._by_fingerprint = self._by_key.copy()
        locating.index(self.rows[: len(self)], self._by_key, self._by_fingerprint)

    def _memo_lengths(self) -> NDArray[np.int64]:
        return np.diff(self.rows["memo"][: len(self)], append=self.used["memos"])
