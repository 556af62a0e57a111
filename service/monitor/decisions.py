"""Each stream's latest decisions, left in their batches until a summary needs them."""

from collections import OrderedDict
from typing import get_args

import numpy as np

from bayestream.schemas.decision import Reason
from bayestream.service.learner.decisions import Decisions
from bayestream.service.monitor.outbox import Lane
from bayestream.service.monitor.records import Record, record

SHOWN = 8
_KEPT_READINGS = 200_000
_KEPT_BATCHES = 2_000
_REASONS = get_args(Reason)


class RecentDecisions:
    def __init__(self) -> None:
        self.lane = Lane(self._summarise, weight=1)
        self._counts = np.zeros(len(_REASONS), np.int64)
        self._batches: OrderedDict[int, Decisions] = OrderedDict()
        # For each stream, newest first: a batch's serial, and the stream's number in that batch.
        self._places: dict[str, tuple[tuple[int, int], ...]] = {}
        self._serial = 0
        self._kept = 0

    def add(self, batch: Decisions) -> None:
        self._counts += np.bincount(batch.reason, minlength=len(_REASONS))
        self._serial += 1
        numbers = list(set(batch.stream.tolist()))
        streams = list(map(batch.streams.__getitem__, numbers))
        for stream, number in zip(streams, numbers, strict=True):
            self._places[stream] = (
                (self._serial, number),
                *self._places.get(stream, ())[: SHOWN - 1],
            )
        self.lane.mark(streams)

        while self._batches and (self._kept > _KEPT_READINGS or len(self._batches) > _KEPT_BATCHES):
            self._kept -= len(self._batches.popitem(last=False)[1])
        self._batches[self._serial] = batch
        self._kept += len(batch)

    def forget(self, streams: list[str]) -> None:
        self.lane.drop(streams)
        for stream in streams:
            self._places.pop(stream, None)

    def by_reason(self) -> dict[str, int]:
        return dict(zip(_REASONS, self._counts.tolist(), strict=True))

    def _summarise(self, stream: str) -> Record | None:
        if stream not in self._places:
            return record("decisions", stream, None)
        parts: list[Decisions] = []
        for serial, number in self._places[stream]:
            room = SHOWN - sum(map(len, parts))
            if not room or (batch := self._batches.get(serial)) is None:
                break
            parts.insert(0, batch.take(np.flatnonzero(batch.stream == number)[-room:]))
        if not parts:
            return None
        latest = Decisions.join(parts).messages()
        return record("decisions", stream, {"stream": stream, "decisions": latest})
