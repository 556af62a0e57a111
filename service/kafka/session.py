"""A worker's loop over one set of clients: poll, take in, learn, commit."""

import logging
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from bayestream.schemas.config import Config
from bayestream.service import journal
from bayestream.service.errors import StateError
from bayestream.service.intake import Intake
from bayestream.service.kafka.archive import Archive
from bayestream.service.kafka.clients import library
from bayestream.service.kafka.clients.port import (
    MAX_POLL_SECONDS,
    BrokerError,
    Commit,
    Membership,
    Partition,
)
from bayestream.service.kafka.cluster import Cluster
from bayestream.service.kafka.inflow import Inflow
from bayestream.service.kafka.outbox import Outbox
from bayestream.service.kafka.reader import Reader
from bayestream.service.kafka.shard import Shard
from bayestream.service.kafka.topics import Topics
from bayestream.service.monitor import Monitor

IDLE_SECONDS = 0.25  # between loops when nothing comes
HELD_SECONDS = 0.02  # between loops while fetched input must wait
JOINING_SECONDS = 0.1
SURVEY_SECONDS = 1.0

log = logging.getLogger(__name__)


@dataclass
class Worker:
    """What outlives a failure."""

    config: Config
    name: str
    monitor: Monitor
    intake: Intake
    shards: dict[int, Shard] = field(default_factory=dict)
    failed_commits: int = 0
    """In a row."""
    stopping: bool = False


class _Overtaken(Exception):
    """The group has changed again, or we must stop, before an assignment was taken up."""


class Session:
    def __init__(self, worker: Worker, cluster: Cluster, topics: Topics, stack: ExitStack) -> None:
        self._worker, self._cluster, self._topics = worker, cluster, topics
        self._monitor, self._shards = worker.monitor, worker.shards
        config, clients = cluster.config, library(cluster.config)
        name = f"{config.application}-{worker.name}"
        # An entry whose output cannot be sent in time would otherwise be retried for ever.
        patience = 2 ** min(max(worker.failed_commits - 1, 0), 3)
        timeout = config.transaction_timeout.total_seconds() * patience

        self._outbox = stack.enter_context(closing(Outbox(cluster, topics, name, timeout)))
        self._reporter = stack.enter_context(closing(clients.Producer(config, name)))
        self._reader = stack.enter_context(closing(Reader(cluster, self._keep_up)))
        subscribed = [topic.name for topic in (*topics.inputs, topics.store.journal)]
        consumer = clients.Consumer(config, name, IDLE_SECONDS, subscribed)
        self._consumer = stack.enter_context(closing(consumer))
        self._archive = Archive(worker.config, topics.store, self._reader)
        self._inflow = Inflow(worker.intake, cluster, topics, consumer, worker.monitor)
        self._member: Membership | None = None
        self._surveyed = 0.0

    def run(self) -> None:
        """Returns when the worker has been told to stop and has saved its shards."""
        while not self._worker.stopping:
            try:
                self._join()
                self._take_up()
                self._work()
            except _Overtaken:
                self._member = None
        if self._member:
            self._checkpoint(shard for shard in self._shards.values() if shard.has_changes)
        self._report(self._monitor.farewell())
        self._reporter.flush()

    def _join(self) -> None:
        deadline = time.monotonic() + 2 * MAX_POLL_SECONDS
        while not self._consumer.membership:
            self._monitor.beat("joining")
            if self._worker.stopping:
                raise _Overtaken
            if time.monotonic() > deadline:
                raise BrokerError(f"the group {self._cluster.config.application} did not answer")
            self._topics.check_unchanged(self._cluster)
            self._consumer.poll(JOINING_SECONDS)
        self._member = self._consumer.membership

    def _take_up(self) -> None:
        """Nothing is read, and so nothing decided, until every shard has been restored."""
        assert self._member
        partitions = self._member.partitions
        while (commits := self._consumer.committed(partitions)) is None:
            self._keep_up()
            self._topics.check_unchanged(self._cluster)
        journal_name = self._topics.store.journal.name
        owned = sorted(at.number for at in partitions if at.topic == journal_name)
        self._drop_stale(owned, commits)
        self._restore([number for number in owned if number not in self._shards], commits)
        for shard in self._shards.values():
            self._reconfigure(shard)
        self._reader.close()
        self._checkpoint(shard for shard in self._shards.values() if shard.needs_checkpoint)

        offsets = self._inflow.assign(partitions, commits, self._outbox)
        for shard in self._shards.values():
            offsets[shard.partition] = shard.offset
            if not shard.last_commit or shard.last_commit.offset != shard.offset:
                shard.move_to(shard.offset, self._outbox)  # the group's was lost or rewound
        self._commit()
        self._consumer.read_from(offsets)
        self._surveyed = 0.0
        inputs = len(partitions) - len(owned)
        log.info(
            "running: %d of %d shards, %d input partitions",
            len(owned),
            self._topics.store.journal.width,
            inputs,
        )

    def _drop_stale(self, owned: list[int], commits: Mapping[Partition, Commit]) -> None:
        """Keeps a shard only if the last transaction to touch it is the last that we know of."""
        for number, shard in list(self._shards.items()):
            known = shard.last_commit
            if not (
                number in owned and known and known.stamp and known == commits.get(shard.partition)
            ):
                del self._shards[number]
                self._monitor.disown(number)

    def _restore(self, numbers: list[int], commits: Mapping[Partition, Commit]) -> None:
        started = time.monotonic()
        for number in numbers:
            saved = self._archive.load(number)
            shard = Shard(number, saved, self._worker.config, self._archive)
            for entry in saved.entries:
                self._keep_up()
                shard.replay(entry)
            shard.last_commit = commits.get(shard.partition)
            self._shards[number] = shard
            self._monitor.own(number, shard.learner)
        if numbers:
            self._monitor.restored(seconds := time.monotonic() - started)
            log.info("restored shards %s in %.1f s", " ".join(map(str, numbers)), seconds)

    def _reconfigure(self, shard: Shard) -> None:
        """A change that is refused may be possible after a reset that waits in the journal."""
        while True:
            try:
                return shard.reconfigure()
            except StateError:
                entries = []
                for offset, entry in self._archive.pending(shard.number, shard.offset):
                    entries.append((offset, entry))
                    if isinstance(journal.decode(entry), journal.Command):
                        break
                else:
                    raise
            self._learn(shard, entries)
            self._commit()

    def _keep_up(self) -> None:
        """Stays in the group during a restore, however long."""
        self._monitor.beat("restoring")
        self._consumer.poll(0)
        if self._consumer.membership is not self._member or self._worker.stopping:
            raise _Overtaken

    def _work(self) -> None:
        timeout = 0.0
        while not self._worker.stopping:
            fetched = self._consumer.poll(timeout)
            if self._consumer.membership is not self._member:
                raise _Overtaken
            self._monitor.beat("running")
            took = self._inflow.run(fetched, self._outbox)
            for shard in self._shards.values():
                if records := fetched.get(shard.partition):
                    self._learn(shard, zip(records.offsets, records.values, strict=True))
                shard.publish_due(self._outbox)
            self._commit()
            self._look_after()
            timeout = IDLE_SECONDS if self._inflow.is_idle else 0 if took else HELD_SECONDS

    def _learn(self, shard: Shard, entries: Iterable[tuple[int, bytes | None]]) -> None:
        for offset, entry in entries:
            self._monitor.observe(shard.number, shard.apply(offset, entry or b"", self._outbox))
            if self._outbox.is_full:
                self._commit()

    def _look_after(self) -> None:
        """All that is done between two polls, with no transaction open."""
        now = time.monotonic()
        if now - self._surveyed >= SURVEY_SECONDS or self._inflow.is_held:
            self._survey()
            self._surveyed = now
        # One at a time, so that the others' streams do not wait for all of them.
        self._checkpoint([shard for shard in self._shards.values() if shard.needs_checkpoint][:1])
        self._report(self._monitor.due(now))

    def _survey(self) -> None:
        assert self._member
        self._topics.check_unchanged(self._cluster)
        survey, positions = self._inflow.survey(self._outbox), self._consumer.positions()
        journals = {shard.partition for shard in self._shards.values()}
        inputs = self._member.partitions - journals
        self._monitor.lag(sum(map(survey.lag, inputs)), sum(map(survey.lag, journals)))
        for shard in self._shards.values():
            # Markers and aborted entries at a journal's end would otherwise count as lag for ever.
            if (position := positions.get(shard.partition, 0)) > shard.offset:
                shard.move_to(position, self._outbox)
            elif not survey.lag(shard.partition):
                shard.tick(time.time_ns() // 1000, self._outbox)
        self._commit()

    def _checkpoint(self, shards: Iterable[Shard]) -> None:
        saved = {}
        for shard in shards:
            for _ in shard.checkpoint(self._outbox):
                self._commit()
            saved[shard.partition] = shard.offset
        if saved:
            self._cluster.trim(saved)

    def _commit(self) -> None:
        assert self._member
        if (seconds := self._outbox.commit(self._member)) is not None:
            self._worker.failed_commits = 0
            self._monitor.committed(seconds)

    def _report(self, records: list[tuple[bytes, bytes | None]]) -> None:
        if records:
            keys, values = zip(*records, strict=True)
            self._reporter.send(Partition(self._topics.monitor.name, 0), keys, values)
