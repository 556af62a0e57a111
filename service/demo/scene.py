"""Readings that arrive in real time, with the configuration that suits them."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from time import monotonic, sleep
from typing import Any, NamedTuple

import orjson

from bayestream.schemas.config import Config

log = logging.getLogger(__name__)

MOMENTS_A_SECOND = 20


@dataclass
class Moment:
    messages: list[dict[str, Any]] = field(default_factory=list)
    news: str | None = None
    """What has just happened in the scene. The learner is never told."""

    def records(self) -> list[tuple[bytes, bytes]]:
        return [(each["stream"].encode(), orjson.dumps(each)) for each in self.messages]


class Scene(NamedTuple):
    config: Config
    moments: Iterator[Moment]
    """Endless."""


def paced(scene: Scene, seconds: float | None) -> Iterator[Moment]:
    due = monotonic()
    for index, moment in enumerate(scene.moments):
        if seconds is not None and index >= seconds * MOMENTS_A_SECOND:
            return
        sleep(max(0, due - monotonic()))
        yield moment
        # After a long pause, carry on at the usual pace.
        due = max(due + 1 / MOMENTS_A_SECOND, monotonic() - 1)


def live_records(scene: Scene, seconds: float | None) -> Iterator[tuple[bytes, bytes]]:
    for moment in paced(scene, seconds):
        if moment.news:
            log.info("%s", moment.news)
        yield from moment.records()
