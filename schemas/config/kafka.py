"""The cluster and its topics."""

from typing import Literal

from pydantic import PositiveInt

from bayestream.schemas.config.base import Section


class KafkaConfig(Section):
    bootstrap_server: str | None = None
    """HOST:PORT, or several with commas between them."""
    application: str = "bayestream"
    """The consumer group, and the prefix of the internal topics."""
    input: str | list[str] = "observations"
    """The topic or topics of readings and labels."""
    output: str = "results"
    """The topic of decisions and posteriors."""
    dead_letters: str = "rejected"
    """The topic of messages that could not be used."""
    client: Literal["kafka-python", "confluent-kafka"] = "kafka-python"
    """The client library. confluent-kafka comes with the extra `fast`."""
    shards: PositiveInt = 8
    """The journal's partitions, and so the most workers that can learn. Fixed at first start."""
