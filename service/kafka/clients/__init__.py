"""The client libraries, each behind the same port."""

from collections.abc import Sequence
from importlib import import_module
from typing import Protocol, cast

from bayestream.schemas.config.kafka import KafkaConfig
from bayestream.service.errors import UserError
from bayestream.service.kafka.clients.port import Consumer, Producer

_MODULES = {"kafka-python": "kafka_python", "confluent-kafka": "confluent"}


class Library(Protocol):
    def Consumer(
        self, config: KafkaConfig, name: str, fetch_wait: float, topics: Sequence[str] = ()
    ) -> Consumer:
        """With topics, it joins the group. An empty fetch takes `fetch_wait` seconds."""

    def Producer(self, config: KafkaConfig, name: str, timeout: float | None = None) -> Producer:
        """With a transaction timeout, `name` is its transactional id, taken from any holder."""


def library(config: KafkaConfig) -> Library:
    try:
        return cast(Library, import_module(f"{__name__}.{_MODULES[config.client]}"))
    except ModuleNotFoundError as error:
        raise UserError(f"{error.name} is not installed: pip install confluent-kafka") from None
