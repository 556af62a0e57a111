"""The application's topics: created if absent, and otherwise checked but never altered."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from kafka.partitioner import murmur2

from bayestream.schemas.config import Config
from bayestream.schemas.config.kafka import KafkaConfig
from bayestream.service.errors import StateError, UserError
from bayestream.service.kafka import security
from bayestream.service.kafka.clients.port import MAX_RECORD_BYTES, BrokerError
from bayestream.service.kafka.cluster import Cluster, Topic

MIN_RECORD_BYTES = 1_000_000  # Kafka's default is a little more
RECORD_OVERHEAD = 200  # of a batch and a record

_ROOMY = {"max.message.bytes": str(MAX_RECORD_BYTES)}
# Never shorten delete.retention.ms: a replica that is away for longer misses transactions' ends.
_COMPACTED = {"cleanup.policy": "compact"}
_KEPT = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
# Only a closed segment is compacted or deleted.
_SMALL_SEGMENTS = {"segment.bytes": str(2**24), "segment.ms": "600000"}


@dataclass(frozen=True)
class Spec:
    name: str
    operations: tuple[str, ...]
    width: int | None = None
    required: Mapping[str, str] = field(default_factory=dict)
    advised: Mapping[str, str] = field(default_factory=dict)


def internal_name(config: KafkaConfig, role: str) -> str:
    return f"{config.application}-{role}"


def monitor_topic(config: Config) -> str:
    return internal_name(config.kafka, "monitor")


class Store(NamedTuple):
    """The topics that hold the shards, one in each partition."""

    journal: Topic
    state: Topic
    cursors: Topic

    @classmethod
    def ensure(cls, cluster: Cluster) -> "Store":
        config, shards = cluster.config, cluster.config.shards
        journal, state, cursors = (internal_name(config, role) for role in cls._fields)
        specs = (
            Spec(journal, ("Read", "Write", "Delete"), shards, _KEPT, _ROOMY | _SMALL_SEGMENTS),
            Spec(state, ("Read", "Write"), shards, _COMPACTED, _SMALL_SEGMENTS),
            Spec(cursors, ("Read", "Write"), shards, _COMPACTED, _SMALL_SEGMENTS),
        )
        return cls._make(ensure(cluster, spec) for spec in specs)

    @classmethod
    def find(cls, cluster: Cluster) -> "Store | None":
        """Creates nothing. None if the application has never run."""
        names = [internal_name(cluster.config, role) for role in cls._fields]
        found = cluster.describe(names)
        for topic in found.values():
            require(topic, "Read")
        if found and (missing := [name for name in names if name not in found]):
            raise StateError(f"the state is incomplete: the topic {missing[0]} is missing")
        return cls._make(found[name] for name in names) if found else None


class Topics(NamedTuple):
    """All that a worker uses."""

    inputs: list[Topic]
    output: Topic
    dead_letters: Topic
    monitor: Topic
    store: Store

    @classmethod
    def ensure(cls, cluster: Cluster) -> "Topics":
        config = cluster.config
        monitor = internal_name(config, "monitor")
        return cls(
            [ensure(cluster, Spec(name, ("Read",))) for name in config.inputs],
            ensure(cluster, Spec(config.output, ("Write",), advised=_ROOMY)),
            ensure(cluster, Spec(config.dead_letters, ("Write",))),
            ensure(cluster, Spec(monitor, ("Write",), 1, _COMPACTED, _SMALL_SEGMENTS)),
            Store.ensure(cluster),
        )

    def check_unchanged(self, cluster: Cluster) -> None:
        known = [*self.inputs, self.output, self.dead_letters, self.monitor, *self.store]
        found = cluster.describe({topic.name for topic in known})
        if changed := [topic.name for topic in known if found.get(topic.name) != topic]:
            raise BrokerError(f"the topic {changed[0]} has changed")


def ensure(cluster: Cluster, spec: Spec) -> Topic:
    topic = find_or_create(cluster, spec)
    if spec.width and topic.width != spec.width:
        raise StateError(
            f"the topic {spec.name} has {topic.width} partitions and must have {spec.width}: "
            "kafka.shards is fixed at an application's first start"
        )
    if "Write" in spec.operations:
        _check_settings(spec, settings_of(cluster, topic))
    return topic


def find_or_create(cluster: Cluster, spec: Spec) -> Topic:
    if not (topic := cluster.describe([spec.name]).get(spec.name)):
        topic = cluster.create(spec.name, spec.width, {**spec.required, **spec.advised})
    require(topic, *spec.operations)
    return topic


def require(topic: Topic, *operations: str) -> None:
    if lacking := [operation for operation in operations if operation not in topic.allowed]:
        raise security.denied(" and ".join(lacking), f"the topic {topic.name}")


def settings_of(cluster: Cluster, topic: Topic) -> dict[str, str]:
    require(topic, "DescribeConfigs")
    return cluster.settings(topic.name)


def record_limit(cluster: Cluster, topic: Topic) -> int:
    """The most bytes of key and value that a record of the topic may have."""
    limit = int(settings_of(cluster, topic)["max.message.bytes"])
    return min(limit, MAX_RECORD_BYTES) - RECORD_OVERHEAD


@lru_cache(maxsize=2**18)
def partition_for(key: bytes, width: int) -> int:
    """As Kafka's Java client chooses, whichever client sends."""
    return (int(murmur2(key)) & 0x7FFFFFFF) % width


def _check_settings(spec: Spec, settings: Mapping[str, str]) -> None:
    for key, value in spec.required.items():
        if settings[key] != value:
            raise UserError(f"the topic {spec.name} has {key}={settings[key]}: set it to {value}")
    if int(limit := settings["max.message.bytes"]) < MIN_RECORD_BYTES:
        raise UserError(
            f"the topic {spec.name} has max.message.bytes={limit}: "
            f"set it to {MIN_RECORD_BYTES} or more"
        )
