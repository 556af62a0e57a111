"""Publishing a file to Kafka, as messages in our own form."""

import logging
import time
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import orjson

from bayestream.schemas.config import Config
from bayestream.service.files import Rejections, read_events
from bayestream.service.intake.times import write_times
from bayestream.service.journal import NO_LABEL, Events, Kind
from bayestream.service.kafka import sender

log = logging.getLogger(__name__)

T = TypeVar("T")


def publish(config: Config, path: Path, topic: str | None, rate: float | None) -> int:
    """Returns the exit code."""
    topic = topic or config.kafka.inputs[0]
    rejections = Rejections()
    records = _records(config, path, rejections)
    first = list(islice(records, 1))  # so that a file which cannot be read creates no topic
    records = _at_rate(chain(first, records), rate) if rate else chain(first, records)
    sent = sender.send(config, topic, records) if first else 0
    log.info("%s sent to %s, %s", f"{sent:,}", topic, rejections)
    return int(bool(rejections) and not sent)


def messages(events: Events) -> Iterator[dict[str, Any]]:
    """Intake makes the same events of these. orjson writes a missing value, NaN, as null."""
    rows, values = events.rows, events.values.tolist()
    times = write_times(rows["time"]) if rows["stated"].any() else []
    fields = rows[["kind", "stream", "label", "layout", "start", "stated"]].tolist()
    for row, (kind, stream, label, layout, start, stated) in enumerate(fields):
        message: dict[str, Any] = {"stream": events.streams[stream]}
        if events.ids[row]:
            message["id"] = events.ids[row]
        if kind == Kind.PERIOD:
            message |= {"from": times[row], "to": write_times(rows["until"][row : row + 1])[0]}
        elif stated:
            message["time"] = times[row]
        if kind == Kind.READING:
            names = events.layouts[layout]
            message["features"] = dict(zip(names, values[start : start + len(names)], strict=True))
        if label != NO_LABEL or kind != Kind.READING:
            message["label"] = None if label == NO_LABEL else events.labels[label]
        yield message


def _records(config: Config, path: Path, rejections: Rejections) -> Iterator[tuple[bytes, bytes]]:
    # Kafka keeps order within a key, and the streams of a group need theirs kept together.
    key = lru_cache(maxsize=2**16)(lambda stream: config.model_name(stream).encode())
    for events, rejected in read_events(path, config):
        rejections.report(rejected)
        for message in messages(events):
            yield key(message["stream"]), orjson.dumps(message)


def _at_rate(records: Iterator[T], rate: float) -> Iterator[T]:
    due = time.monotonic()
    for record in records:
        now = time.monotonic()
        if due > now:
            time.sleep(due - now)
        yield record
        due = max(due, now - 0.1) + 1 / rate  # a stall is not made up for with a burst
