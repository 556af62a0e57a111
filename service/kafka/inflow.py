"""A worker's first half: from its input partitions into the journal, no faster than is learned."""

import logging
import time
from collections.abc import Mapping
from typing import NamedTuple

from bayestream.service import journal
from bayestream.service.intake import Intake, Records
from bayestream.service.journal import Events, Kind, Source
from bayestream.service.kafka import shard
from bayestream.service.kafka.clients.port import Commit, Consumer, Partition
from bayestream.service.kafka.cluster import Cluster
from bayestream.service.kafka.inbox import Inbox
from bayestream.service.kafka.outbox import Outbox
from bayestream.service.kafka.topics import Topics
from bayestream.service.monitor import Monitor

MAX_JOURNAL_LAG = 2**24  # bytes, in any one shard
MAX_LEAD = 50_000  # records, over another worker's input partition

log = logging.getLogger(__name__)


class Survey(NamedTuple):
    """How far the whole group has come."""

    ends: dict[Partition, int]
    committed: dict[Partition, int]

    def lag(self, partition: Partition) -> int:
        return max(self.ends[partition] - self.committed.get(partition, 0), 0)


class Inflow:
    def __init__(
        self, intake: Intake, cluster: Cluster, topics: Topics, consumer: Consumer, monitor: Monitor
    ) -> None:
        self._intake, self._cluster, self._consumer = intake, cluster, consumer
        self._monitor, self._journal = monitor, topics.store.journal
        self._sources = {
            partition: Source(*partition, topic.id)
            for topic in topics.inputs
            for partition in topic.partitions()
        }
        self._inbox = Inbox({})
        self._staged: dict[Partition, int] = {}
        self._paused: set[Partition] = set()
        self._lagging: list[Partition] = []  # of other workers
        self._survey = Survey({}, {})
        self._entry_cost = [float(shard.ENTRY_COST)] * self._journal.width
        self._room = 0.0  # bytes that may be written before the next survey

    def assign(
        self, partitions: frozenset[Partition], commits: Mapping[Partition, Commit], outbox: Outbox
    ) -> dict[Partition, int]:
        """Takes the input partitions among these, and returns the offsets to read them from."""
        own = [partition for partition in partitions if partition in self._sources]
        starts, ends = self._cluster.starts(own), self._cluster.ends(own)
        self._staged = {at: commits[at].offset for at in own if at in commits}
        offsets = {at: self._resume_at(at, starts[at], ends[at]) for at in own}
        self._inbox, self._paused, self._room = Inbox(offsets), set(), 0
        self._stage_offsets(outbox)
        return offsets

    def run(self, fetched: Mapping[Partition, Records], outbox: Outbox) -> bool:
        """Returns whether it took any records."""
        now = time.time_ns() // 1000
        self._inbox.add(fetched, self._consumer.positions(), now // 1000)
        if self._inbox.unexpected > MAX_LEAD / 10:
            self._room = 0  # a backlog has come since the last survey, perhaps to others too
        taken = self._inbox.take(self._may_reach) if self._room > 0 else {}
        batches = []
        for partition, records in taken.items():
            events, letters = self._intake.take(self._sources[partition], records, now)
            outbox.reject(letters)
            self._monitor.rejected(letters)
            batches.append(events)
        for events in sorted(batches, key=_only_labels):
            self._write(events, outbox)
        if taken:
            self._stage_offsets(outbox)
        self._throttle()
        return bool(taken)

    def survey(self, outbox: Outbox) -> Survey:
        partitions = [*self._sources, *self._journal.partitions()]
        ends = self._cluster.stable_ends(partitions)
        self._survey = survey = Survey(ends, self._cluster.committed())
        self._inbox.expect(ends)
        others = self._sources.keys() - self._staged.keys()
        self._lagging = [partition for partition in others if survey.lag(partition) > MAX_LEAD]
        lags = (survey.lag(at) * self._entry_cost[at.number] for at in self._journal.partitions())
        self._room = (MAX_JOURNAL_LAG - max(lags)) / 2
        self._stage_offsets(outbox)  # past any transaction markers
        return survey

    @property
    def is_held(self) -> bool:
        """It has records, and can take none until the next survey allows it."""
        return self._room <= 0 and not self._inbox.is_empty

    @property
    def is_idle(self) -> bool:
        return self._inbox.is_empty

    def _resume_at(self, partition: Partition, start: int, end: int) -> int:
        offset = self._staged.get(partition, start)
        if offset < start:
            log.error(
                "%s: offsets %d to %d were deleted before they were read; going on from %d",
                *(partition, offset, start - 1, start),
            )
            self._monitor.gap(self._sources[partition], start - offset)
        elif offset > end:
            log.error("%s ends at %d, before the group's offset %d", partition, end, offset)
        return min(max(offset, start), end)

    def _write(self, events: Events, outbox: Outbox) -> None:
        for number, part in self._intake.by_shard(events, self._journal.width):
            for entry in journal.encode(part):
                outbox.put(Partition(self._journal.name, number), None, entry)
                self._entry_cost[number] += (shard.cost(entry) - self._entry_cost[number]) / 4
                self._room -= len(entry)

    def _stage_offsets(self, outbox: Outbox) -> None:
        for partition, offset in self._inbox.offsets().items():
            if self._staged.get(partition) != offset:
                self._staged[partition] = outbox.advance(partition, offset).offset

    def _may_reach(self, moment: int) -> bool:
        """Whether other workers have taken nearly all of their input from before then."""
        if not self._lagging:
            return True
        reached = self._cluster.offsets_at(self._lagging, moment)
        committed = self._cluster.committed()
        return all(
            (offset if offset >= 0 else self._survey.ends[at]) - committed.get(at, 0) <= MAX_LEAD
            for at, offset in reached.items()
        )

    def _throttle(self) -> None:
        full = self._inbox.full()
        for partition in full - self._paused:
            self._consumer.pause(partition)
        for partition in self._paused - full:
            self._consumer.resume(partition)
        self._paused = full


def _only_labels(events: Events) -> bool:
    """They go last, after any readings of the same round that they may be for."""
    return not (events.rows["kind"] == Kind.READING).any()
