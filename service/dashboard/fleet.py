"""The latest of every record in the monitor topic, and the answers drawn from them."""

import heapq
import logging
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import cache
from threading import Lock
from typing import Any, TypeVar, get_args

import zstandard
from pydantic import ValidationError

from bayestream.schemas.dashboard import (
    Condition,
    Order,
    Overview,
    StreamDetail,
    StreamPage,
    StreamQuery,
    StreamRow,
)
from bayestream.schemas.monitor import (
    Heartbeat,
    LatestDecisions,
    ModelSummary,
    RecentRejection,
    StreamSummary,
)
from bayestream.service.dashboard.workers import Workers

log = logging.getLogger(__name__)

Detail = TypeVar("Detail", ModelSummary, LatestDecisions)

_REJECTIONS_SHOWN = 20
_SEVERITY = {"alarming": 16, "drifting": 8, "silent": 4, "warming_up": 2, "learning": 1}


@cache
def _severity(conditions: tuple[str, ...]) -> int:
    return sum(_SEVERITY.get(condition, 0) for condition in conditions)


_ORDERS: dict[Order, Callable[[StreamSummary], Any]] = {
    "worst": lambda row: (-_severity(row.conditions()), row.stream),
    "stream": lambda row: row.stream,
    "learned": lambda row: row.learned,
    "readings": lambda row: row.readings,
    "rate": lambda row: row.rate or 0,
    "novelty": lambda row: row.novel / (row.readings or 1),
    "recent_loss": lambda row: (row.recent_loss is not None, row.recent_loss),
    "last_seen": lambda row: (row.last_seen is not None, row.last_seen),
}


class Fleet:
    """One thread absorbs records while others ask."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._workers = Workers()
        self._streams: dict[str, StreamSummary] = {}
        self._counts: Counter[str] = Counter()
        self._rejected: dict[str, RecentRejection] = {}
        self._details: dict[tuple[str, str], bytes] = {}  # large and seldom read, so compressed
        self._warned = False

    def absorb(
        self,
        records: Iterable[tuple[bytes | None, bytes | None]],
        caught_up: bool = True,
        connected: bool = True,
    ) -> None:
        for key, value in records:
            kind, _, name = (key or b"").decode(errors="replace").partition("/")
            try:
                with self._lock:
                    self._store(kind, name, value)
            except ValidationError:
                self._skip(kind)
        self._workers.reading(caught_up, connected)

    def overview(self) -> Overview:
        with self._lock:
            health, notice = self._workers.health()
            workers = self._workers.listed()
            present = [worker for worker in workers if not worker.lost]
            return Overview(
                time=datetime.now(UTC),
                health=health,
                notice=notice,
                streams=len(self._streams),
                counts={condition: self._counts[condition] for condition in get_args(Condition)},
                rate=sum(worker.rate for worker in present),
                lag=sum(worker.lag for worker in present),
                delay=max((worker.delay for worker in present), default=0),
                workers=workers,
                rejected=_newest(self._rejected.values()),
            )

    def page(self, query: StreamQuery) -> StreamPage:
        with self._lock:
            rows = list(self._streams.values())
        if search := query.search.casefold():
            rows = [
                r for r in rows if search in r.stream.casefold() or search in r.model.casefold()
            ]
        if query.only:
            rows = [row for row in rows if query.only in row.conditions()]
        first = heapq.nlargest if query.descending else heapq.nsmallest
        shown = first(query.offset + query.limit, rows, key=_ORDERS[query.sort])[query.offset :]
        return StreamPage(matching=len(rows), rows=self._rows(shown))

    def detail(self, stream: str) -> StreamDetail | None:
        with self._lock:
            summary = self._streams.get(stream)
            rejected = _newest(each for each in self._rejected.values() if each.stream == stream)
        if summary is None:
            return None
        latest = self._read(LatestDecisions, "decisions", stream)
        return StreamDetail(
            summary=self._rows([summary])[0],
            model=self.model(summary.model),
            decisions=latest.decisions if latest else [],
            rejected=rejected,
        )

    def model(self, name: str) -> ModelSummary | None:
        return self._read(ModelSummary, "model", name)

    def _store(self, kind: str, name: str, value: bytes | None) -> None:
        if kind == "stream":
            self._store_stream(name, StreamSummary.model_validate_json(value) if value else None)
        elif not value:
            self._details.pop((kind, name), None)
        elif kind in ("model", "decisions"):
            # Copied, because the result keeps a buffer as large as the input.
            self._details[kind, name] = bytes(memoryview(zstandard.compress(value, 1)))
        elif kind == "worker":
            self._workers.hear(Heartbeat.model_validate_json(value))
        elif kind == "rejected":
            self._rejected[name] = RecentRejection.model_validate_json(value)

    def _store_stream(self, name: str, summary: StreamSummary | None) -> None:
        if old := self._streams.get(name):
            self._counts.subtract(old.conditions())
            self._workers.streams_by_shard[old.shard] -= 1
        if summary is None:
            self._streams.pop(name, None)
            return
        self._streams[name] = summary
        self._counts.update(summary.conditions())
        self._workers.streams_by_shard[summary.shard] += 1

    def _rows(self, summaries: list[StreamSummary]) -> list[StreamRow]:
        with self._lock:
            served = self._workers.shards_served()
        unsettled = {summary.model for summary in summaries if summary.status != "converged"}
        models = {name: self.model(name) for name in unsettled}
        return [
            StreamRow(
                **dict(summary),
                stale=summary.shard not in served,
                reason=model.reason(summary.status)
                if (model := models.get(summary.model))
                else None,
            )
            for summary in summaries
        ]

    def _read(self, shape: type[Detail], kind: str, name: str) -> Detail | None:
        stored = self._details.get((kind, name))
        try:
            return shape.model_validate_json(zstandard.decompress(stored)) if stored else None
        except ValidationError:
            self._skip(kind)
            return None

    def _skip(self, kind: str) -> None:
        if not self._warned:
            self._warned = True
            log.warning("skipping %r records that cannot be read: is a worker newer?", kind)


def _newest(rejections: Iterable[RecentRejection]) -> list[RecentRejection]:
    return heapq.nlargest(_REJECTIONS_SHOWN, rejections, key=lambda rejection: rejection.time)
