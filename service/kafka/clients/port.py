"""All that the rest of the transport asks of a client library."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, Protocol

from bayestream.schemas.config.kafka import KafkaConfig
from bayestream.service.errors import UserError
from bayestream.service.intake import Records

MAX_RECORD_BYTES = 2**23
BATCH_BYTES = 900_000  # under Kafka's default limit
MAX_POLL_SECONDS = 120  # a worker that has not polled for this long leaves the group
METADATA_SECONDS = 10  # how soon a new partition is noticed
PLAIN_PATIENCE = 15  # seconds that a producer without transactions waits for an answer

_REFUSED_SETTINGS = {
    "invalidsessiontimeout": (
        "kafka.session_timeout: keep it within the broker's group.min.session.timeout.ms "
        "and group.max.session.timeout.ms"
    ),
    "invalidtransactiontimeout": (
        "kafka.transaction_timeout: keep it well below the broker's transaction.max.timeout.ms"
    ),
}


class BrokerError(UserError):
    """Kafka failed us for now. The clients that met it must not be used again."""


def failure(config: KafkaConfig, cause: str) -> UserError:
    """A BrokerError, unless the cause names one of Kafka's errors that waiting cannot cure."""
    for error, advice in _REFUSED_SETTINGS.items():
        if error in cause.replace("_", "").lower():
            return UserError(f"Kafka at {config.bootstrap_server} refused {advice}")
    return BrokerError(f"Kafka at {config.bootstrap_server} failed: {cause}")


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}[{self.number}]"


class Commit(NamedTuple):
    """A group's committed offset."""

    offset: int
    stamp: str
    """Names the transaction that committed it."""


class Membership(NamedTuple):
    """One assignment, with the proof of it that the broker checks at each commit."""

    partitions: frozenset[Partition]
    generation: int
    proof: Any


def joined(pieces: Sequence[Records]) -> Records:
    if len(pieces) == 1:
        return pieces[0]
    return Records._make(list(chain.from_iterable(column)) for column in zip(*pieces, strict=True))


class Consumer(Protocol):
    """Reads committed records only. Never commits or resets an offset of its own accord."""

    membership: Membership | None
    """Replaced at each assignment, and None from a revocation until then."""

    def read_from(self, offsets: Mapping[Partition, int]) -> None:
        """Reads these partitions and no others. A member names all of its own, after each
        assignment, and reads nothing until then."""

    def poll(self, timeout: float) -> dict[Partition, Records]:
        """What has been fetched, waiting only if that is nothing."""

    def positions(self) -> dict[Partition, int]:
        """The offsets after what `poll` has returned or skipped."""

    def pause(self, partition: Partition) -> None: ...

    def resume(self, partition: Partition) -> None: ...

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, Commit] | None:
        """The offsets that exist, or None while an open transaction may yet change them."""

    def close(self) -> None: ...


class Producer(Protocol):
    """No call waits for ever. One with a transactional id sends only after `begin`."""

    def begin(self) -> None: ...

    def send(
        self, to: Partition, keys: Sequence[bytes | None], values: Sequence[bytes | None]
    ) -> None: ...

    def flush(self) -> None:
        """Returns only if the broker has all that was sent."""

    def send_offsets(self, offsets: Mapping[Partition, Commit], member: Membership) -> None: ...

    def commit(self) -> None: ...

    def close(self) -> None:
        """Abandons what has not been flushed."""
