"""kafka-python behind the port, with a guard for each of its known defects."""

import logging
import math
import sys
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from kafka import (
    ConsumerRebalanceListener,
    KafkaConsumer,
    KafkaProducer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.net.compat import KafkaNetClient

from bayestream.schemas.config.kafka import KafkaConfig
from bayestream.service.errors import UserError
from bayestream.service.intake import Records
from bayestream.service.kafka import security
from bayestream.service.kafka.clients import record_batches
from bayestream.service.kafka.clients.port import (
    BATCH_BYTES,
    MAX_POLL_SECONDS,
    METADATA_SECONDS,
    PLAIN_PATIENCE,
    BrokerError,
    Commit,
    Membership,
    Partition,
    failure,
)

CONNECT_SECONDS = 5

_HANG_UPS = ("disconnected", "reset", "Handshake", "frame", "Unable to bootstrap")
_failed_at: dict[str, float] = {}  # by server

# It logs every retry as an error, and at DEBUG the password. We report what matters ourselves.
logging.getLogger("kafka").setLevel(logging.CRITICAL)


@contextmanager
def translated(config: KafkaConfig) -> Iterator[None]:
    try:
        yield
    except errors.GroupAuthorizationFailedError:
        raise security.denied_for(config, "group") from None
    except errors.TransactionalIdAuthorizationFailedError:
        raise security.denied_for(config, "transaction") from None
    except errors.TopicAuthorizationFailedError:
        raise security.denied_for(config, "topic") from None
    except errors.KafkaError as error:
        raise failure(config, str(error)) from None


def connect(kind: Any, config: KafkaConfig, **options: object) -> Any:
    """A consumer, producer or admin client, from the first server that answers. Left to itself,
    it would pick one at random, and might spend all of its time on one that has gone silent."""
    servers = str(config.bootstrap_server).split(",")
    failures = []
    for server in sorted(servers, key=lambda server: _failed_at.get(server, -math.inf)):
        try:
            return _connect_to(server, kind, config, **options)
        except UserError as error:
            _failed_at[server] = time.monotonic()
            failures.append(error)
    raise min(failures, key=lambda error: (isinstance(error, BrokerError), str(error)))


def _connect_to(server: str, kind: Any, config: KafkaConfig, **options: object) -> Any:
    network = _Network(config)
    try:
        return kind(
            bootstrap_servers=server,
            bootstrap_timeout_ms=CONNECT_SECONDS * 1000,
            reconnect_backoff_max_ms=1000,
            metadata_max_age_ms=METADATA_SECONDS * 1000,
            security_protocol=config.security_protocol,
            ssl_context=security.tls_context(config) if config.uses_tls else None,
            sasl_mechanism=config.sasl_mechanism,
            sasl_plain_username=config.sasl_username,
            sasl_plain_password=security.reveal(config.sasl_password),
            kafka_client=network.open,
            **options,
        )
    except errors.KafkaError as error:
        raise network.give_up(error) from None


def disconnect(client: Any, **options: object) -> None:
    # As Python exits, the client's thread has gone, and closing would wait for it for ever.
    if not sys.is_finalizing():
        client.close(**options)


class _Network:
    """Watches a client's first connection. Left to itself, a client that cannot connect keeps its
    thread for ever and does not say why."""

    def __init__(self, config: KafkaConfig) -> None:
        self._config = config
        self._failure: Exception | None = None

    def open(self, **settings: object) -> Any:
        self._client = KafkaNetClient(**settings)
        manager = self._client._manager
        get_connection, build_transport = manager.get_connection, manager._build_transport

        def watched(node: str, **options: object) -> Any:
            connection = get_connection(node, **options)
            if not manager.bootstrapped:
                connection.init_future.add_errback(self._failed)
            return connection

        async def heard_out(*arguments: object, **options: object) -> Any:
            transport = await build_transport(*arguments, **options)
            transport._sock_recv = partial(_last_words_first, transport._sock_recv)
            return transport

        manager.get_connection, manager._build_transport = watched, heard_out
        return self._client

    def give_up(self, error: Exception) -> UserError:
        self._client.close()
        error = self._failure or error
        if refusal := security.refusal(self._config, error):
            return refusal
        cause = str(error).rpartition("Error: ")[2]
        if any(sign in cause for sign in _HANG_UPS):
            cause = "it hung up: check kafka.security_protocol, and kafka.ssl_certificate if needed"
        elif "ECONNREFUSED" in cause:
            cause = "connection refused"
        elif "timed out" in cause:
            cause = f"no answer in {CONNECT_SECONDS} s"
        return BrokerError(f"cannot reach Kafka at {self._config.bootstrap_server}: {cause}")

    def _failed(self, error: Exception) -> None:
        self._failure = error
        self._client._manager.closed = True


def _last_words_first(receive: Callable[[], tuple[bytes, object]]) -> tuple[bytes, object]:
    """A broker that refuses a login says why and hangs up. Read at once, the why would be lost."""
    data, error = receive()
    return data, None if data else error


class Consumer(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self, config: KafkaConfig, name: str, fetch_wait: float, topics: Sequence[str] = ()
    ) -> None:
        self.membership: Membership | None = None
        self._config = config
        session = config.session_timeout.total_seconds()
        self._consumer = connect(
            KafkaConsumer,
            config,
            client_id=name,
            group_id=config.application if topics else None,
            enable_auto_commit=False,
            isolation_level="read_committed",
            auto_offset_reset="none",
            allow_auto_create_topics=False,
            # Cooperative assignment can lose partitions without saying so.
            partition_assignment_strategy=[RangePartitionAssignor],
            session_timeout_ms=int(session * 1000),
            heartbeat_interval_ms=int(session * 1000 / 6),
            max_poll_interval_ms=MAX_POLL_SECONDS * 1000,
            max_poll_records=2**31,
            fetch_max_bytes=2**24,
            max_partition_fetch_bytes=2**22,
            fetch_max_wait_ms=int(fetch_wait * 1000),
            retry_backoff_ms=20,
            metrics_enabled=False,
        )
        self._consumer._fetcher.PartitionRecords = record_batches.PartitionBatches
        self._consumer._coordinator.ensure_active_group = self._rejoin
        self._join: Any = None
        if topics:
            self._consumer.subscribe(topics, listener=self)
            self._await_metadata(topics)

    def _await_metadata(self, topics: Sequence[str]) -> None:
        """A leader without it assigns nothing, and the group must then rebalance again."""
        cluster, deadline = self._consumer._cluster, time.monotonic() + CONNECT_SECONDS
        while not all(map(cluster.partitions_for_topic, topics)) and time.monotonic() < deadline:
            cluster.request_update()
            time.sleep(0.01)

    def _rejoin(self, timeout_ms: float) -> bool:
        """Lets a join run to its end. Its own method throws away one that ends between two polls,
        and the next may do the same, for ever."""
        coordinator, manager = self._consumer._coordinator, self._consumer._manager
        if self._join is None:
            self.membership = None
            coordinator.request_rejoin()
            self._join = manager.call_soon(coordinator.ensure_active_group_async)
        try:
            return bool(manager.run(manager.wait_for, self._join, timeout_ms))
        finally:
            self._join = None if self._join.is_done else self._join

    def on_partitions_revoked(self, revoked: Any) -> None:
        """`_rejoin` has seen to it."""

    def on_partitions_assigned(self, assigned: Any) -> None:
        # This is the I/O thread, where no call may wait. Partitions that come back keep their
        # old positions, so none is read until `read_from`.
        self._consumer.pause(*assigned)
        for partition in assigned:
            self._consumer.seek(partition, 0)
        # Taken any later, the proof could be that of an evicted member, which no broker checks.
        proof = self._consumer.group_metadata()
        partitions = frozenset(Partition(*each) for each in assigned)
        self.membership = Membership(partitions, proof.generation_id, proof)

    def read_from(self, offsets: Mapping[Partition, int]) -> None:
        if not self._consumer.subscription():
            self._consumer.assign([TopicPartition(*partition) for partition in offsets])
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)
            self.resume(partition)

    def poll(self, timeout: float) -> dict[Partition, Records]:
        with translated(self._config):
            fetched = self._consumer.poll(timeout * 1000)
        return {Partition(*at): record_batches.columns(batches) for at, batches in fetched.items()}

    def positions(self) -> dict[Partition, int]:
        consumed = self._consumer._subscription.all_consumed_offsets()
        return {Partition(*at): position.offset for at, position in consumed.items()}

    def pause(self, partition: Partition) -> None:
        self._consumer.pause(TopicPartition(*partition))

    def resume(self, partition: Partition) -> None:
        self._consumer.resume(TopicPartition(*partition))

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, Commit] | None:
        wanted = [TopicPartition(*partition) for partition in partitions]
        with translated(self._config), suppress(errors.KafkaTimeoutError):
            found = self._consumer._coordinator.fetch_committed_offsets(wanted, timeout_ms=500)
            return {Partition(*at): Commit(it.offset, it.metadata) for at, it in found.items()}
        return None

    def close(self) -> None:
        disconnect(self._consumer, autocommit=False, timeout_ms=2000)


class Producer:
    def __init__(self, config: KafkaConfig, name: str, timeout: float | None = None) -> None:
        self._config = config
        # The broker's timeout comes first, so that nothing expires or is retried in a transaction.
        self._patience = 2 * timeout if timeout else PLAIN_PATIENCE
        self._unconfirmed: deque[Any] = deque()
        self._producer = connect(
            KafkaProducer,
            config,
            client_id=name,
            transactional_id=name if timeout else None,
            transaction_timeout_ms=int((timeout or 0) * 1000),
            request_timeout_ms=int(self._patience * 1000),
            delivery_timeout_ms=int(self._patience * 2000),
            max_block_ms=int(self._patience * 1000),
            allow_auto_create_topics=False,
            batch_size=BATCH_BYTES,
            max_request_size=2**24,
            linger_ms=20,
            retry_backoff_ms=2 if timeout else 50,  # transactions often meet one retry
            metrics_enabled=False,
        )
        self._transactions = self._producer._transaction_manager
        if timeout:
            try:
                self._await(self._transactions.initialize_transactions)
            except BaseException:
                self.close()
                raise

    def begin(self) -> None:
        with translated(self._config):
            self._producer.begin_transaction()

    def send(
        self, to: Partition, keys: Sequence[bytes | None], values: Sequence[bytes | None]
    ) -> None:
        with translated(self._config):
            while self._unconfirmed and self._unconfirmed[0].is_done:
                self._confirm_next()
            self._unconfirmed += record_batches.send(self._producer, to, keys, values)

    def flush(self) -> None:
        with translated(self._config):
            self._producer.flush(self._patience)
            while self._unconfirmed:
                self._confirm_next()

    def send_offsets(self, offsets: Mapping[Partition, Commit], member: Membership) -> None:
        commits = {TopicPartition(*at): OffsetAndMetadata(*it, -1) for at, it in offsets.items()}
        self._await(self._transactions.send_offsets_to_transaction, commits, member.proof)

    def commit(self) -> None:
        self._await(self._transactions.begin_commit)

    def close(self) -> None:
        # Its own close() first flushes, which fails or waits when the broker is away.
        self._producer._closed = True
        self._producer._unregister_cleanup()
        self._producer._sender.force_close()

    def _confirm_next(self) -> None:
        """Raises if a batch was lost, which neither its flush nor its commit does."""
        self._unconfirmed.popleft().get(self._patience)

    def _await(self, request: Any, *arguments: object) -> None:
        """The public methods for these requests wait without a timeout."""
        with translated(self._config):
            result = request(*arguments)
            self._producer._sender.wakeup()
            if not result.wait(self._patience * 1000):
                raise errors.KafkaTimeoutError(f"no answer in {self._patience:g} s")
