"""Asking the cluster about topics and offsets. kafka-python does this for either client."""

import time
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, Self, TypeVar

from kafka import KafkaAdminClient, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource

from bayestream.schemas.config.kafka import KafkaConfig
from bayestream.service.errors import UserError
from bayestream.service.kafka import security
from bayestream.service.kafka.clients.kafka_python import connect, disconnect, translated
from bayestream.service.kafka.clients.port import BrokerError, Partition

REQUEST_SECONDS = 10

Answer = TypeVar("Answer")


class Topic(NamedTuple):
    name: str
    id: str
    width: int
    """How many partitions it has."""
    allowed: frozenset[str]
    """What the ACLs let us do, such as Read."""

    def partitions(self) -> list[Partition]:
        return [Partition(self.name, number) for number in range(self.width)]


class Cluster:
    def __init__(self, config: KafkaConfig) -> None:
        if not config.bootstrap_server:
            raise UserError("no broker is named: give --bootstrap-server HOST:PORT")
        self.config = config
        self._admin = connect(KafkaAdminClient, config, request_timeout_ms=REQUEST_SECONDS * 1000)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        disconnect(self._admin)

    def describe(self, names: Collection[str]) -> dict[str, Topic]:
        """Those that exist."""
        with translated(self.config):
            described = self._admin.describe_topics(list(names))
            return {it["name"]: _topic(it) for it in described if _exists(it)}

    def create(self, name: str, width: int | None, settings: Mapping[str, str]) -> Topic:
        """The replication factor is the cluster's default, and so is a width of None."""
        with translated(self.config):
            wanted = {name: {"num_partitions": width or -1, "configs": settings}}
            (result,) = self._admin.create_topics(wanted, raise_errors=False)["topics"]
            fault = errors.for_code(result["error_code"])
            if fault in (errors.NoError, errors.TopicAlreadyExistsError):
                self._admin.wait_for_topics([name])
            elif issubclass(fault, errors.AuthorizationError):
                raise security.denied("Create", f"the topic {name}, which does not exist")
            elif issubclass(fault, errors.RetriableError):
                raise fault
            else:
                cause = result["error_message"] or fault.__name__
                raise UserError(f"cannot create the topic {name}, so create it yourself: {cause}")
        return _once_known(name, lambda: self.describe([name]).get(name))

    def settings(self, name: str) -> dict[str, str]:
        wanted, ask = [ConfigResource("TOPIC", name)], self._admin.describe_configs
        with translated(self.config):
            settings = _once_known(name, lambda: ask(wanted, False, "all")["topic"][name])
        return {key: setting["value"] for key, setting in settings.items()}

    def starts(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.EARLIEST, "read_uncommitted")

    def ends(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """After all that has been written. To read this far is to wait for open transactions."""
        return self._offsets(partitions, OffsetSpec.LATEST, "read_uncommitted")

    def stable_ends(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """As far as can be read now."""
        return self._offsets(partitions, OffsetSpec.LATEST, "read_committed")

    def offsets_at(self, partitions: Collection[Partition], time: int) -> dict[Partition, int]:
        """Of the first record stamped at or after a time in ms, or -1 if there is none."""
        return self._offsets(partitions, max(time, 0), "read_committed")

    def committed(self) -> dict[Partition, int]:
        """The application's offsets, without waiting for open transactions."""
        group = self.config.application
        with translated(self.config):
            found = self._admin.list_group_offsets({group: None})[group]
        return {Partition(*at): commit.offset for at, commit in found.items()}

    def trim(self, offsets: Mapping[Partition, int]) -> None:
        """Deletes the records before these offsets."""
        with translated(self.config):
            self._admin.delete_records({TopicPartition(*at): to for at, to in offsets.items()})

    def _offsets(
        self, partitions: Collection[Partition], which: int, isolation: str
    ) -> dict[Partition, int]:
        wanted = {TopicPartition(*partition): which for partition in partitions}
        with translated(self.config):
            found = self._admin.list_partition_offsets(wanted, isolation)
        return {Partition(*at): result.offset for at, result in found.items()}


def _once_known(topic: str, ask: Callable[[], Answer | None]) -> Answer:
    """Any broker may answer, and some hear of a new topic later than others."""
    deadline = time.monotonic() + REQUEST_SECONDS
    while not (answer := ask()):
        if time.monotonic() > deadline:
            raise BrokerError(f"the topic {topic} is not known to every broker")
        time.sleep(0.1)
    return answer


def _exists(described: dict[str, Any]) -> bool:
    fault = errors.for_code(described["error_code"])
    if fault is errors.TopicAuthorizationFailedError:
        return True  # for all we are told, and nothing is allowed
    if fault is errors.InvalidTopicError:
        raise UserError(f"{described['name']!r} cannot be the name of a topic")
    if fault not in (errors.NoError, errors.UnknownTopicOrPartitionError):
        raise fault
    return fault is errors.NoError


def _topic(described: dict[str, Any]) -> Topic:
    operations = () if described["error_code"] else described["authorized_operations"]
    allowed = frozenset(operation.title().replace("_", "") for operation in operations)
    return Topic(described["name"], described["topic_id"], len(described["partitions"]), allowed)
