"""What a worker tells the world about itself: summaries, heartbeats, metrics and health."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from time import monotonic
from typing import Self

from bayestream.schemas.config import Config
from bayestream.schemas.monitor import HEARTBEAT_SECONDS, Heartbeat, WorkerState
from bayestream.schemas.rejected import Rejected
from bayestream.service.journal import Source
from bayestream.service.learner import Learner, Report
from bayestream.service.monitor.decisions import RecentDecisions
from bayestream.service.monitor.metrics import Metrics
from bayestream.service.monitor.models import ModelSummaries
from bayestream.service.monitor.outbox import Outbox
from bayestream.service.monitor.records import Record, record
from bayestream.service.monitor.rejections import RecentRejections
from bayestream.service.monitor.server import HealthServer
from bayestream.service.monitor.streams import Streams
from bayestream.service.monitor.vitals import Vitals

log = logging.getLogger(__name__)

_FAREWELL_BUDGET = 10.0  # seconds of budget, spent at once


class Monitor:
    """The worker reports to it, and sends what `due` returns to the monitor topic.

    Reports only mark what is out of date. Summaries are built later, as the budget allows.
    Inside `with`, it serves metrics and health.
    """

    def __init__(self, config: Config, worker: str) -> None:
        self._config = config.monitor
        self._worker = worker
        self.address: str | None = None
        self._vitals = Vitals(self._config.stalled_after.total_seconds())
        self._models = ModelSummaries()
        self._decisions = RecentDecisions()
        silent_after = self._config.silent_after.total_seconds()
        self._streams = Streams(silent_after, self._models, self._decisions.lane)
        self._rejections = RecentRejections()
        parts = self._streams, self._models, self._decisions, self._rejections
        self._outbox = Outbox(self._config, [part.lane for part in parts])
        self._metrics = Metrics(self._vitals, self._streams, self._decisions)
        self._last_heartbeat = -float("inf"), 0  # when, and the decisions until then

    def __enter__(self) -> Self:
        self._server = HealthServer(self._config, self._vitals, self._metrics.registry)
        self.address = self._server.address
        log.info("metrics and health: http://%s/metrics", self.address)
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()

    def own(self, shard: int, learner: Learner) -> None:
        """Summarises the whole shard again, since its last owner may have left some undone."""
        self.disown(shard)
        self._streams.learners[shard] = learner
        self._streams.touch(shard, learner.streams())

    def disown(self, shard: int) -> None:
        if (learner := self._streams.learners.pop(shard, None)) is not None:
            streams = learner.streams()
            self._streams.forget(streams)
            self._decisions.forget(streams)
            self._models.forget(learner.models)

    def observe(self, shard: int, report: Report) -> None:
        self._streams.observe(shard, report)
        self._vitals.retries += report.retries
        if len(report.decisions):
            self._decisions.add(report.decisions)
        if report.forgotten:
            self._erase(shard, report.forgotten)
        if report.rejected:
            self.rejected(report.rejected)

    def rejected(self, letters: Sequence[Rejected]) -> None:
        self._vitals.rejected.update(letter.kind for letter in letters)
        self._rejections.add(letters)

    def due(self, now: float) -> list[Record]:
        """`now` is monotonic, in seconds."""
        if now - self._last_heartbeat[0] < HEARTBEAT_SECONDS:
            return self._outbox.due(now)
        self._streams.mark_silent()
        return [*self._outbox.due(now), self._heartbeat(now)]

    def farewell(self) -> list[Record]:
        """The last records of a worker that stops cleanly."""
        self.beat("stopped")
        return [*self._outbox.flush(_FAREWELL_BUDGET), self._heartbeat(monotonic())]

    def beat(self, state: WorkerState) -> None:
        self._vitals.beat_at = monotonic()
        if state != self._vitals.state:
            self._vitals.state, self._vitals.progress_at = state, monotonic()

    def committed(self, seconds: float) -> None:
        self._vitals.progress_at = monotonic()
        self._metrics.commits.observe(seconds)

    def restored(self, seconds: float) -> None:
        self._metrics.restores.observe(seconds)

    def lag(self, input: int, journal: int) -> None:
        if not self._vitals.input_lag + self._vitals.journal_lag:
            self._vitals.progress_at = monotonic()
        self._vitals.input_lag, self._vitals.journal_lag = input, journal

    def gap(self, source: Source, lost: int) -> None:
        self._vitals.lost += lost
        self._vitals.gap_at = monotonic()
        self._vitals.gap = (
            f"retention deleted {lost} unread records of {source.name} partition {source.partition}"
        )

    def _erase(self, shard: int, streams: list[str]) -> None:
        """The summary of a stream that is no longer known is a tombstone."""
        self._streams.forget(streams)
        self._decisions.forget(streams)
        self._streams.lane.mark(streams)
        self._decisions.lane.mark(streams)
        learner = self._streams.learners[shard]
        for model in set(map(learner.config.model_name, streams)):
            self._models.mark(model, learner.models)

    def _heartbeat(self, now: float) -> Record:
        vitals, decided = self._vitals, sum(self._decisions.by_reason().values())
        (then, decided_then), self._last_heartbeat = self._last_heartbeat, (now, decided)
        heartbeat = Heartbeat(
            worker=self._worker,
            time=datetime.now(UTC),
            state=vitals.state,
            problem=vitals.why_not_ready(monotonic()),
            address=self.address,
            shards=sorted(self._streams.learners),
            rate=(decided - decided_then) / (now - then) if now > then else 0,
            lag=vitals.input_lag + vitals.journal_lag,
            rejected=vitals.rejected.total(),
            delay=self._streams.lane.delay(),
        )
        return record("worker", self._worker, heartbeat)
