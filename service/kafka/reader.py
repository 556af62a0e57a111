"""Reading topics from outside the consumer group."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from itertools import islice
from typing import NamedTuple

from bayestream.schemas.config import Config
from bayestream.service.errors import UserError
from bayestream.service.intake import Records
from bayestream.service.kafka import topics
from bayestream.service.kafka.clients import library
from bayestream.service.kafka.clients.port import BrokerError, Consumer, Partition
from bayestream.service.kafka.cluster import Cluster, Topic

STALL_SECONDS = 60
FOLLOW_SECONDS = 0.2
RECHECK_SECONDS = 2

log = logging.getLogger(__name__)


class Record(NamedTuple):
    value: bytes | None
    key: bytes | None
    offset: int
    timestamp: int


class Reader:
    """Reads stretches of partitions. While it does, it calls `pulse` several times a second."""

    def __init__(self, cluster: Cluster, pulse: Callable[[], None] = lambda: None) -> None:
        self.cluster = cluster
        self.pulse = pulse
        self._consumer: Consumer | None = None

    def read(self, partition: Partition, start: int, end: int) -> Iterator[Record]:
        if start >= end:
            return
        config = self.cluster.config
        self._consumer = self._consumer or library(config).Consumer(config, "bayestream", 0.02)
        self._consumer.read_from({partition: start})
        position, advanced = start, time.monotonic()
        # The last offsets may be markers or aborted records, so only the position tells the end.
        while position < end:
            self.pulse()
            if fetched := self._consumer.poll(0.02).get(partition):
                records = map(Record, *fetched)
                yield from (record for record in records if record.offset < end)
            if (reached := self._consumer.positions().get(partition, position)) > position:
                position, advanced = reached, time.monotonic()
            elif time.monotonic() - advanced > STALL_SECONDS:
                raise BrokerError(
                    f"reading {partition} has stalled at offset {position} of {end}, perhaps "
                    "behind a transaction that the broker has left hanging"
                )

    def close(self) -> None:
        """Stops fetching. It can still be used."""
        if consumer := self._consumer:
            self._consumer = None
            consumer.close()


def sample(config: Config, topic: str, count: int) -> Records:
    """Up to `count` of a topic's first records, shared among its partitions."""
    with Cluster(config.kafka) as cluster, closing(Reader(cluster)) as reader:
        if not (found := cluster.describe([topic]).get(topic)):
            raise UserError(f"the topic {topic} does not exist")
        topics.require(found, "Read")
        starts, ends = cluster.starts(found.partitions()), cluster.stable_ends(found.partitions())
        taken: list[Record] = []
        for done, at in enumerate(sorted(ends, key=lambda at: ends[at] - starts[at])):
            share = (count - len(taken)) // (len(ends) - done)
            taken += islice(reader.read(at, starts[at], ends[at]), share)
    return Records._make([record[column] for record in taken] for column in range(4))


class Batch(NamedTuple):
    records: list[tuple[bytes | None, bytes | None, int]]
    """Key, value and timestamp in ms."""
    caught_up: bool
    """All that the topic held when we connected has been given."""
    connected: bool


def follow(config: Config, topic: str) -> Iterator[Batch]:
    """A topic from its start, for ever. Batches keep coming while it is idle, absent or away."""
    positions: dict[Topic, Mapping[Partition, int]] = {}
    connected = True
    while True:
        try:
            with Cluster(config.kafka) as cluster:
                for batch in _follow(cluster, topic, positions):
                    connected = True
                    yield batch
        except BrokerError as error:
            if connected:
                log.warning("%s; waiting", error)
            connected = False
            time.sleep(FOLLOW_SECONDS)
            yield Batch([], caught_up=False, connected=False)


def _follow(
    cluster: Cluster, name: str, positions: dict[Topic, Mapping[Partition, int]]
) -> Iterator[Batch]:
    """Ends when the topic is deleted or changed."""
    while not (topic := cluster.describe([name]).get(name)):
        time.sleep(FOLLOW_SECONDS)
        yield Batch([], caught_up=True, connected=True)
    topics.require(topic, "Read")
    starts, ends = cluster.starts(topic.partitions()), cluster.stable_ends(topic.partitions())
    reached = positions.get(topic, starts)
    consumer = library(cluster.config).Consumer(cluster.config, "bayestream", FOLLOW_SECONDS)
    with closing(consumer):
        consumer.read_from({at: max(start, reached[at]) for at, start in starts.items()})
        while cluster.describe([name]).get(name) == topic:
            recheck = time.monotonic() + RECHECK_SECONDS
            while time.monotonic() < recheck:
                fetched = consumer.poll(FOLLOW_SECONDS).values()
                positions[topic] = reached = {**reached, **consumer.positions()}
                rows = (zip(it.keys, it.values, it.timestamps, strict=True) for it in fetched)
                caught_up = all(reached[at] >= end for at, end in ends.items())
                yield Batch([row for part in rows for row in part], caught_up, connected=True)
