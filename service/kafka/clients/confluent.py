"""confluent-kafka behind the port."""

import logging
import struct
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby, repeat
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from bayestream.schemas.config.kafka import KafkaConfig
from bayestream.service.intake import Records
from bayestream.service.kafka import security
from bayestream.service.kafka.clients.port import (
    BATCH_BYTES,
    MAX_POLL_SECONDS,
    METADATA_SECONDS,
    PLAIN_PATIENCE,
    Commit,
    Membership,
    Partition,
    failure,
)

POLL_RECORDS = 50_000

_SILENT = logging.getLogger(__name__)
_SILENT.disabled = True  # it logs every retry. We report what matters ourselves.

_GENERATION = struct.Struct("=7xi")  # in a group's metadata, after "CGMDv2:"
_DENIALS: dict[int, security.Resource] = {
    KafkaError.GROUP_AUTHORIZATION_FAILED: "group",
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: "transaction",
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "topic",
}


@contextmanager
def _translated(config: KafkaConfig) -> Iterator[None]:
    try:
        yield
    except (KafkaException, SystemError) as exception:
        # A fatal error comes wrapped in a SystemError for each callback that was served after it.
        cause: BaseException | None = exception
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if not isinstance(cause, KafkaException):
            raise
        error = cause.args[0]
        if error.code() in _DENIALS:
            raise security.denied_for(config, _DENIALS[error.code()]) from None
        raise failure(config, f"{error.str()} ({error.name()})") from None


def _settings(config: KafkaConfig, name: str) -> dict[str, Any]:
    settings = {
        "bootstrap.servers": config.bootstrap_server,
        "client.id": name,
        "logger": _SILENT,
        "log_level": 0,
        "enable.metrics.push": False,
        "allow.auto.create.topics": False,
        "socket.nagle.disable": True,
        "reconnect.backoff.max.ms": 1000,
        "retry.backoff.ms": 10,
        "topic.metadata.refresh.interval.ms": METADATA_SECONDS * 1000,
        "security.protocol": config.security_protocol,
        "ssl.ca.location": config.ssl_ca,
        "ssl.certificate.location": config.ssl_certificate,
        "ssl.key.location": config.ssl_key,
        "ssl.key.password": security.reveal(config.ssl_key_password),
        "sasl.mechanism": config.sasl_mechanism if config.uses_sasl else None,
        "sasl.username": config.sasl_username,
        "sasl.password": security.reveal(config.sasl_password),
    }
    return {key: value for key, value in settings.items() if value is not None}


class Consumer:
    def __init__(
        self, config: KafkaConfig, name: str, fetch_wait: float, topics: Sequence[str] = ()
    ) -> None:
        self.membership: Membership | None = None
        self._config, self._is_member = config, bool(topics)
        self._positions: dict[Partition, int] = {}
        self._started: set[Partition] = set()  # whose last news was a record
        session = config.session_timeout.total_seconds()
        settings = {
            "group.id": config.application,  # required even outside the group
            "group.protocol": "classic",
            "partition.assignment.strategy": "range",
            "enable.auto.commit": False,
            "isolation.level": "read_committed",
            "auto.offset.reset": "error",
            "enable.partition.eof": True,
            "check.crcs": True,
            "session.timeout.ms": int(session * 1000),
            "heartbeat.interval.ms": int(session * 1000 / 6),
            "max.poll.interval.ms": MAX_POLL_SECONDS * 1000,
            "fetch.wait.max.ms": int(fetch_wait * 1000),
            "fetch.error.backoff.ms": 50,
            "fetch.queue.backoff.ms": 10,
            "queued.max.messages.kbytes": 2**14,
        }
        with _translated(config):
            self._consumer = confluent_kafka.Consumer(_settings(config, name) | settings)
            if topics:
                self._consumer.subscribe(list(topics), self._assigned, self._revoked)

    def _revoked(self, *_: object) -> None:
        self.membership, self._positions, self._started = None, {}, set()

    def _assigned(self, _: object, assigned: list[TopicPartition]) -> None:
        proof = self._consumer.consumer_group_metadata()
        partitions = frozenset(Partition(each.topic, each.partition) for each in assigned)
        self.membership = Membership(partitions, _GENERATION.unpack_from(proof)[0], proof)
        self._consumer.assign([])

    def read_from(self, offsets: Mapping[Partition, int]) -> None:
        self._positions, self._started = dict(offsets), set()
        with _translated(self._config):
            self._consumer.resume([TopicPartition(*at) for at in offsets])  # a pause outlasts all
            self._consumer.assign([TopicPartition(*at, offset) for at, offset in offsets.items()])

    def poll(self, timeout: float) -> dict[Partition, Records]:
        with _translated(self._config):
            # A call for many would wait until it had them all.
            messages = self._consumer.consume(1, timeout)
            member = self.membership
            messages += self._consumer.consume(POLL_RECORDS, 0) if messages else []
            return self._sort(messages) if member is self.membership else {}

    def _sort(self, messages: list[Any]) -> dict[Partition, Records]:
        runs: dict[Partition, list[Any]] = {}
        for (topic, number, sound), grouped in groupby(messages, _origin):
            partition, run = Partition(topic, number), list(grouped)
            if sound:
                runs.setdefault(partition, []).extend(run)
                self._positions[partition] = run[-1].offset() + 1
                self._started.add(partition)
                continue
            for event in run:
                code = event.error().code()
                if code == KafkaError._PARTITION_EOF:
                    self._positions[partition] = event.offset()
                    self._started.discard(partition)  # some releases count this as a record
                # It asks after the group even when it only reads.
                elif self._is_member or code != KafkaError.GROUP_AUTHORIZATION_FAILED:
                    raise KafkaException(event.error())
        return {partition: _columns(run) for partition, run in runs.items()}

    def positions(self) -> dict[Partition, int]:
        # Its own position passes transaction markers sooner than a partition's end is told, but
        # until the partition has started it may still be that of an earlier assignment.
        for at in self._consumer.position([TopicPartition(*at) for at in self._started]):
            partition = Partition(at.topic, at.partition)
            self._positions[partition] = max(self._positions[partition], at.offset)
        return dict(self._positions)

    def pause(self, partition: Partition) -> None:
        with _translated(self._config):
            self._consumer.pause([TopicPartition(*partition)])
            # It would resume from its own position, which may be one too far (librdkafka #4844).
            self._consumer.seek(TopicPartition(*partition, self._positions[partition]))
        self._started.discard(partition)

    def resume(self, partition: Partition) -> None:
        with _translated(self._config):
            self._consumer.resume([TopicPartition(*partition)])

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, Commit] | None:
        with _translated(self._config):
            try:
                found = self._consumer.committed([TopicPartition(*at) for at in partitions], 1)
            except KafkaException as exception:
                if exception.args[0].code() in _DENIALS:
                    raise
                return None
        if any(at.error for at in found):
            return None
        return {
            Partition(at.topic, at.partition): Commit(at.offset, _stamp(at))
            for at in found
            if at.offset >= 0
        }

    def close(self) -> None:
        self._consumer.close()


def _stamp(committed: TopicPartition) -> str:
    """It reads on past the end of what another client wrote, whose stamp is never ours anyway."""
    try:
        return committed.metadata or ""
    except UnicodeDecodeError:
        return ""


def _origin(message: Any) -> tuple[str, int, bool]:
    return message.topic(), message.partition(), message.error() is None


def _columns(messages: list[Any]) -> Records:
    return Records(
        list(map(Message.value, messages)),
        list(map(Message.key, messages)),
        [message.offset() for message in messages],
        [timestamp for _, timestamp in map(Message.timestamp, messages)],
    )


class Producer:
    def __init__(self, config: KafkaConfig, name: str, timeout: float | None = None) -> None:
        self._config = config
        self._patience = 2 * timeout if timeout else PLAIN_PATIENCE
        self._failures: list[KafkaError] = []
        settings: dict[str, Any] = {
            "enable.idempotence": True,
            "batch.size": BATCH_BYTES,
            "message.max.bytes": 2**24,
            "linger.ms": 20,
            "queue.buffering.max.messages": 0,  # no limit: callers bound what they send
            "queue.buffering.max.kbytes": 2**31 - 1,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _, note=self._failures.append: note(error),
        }
        if timeout:
            settings |= {"transactional.id": name, "transaction.timeout.ms": int(timeout * 1000)}
        with _translated(config):
            self._producer = confluent_kafka.Producer(_settings(config, name) | settings)
            if timeout:
                self._producer.init_transactions(self._patience)

    def begin(self) -> None:
        with _translated(self._config):
            self._producer.begin_transaction()

    def send(
        self, to: Partition, keys: Sequence[bytes | None], values: Sequence[bytes | None]
    ) -> None:
        with _translated(self._config):
            sends = map(self._producer.produce, repeat(to.topic), values, keys, repeat(to.number))
            deque(sends, maxlen=0)
            self._producer.poll(0)
            self._confirm()

    def flush(self) -> None:
        with _translated(self._config):
            unsent = self._producer.flush(self._patience)
            self._confirm()
            if unsent:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))

    def send_offsets(self, offsets: Mapping[Partition, Commit], member: Membership) -> None:
        commits = [TopicPartition(*at, *commit) for at, commit in offsets.items()]
        with _translated(self._config):
            self._producer.send_offsets_to_transaction(commits, member.proof, self._patience)

    def commit(self) -> None:
        with _translated(self._config):
            self._producer.commit_transaction(self._patience)

    def close(self) -> None:
        self._producer.purge(blocking=False)
        del self._producer

    def _confirm(self) -> None:
        if self._failures:
            raise KafkaException(self._failures[0])
