"""Labels that have come before their readings."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import orjson

from bayestream.schemas.rejected import Rejected
from bayestream.service.dead_letters import dead_letter
from bayestream.service.journal import NO_LABEL, Source
from bayestream.service.learner.arrays import Table
from bayestream.service.learner.arrivals import Arrivals
from bayestream.service.learner.recent.rows import Match

_BYTES_PER_LABEL = 512

EXPIRED = "id: no reading with this id came within labels.window, or it was thinned out"
_CROWDED_OUT = "id: no reading with this id came, and labels.memory holds no more labels that wait"


class EarlyLabel(NamedTuple):
    clock: int
    stream: int
    label: int
    message: tuple[str, str, str | None]  # its stream, id and label, as they were sent
    source: Source
    offset: int

    def rejected(self, reason: str) -> Rejected:
        original = orjson.dumps(dict(zip(("stream", "id", "label"), self.message, strict=True)))
        return dead_letter(
            "unmatched_label", reason, self.source, self.offset, original, self.message[0]
        )


class EarlyLabels:
    """Labels by the key of the reading that they wait for, oldest first."""

    def __init__(self) -> None:
        self.by_key: OrderedDict[int, EarlyLabel] = OrderedDict()

    def match(self, arrivals: Table, batch: Arrivals, window: int, cap: int) -> Iterator[Rejected]:
        """Keeps labels that found no reading, and gives new readings the ones that waited."""
        chosen = np.flatnonzero(np.isin(arrivals["match"], (Match.NONE, Match.NEW)))
        fields = ("match", "key", "clock", "stream", "label", "event")
        for at, match, key, clock, stream, label, event in zip(
            chosen.tolist(), *(arrivals[field][chosen].tolist() for field in fields), strict=True
        ):
            earlier = self.by_key.pop(key, None)
            if earlier and clock - earlier.clock > window:
                yield earlier.rejected(EXPIRED)
            elif earlier and match == Match.NEW and label == NO_LABEL:
                arrivals["label"][at] = earlier.label
            if match == Match.NONE:
                self.by_key[key] = EarlyLabel(clock, stream, label, *batch.as_sent(event))
                if len(self.by_key) > cap // _BYTES_PER_LABEL:
                    yield self.by_key.popitem(last=False)[1].rejected(_CROWDED_OUT)

    def oldest(self) -> int | None:
        return next((label.clock for label in self.by_key.values()), None)

    def expire(self, before: float, reason: str = EXPIRED) -> Iterator[Rejected]:
        while (oldest := self.oldest()) is not None and oldest < before:
            yield self.by_key.popitem(last=False)[1].rejected(reason)

    def start_time(self, clock: int) -> None:
        for key, label in list(self.by_key.items()):
            self.by_key[key] = label._replace(clock=clock)

    def forget(self, streams: set[int]) -> None:
        for key in [key for key, label in self.by_key.items() if label.stream in streams]:
            del self.by_key[key]

    def snapshot(self) -> bytes:
        return orjson.dumps(list(self.by_key.items()), default=list)

    def restore(self, data: bytes) -> None:
        for key, (clock, stream, label, message, source, offset) in orjson.loads(data):
            self.by_key[key] = EarlyLabel(
                clock, stream, label, tuple(message), Source(*source), offset
            )
