"""Publishing records to a topic, outside any transaction."""

from collections.abc import Iterable
from contextlib import closing

from bayestream.schemas.config import Config
from bayestream.service.errors import UserError
from bayestream.service.kafka import topics
from bayestream.service.kafka.clients import library
from bayestream.service.kafka.cluster import Cluster

FLUSH_BYTES = 2**23  # nothing else bounds a producer's memory


def send(config: Config, topic: str, records: Iterable[tuple[bytes | None, bytes]]) -> int:
    """Sends keys and values as they come, and returns how many. Those of one key stay in order."""
    with Cluster(config.kafka) as cluster:
        found = topics.find_or_create(cluster, topics.Spec(topic, ("Write",)))
        limit = topics.record_limit(cluster, found)
    partitions = found.partitions()
    count = unflushed = 0
    with closing(library(config.kafka).Producer(config.kafka, "bayestream-feed")) as producer:
        try:
            for count, (key, value) in enumerate(records, 1):
                if (size := len(key or b"") + len(value)) > limit:
                    raise UserError(f"record {count} has {size} bytes, and {topic} takes {limit}")
                to = partitions[topics.partition_for(key or b"", found.width)]
                producer.send(to, (key,), (value,))
                if (unflushed := unflushed + size) > FLUSH_BYTES:
                    producer.flush()
                    unflushed = 0
        finally:
            producer.flush()
    return count
