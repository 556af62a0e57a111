"""Recent dead letters, in a fixed number of slots so that a flood of them takes no more room."""

from collections.abc import Sequence
from datetime import UTC, datetime

from xxhash import xxh3_64_intdigest

from bayestream.schemas.monitor import RecentRejection
from bayestream.schemas.rejected import Rejected
from bayestream.service.monitor.outbox import Lane
from bayestream.service.monitor.records import Record, record

SLOTS = 1024
SLOTS_PER_STREAM = 8  # so one noisy stream leaves the others' letters in place


class RecentRejections:
    def __init__(self) -> None:
        self.lane = Lane(self._summarise, weight=1)
        self._waiting: dict[str, tuple[datetime, Rejected]] = {}
        self._serial = 0

    def add(self, letters: Sequence[Rejected]) -> None:
        for letter in letters:
            self._serial += 1
            first = xxh3_64_intdigest((letter.stream or "").encode())
            slot = str((first + self._serial % SLOTS_PER_STREAM) % SLOTS)
            self._waiting[slot] = datetime.now(UTC), letter
            self.lane.mark([slot])

    def _summarise(self, slot: str) -> Record:
        time, letter = self._waiting.pop(slot)
        summary = RecentRejection(
            time=time,
            kind=letter.kind,
            reason=letter.reason,
            stream=letter.stream,
            origin=letter.origin,
        )
        return record("rejected", slot, summary)
