"""Fetched input, given out in timestamp order across its partitions.

On a backlog a sparse partition, such as one of labels, would otherwise run hours ahead of a dense
one. A partition's own order is always kept.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np

from bayestream.service.intake import Records
from bayestream.service.kafka.clients.port import Partition, joined

ROUND_BYTES = 2**22  # the input of one transaction
RECORD_COST = 100  # bytes that a record counts for, besides its value


class _Queue:
    def __init__(self, position: int) -> None:
        self.position = self.end = position
        self.records = Records([], [], [], [])
        self.times = np.empty(0, np.int64)  # never decreasing
        self.latest = -math.inf
        self.mean_size = 0.0

    @property
    def size(self) -> float:
        return len(self.times) * self.mean_size

    def add(self, records: Records, now: int) -> None:
        size = self.size + sum(map(len, filter(None, records.values)))
        size += RECORD_COST * len(records.offsets)
        # One record dated in the future must not hold up those behind it until then.
        times = np.clip(records.timestamps, max(self.latest, -1), max(self.latest, now))
        self.times = np.append(self.times, np.maximum.accumulate(times).astype(np.int64))
        self.records = joined([self.records, records])
        self.latest, self.mean_size = int(self.times[-1]), size / len(self.times)

    def take(self, count: int) -> Records:
        taken = Records._make(column[:count] for column in self.records)
        self.records = Records._make(column[count:] for column in self.records)
        self.times = self.times[count:]
        return taken

    def count_until(self, time: float) -> int:
        return int(np.searchsorted(self.times, time, side="right"))


class Inbox:
    def __init__(self, positions: Mapping[Partition, int]) -> None:
        self._queues = {partition: _Queue(position) for partition, position in positions.items()}

    def add(
        self, fetched: Mapping[Partition, Records], positions: Mapping[Partition, int], now: int
    ) -> None:
        """Ignores partitions that are not its own. `now` is in ms."""
        for partition, queue in self._queues.items():
            queue.position = positions.get(partition, queue.position)
            if partition in fetched:
                queue.add(fetched[partition], now)

    def expect(self, ends: Mapping[Partition, int]) -> None:
        """Until a partition has been fetched to this end, the others do not overtake it."""
        for partition, queue in self._queues.items():
            queue.end = ends[partition]

    def take(self, may_reach: Callable[[int], bool]) -> dict[Partition, Records]:
        """The earliest records, up to a time in ms that `may_reach` allows."""
        queues = {at: queue for at, queue in self._queues.items() if len(queue.times)}
        behind = (queue.latest for queue in self._queues.values() if queue.position < queue.end)
        horizon = min(behind, default=math.inf)
        due = [queue.times[: queue.count_until(horizon)] for queue in queues.values()]
        if not (count := sum(map(len, due))):
            return {}
        times = np.concatenate(due)
        order = np.argsort(times, kind="stable")
        owners = np.repeat(np.arange(len(due)), list(map(len, due)))[order]
        sizes = np.array([queue.mean_size for queue in queues.values()])[owners]
        count = min(count, int(np.searchsorted(sizes.cumsum(), ROUND_BYTES)) + 1)
        if not may_reach(int(times[order[0]])):
            return {}
        while count > 1 and not may_reach(int(times[order[count - 1]])):
            count = max(count // 4, 1)
        counts = np.bincount(owners[:count], minlength=len(due)).tolist()
        return {at: queues[at].take(n) for at, n in zip(queues, counts, strict=True) if n}

    def offsets(self) -> dict[Partition, int]:
        """The first of each partition that has not been given out."""
        return {
            partition: queue.records.offsets[0] if len(queue.times) else queue.position
            for partition, queue in self._queues.items()
        }

    def full(self) -> set[Partition]:
        """The partitions that need no more fetching for now."""
        share = max(2 * ROUND_BYTES / max(len(self._queues), 1), ROUND_BYTES / 4)
        return {partition for partition, queue in self._queues.items() if queue.size > share}

    @property
    def unexpected(self) -> int:
        """How far any partition has been fetched past its expected end."""
        return max((queue.position - queue.end for queue in self._queues.values()), default=0)

    @property
    def is_empty(self) -> bool:
        return not any(len(queue.times) for queue in self._queues.values())
