"""A worker's loop over one set of clients: poll, learn, take in, commit."""

import logging
import math
import time
from contextlib import ExitStack, closing, suppress

from bayestream.service.intake import Records
from bayestream.service.kafka.archive import Archive
from bayestream.service.kafka.clients import library
from bayestream.service.kafka.clients.port import (
    MAX_POLL_SECONDS,
    BrokerError,
    Membership,
    Partition,
    joined,
)
from bayestream.service.kafka.cluster import Cluster
from bayestream.service.kafka.holdings import Holdings, Worker
from bayestream.service.kafka.inflow import Inflow
from bayestream.service.kafka.outbox import Outbox
from bayestream.service.kafka.reader import Reader
from bayestream.service.kafka.topics import Topics

IDLE_SECONDS = 0.5  # between loops when nothing comes
WAIT_SECONDS = 0.02  # between loops while fetched input must wait, and at most for an echo
JOINING_SECONDS = 0.1
SURVEY_SECONDS = 1.0
STOP_SECONDS = 8  # that a stop waits for a rebalance, which may itself wait 6 for a dead member

log = logging.getLogger(__name__)


class _Overtaken(Exception):
    """The group has changed again."""


class _OutOfTime(Exception):
    """We must stop before an assignment is taken up."""


class Session:
    def __init__(self, worker: Worker, cluster: Cluster, topics: Topics, stack: ExitStack) -> None:
        self._worker, self._monitor = worker, worker.monitor
        self._cluster, self._topics = cluster, topics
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
        archive = Archive(worker.config, topics.store, self._reader)
        holdings = Holdings(worker, archive, self._outbox, self._commit)
        self._holdings = stack.enter_context(closing(holdings))
        self._inflow = Inflow(worker.intake, cluster, topics, consumer, worker.monitor)
        self._member: Membership | None = None
        self._surveyed = 0.0
        self._leave_by = math.inf

    def run(self) -> None:
        """Returns when the worker has been told to stop and has saved its shards."""
        with suppress(_OutOfTime):
            self._work_until_stopped()
            self._holdings.checkpoint_all()
        self._report(self._monitor.farewell())
        self._reporter.flush()

    def _work_until_stopped(self) -> None:
        while True:
            with suppress(_Overtaken):
                self._member = self._join()
                self._take_up(self._member.partitions)
                return self._work()

    def _join(self) -> Membership:
        deadline = time.monotonic() + 2 * MAX_POLL_SECONDS
        while not (member := self._consumer.membership):
            self._monitor.beat("joining")
            self._heed_stop()
            if time.monotonic() > deadline:
                raise BrokerError(f"the group {self._cluster.config.application} did not answer")
            self._topics.check_unchanged(self._cluster)
            self._consumer.poll(JOINING_SECONDS)
        return member

    def _take_up(self, partitions: frozenset[Partition]) -> None:
        """Nothing is read, and so nothing decided, until every shard has been restored."""
        while (commits := self._consumer.committed(partitions)) is None:
            self._keep_up()
            self._topics.check_unchanged(self._cluster)
        journals = self._holdings.assign(partitions, commits)
        self._reader.close()
        inputs = self._inflow.assign(partitions, commits, self._outbox)
        self._commit()
        self._consumer.read_from(journals | inputs)
        self._surveyed = 0.0
        counts = len(journals), self._topics.store.journal.width, len(inputs)
        log.info("running: %d of %d shards, %d input partitions", *counts)

    def _keep_up(self) -> None:
        """Stays in the group during a restore, however long."""
        self._monitor.beat("restoring")
        self._poll(0)
        self._heed_stop()

    def _heed_stop(self) -> None:
        """Shards can be saved only after a rebalance, and workers that stop together start one."""
        if self._worker.stopping:
            now = time.monotonic()
            self._leave_by = min(self._leave_by, now + (STOP_SECONDS if self._member else 0))
            if now >= self._leave_by:
                raise _OutOfTime

    def _work(self) -> None:
        timeout = 0.0
        written: set[Partition] = set()
        while not self._worker.stopping:
            fetched = self._poll_for_echo(written) if written else self._poll(timeout)
            self._monitor.beat("running")
            self._holdings.learn(fetched)
            took = self._inflow.run(fetched, self._outbox)
            is_idle = self._inflow.is_idle
            written = self._outbox.partitions() & self._holdings.partitions() if is_idle else set()
            self._commit()
            self._look_after()
            timeout = IDLE_SECONDS if is_idle else 0 if took else WAIT_SECONDS

    def _poll(self, timeout: float) -> dict[Partition, Records]:
        fetched = self._consumer.poll(timeout)
        if self._consumer.membership is not self._member:
            raise _Overtaken
        return fetched

    def _poll_for_echo(self, written: set[Partition]) -> dict[Partition, Records]:
        """What we have just put in our own shards is a moment away. If newer input set off the
        next transaction first, it would have to wait for the whole of that."""
        pieces: dict[Partition, list[Records]] = {}
        deadline = time.monotonic() + WAIT_SECONDS
        while not written <= pieces.keys() and (left := deadline - time.monotonic()) > 0:
            for partition, records in self._poll(left).items():
                pieces.setdefault(partition, []).append(records)
        return {partition: joined(records) for partition, records in pieces.items()}

    def _look_after(self) -> None:
        now = time.monotonic()
        if now - self._surveyed >= SURVEY_SECONDS or self._inflow.is_held:
            self._survey()
            self._surveyed = now
        self._holdings.checkpoint_next()
        self._report(self._monitor.due(now))

    def _survey(self) -> None:
        self._topics.check_unchanged(self._cluster)
        lag, positions = self._inflow.survey(self._outbox).lag, self._consumer.positions()
        journals = self._holdings.partitions()
        self._monitor.lag(sum(map(lag, positions.keys() - journals)), sum(map(lag, journals)))
        self._holdings.pass_time(positions, lag)
        self._commit()

    def _commit(self) -> None:
        assert self._member
        if (seconds := self._outbox.commit(self._member)) is not None:
            self._worker.failed_commits = 0
            self._monitor.committed(seconds)

    def _report(self, records: list[tuple[bytes, bytes | None]]) -> None:
        if records:
            keys, values = zip(*records, strict=True)
            self._reporter.send(Partition(self._topics.monitor.name, 0), keys, values)
