"""What the next transaction will write, and the steps that commit it."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from uuid import uuid4

from bayestream.schemas.names import MAX_NAME_LENGTH
from bayestream.schemas.rejected import Rejected
from bayestream.service.dead_letters import dead_letter
from bayestream.service.journal import Source
from bayestream.service.kafka import topics
from bayestream.service.kafka.clients import library
from bayestream.service.kafka.clients.port import (
    BrokerError,
    Commit,
    Membership,
    Partition,
    Producer,
)
from bayestream.service.kafka.cluster import Cluster

AHEAD_BYTES = 2**19
FULL_BYTES = 2**24  # a transaction of this size is sent well within its timeout
MAX_KEY_BYTES = 4 * MAX_NAME_LENGTH

_Columns = tuple[list[bytes | None], list[bytes | None]]

log = logging.getLogger(__name__)


class CommitError(BrokerError):
    """The transaction may or may not have been committed."""


class Outbox:
    """Opens a transaction only when there is something to send, so none is open while idle."""

    def __init__(self, cluster: Cluster, used: topics.Topics, name: str, timeout: float) -> None:
        self._config, self._topics = cluster.config, used
        self._name, self._timeout = name, timeout
        self._output_limit = topics.record_limit(cluster, used.output)
        self._producer: Producer | None = self._open_producer()
        self._records: dict[Partition, _Columns] = defaultdict(lambda: ([], []))
        self._offsets: dict[Partition, Commit] = {}
        self._bytes = self._sent_bytes = 0
        self._first_written = 0.0
        self._stamp = uuid4().hex

    @property
    def is_full(self) -> bool:
        """By size, or by age: slow entries must not outlast the transaction or our membership."""
        is_old = time.monotonic() - self._first_written > self._timeout / 5
        return self._bytes >= FULL_BYTES or (bool(self._offsets) and is_old)

    def put(self, to: Partition, key: bytes | None, value: bytes | None) -> None:
        keys, values = self._records[to]
        keys.append(key)
        values.append(value)
        self._bytes += len(value or b"")

    def replace(self, to: Partition, key: bytes, value: bytes) -> None:
        """Puts a record in place of any that wait to be sent to the partition."""
        self._records[to] = [key], [value]

    def publish(
        self, streams: Sequence[str], values: Sequence[bytes], cause: Source, at: int
    ) -> None:
        """Puts messages on the output topic. `cause` and `at` are for one that it cannot take."""
        sizes = list(map(len, values))
        self._bytes += sum(sizes)
        encoded = {stream: stream.encode() for stream in set(streams)}
        keys = list(map(encoded.__getitem__, streams))
        if max(sizes, default=0) + MAX_KEY_BYTES > self._output_limit:
            keys, values = self._those_that_fit(keys, values, cause, at)
        output = self._topics.output
        if output.width == 1:
            self._extend(Partition(output.name, 0), keys, values)
            return
        numbers = {key: topics.partition_for(key, output.width) for key in encoded.values()}
        places = list(map(numbers.__getitem__, keys))
        in_order = sorted(range(len(keys)), key=places.__getitem__)
        for number, run in groupby(in_order, places.__getitem__):
            rows = list(run)
            to = Partition(output.name, number)
            self._extend(to, map(keys.__getitem__, rows), map(values.__getitem__, rows))

    def reject(self, letters: Iterable[Rejected]) -> None:
        topic = self._topics.dead_letters
        for letter in letters:
            key = (letter.stream or "").encode()
            to = Partition(topic.name, topics.partition_for(key, topic.width))
            self.put(to, key, letter.model_dump_json().encode())

    def advance(self, partition: Partition, offset: int) -> Commit:
        """Every write is made on behalf of some partition, and commits an offset for it. That is
        what stops a former owner, and what makes the next owner wait for the outcome."""
        if not self._offsets:
            self._first_written = time.monotonic()
        self._offsets[partition] = Commit(offset, self._stamp)
        return self._offsets[partition]

    def partitions(self) -> set[Partition]:
        """Those with records that have not been sent."""
        return set(self._records)

    def send_ahead(self) -> None:
        """On a backlog, lets the network work while we do."""
        if self._bytes - self._sent_bytes >= AHEAD_BYTES:
            with self._sending():
                self._sent_bytes = self._bytes

    def commit(self, member: Membership) -> float | None:
        """Returns the seconds that it took, if there was anything to commit."""
        if not self._offsets:
            return None
        if member.generation < 0:
            raise BrokerError("the group has dropped this worker")
        started = time.monotonic()
        with self._sending() as producer:
            producer.flush()
            producer.send_offsets(self._offsets, member)
            producer.commit()
        self._clear()
        # After a slow commit, a repeat of its last request could still arrive and end the next
        # transaction (KAFKA-17754). A new producer has an epoch that is safe from it.
        if (seconds := time.monotonic() - started) > self._timeout / 2:
            self.close()
        return seconds

    def close(self) -> None:
        if producer := self._producer:
            self._producer = None
            producer.close()

    @contextmanager
    def _sending(self) -> Iterator[Producer]:
        """Sends the records, in a transaction. A producer that fails is never used again."""
        producer = self._producer = self._producer or self._open_producer()
        try:
            if not self._sent_bytes:
                producer.begin()
            for partition, (keys, values) in self._records.items():
                producer.send(partition, keys, values)
            self._records.clear()
            yield producer
        except BrokerError as error:
            self.close()
            raise CommitError(*error.args) from None

    def _open_producer(self) -> Producer:
        """This also aborts whatever the last producer of that name left open."""
        return library(self._config).Producer(self._config, self._name, self._timeout)

    def _clear(self) -> None:
        self._offsets = {}
        self._bytes = self._sent_bytes = 0
        self._stamp = uuid4().hex

    def _extend(self, to: Partition, keys: Iterable[bytes], values: Iterable[bytes]) -> None:
        all_keys, all_values = self._records[to]
        all_keys += keys
        all_values += values

    def _those_that_fit(
        self, keys: list[bytes], values: Sequence[bytes], cause: Source, at: int
    ) -> tuple[list[bytes], list[bytes]]:
        """Sending one that does not would fail on every retry, and so stop the shard for good."""
        fitting_keys, fitting_values = [], []
        for key, value in zip(keys, values, strict=True):
            if (size := len(key) + len(value)) <= self._output_limit:
                fitting_keys.append(key)
                fitting_values.append(value)
                continue
            reason = f"a message of {size} bytes: raise max.message.bytes of {self._config.output}"
            log.error("could not publish %s", reason)
            self.reject([dead_letter("limit", reason, cause, at, value, key.decode())])
        return fitting_keys, fitting_values
