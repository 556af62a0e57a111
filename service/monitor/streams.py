"""The fleet's rows: one summary per stream, and a census of them."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from time import time

from bayestream.schemas.monitor import StreamSummary
from bayestream.service.learner import Learner, Report, Tally
from bayestream.service.monitor.models import ModelSummaries
from bayestream.service.monitor.outbox import Lane
from bayestream.service.monitor.records import Record, record

_RATE_MEMORY = 0.8  # the weight that a summary's rate passes on to the next
_GAPS_TO_SILENCE = 5


@dataclass(slots=True)
class _Pulse:
    """What is remembered from a stream's last summary."""

    model: str
    seen: float
    readings: int
    lessons: tuple[int, ...] = ()
    recent_readings: float = 0.0
    recent_seconds: float = 0.0
    silent_at: float = float("inf")
    counted_as: tuple[str, ...] = ()

    def advance(self, seen: float, readings: int) -> None:
        if not self.readings:
            self.seen, self.readings = seen, readings
        elif seen > self.seen and readings > self.readings:
            self.recent_readings = _RATE_MEMORY * self.recent_readings + readings - self.readings
            self.recent_seconds = _RATE_MEMORY * self.recent_seconds + seen - self.seen
            self.seen, self.readings = seen, readings

    def rate(self) -> float | None:
        return self.recent_readings / self.recent_seconds if self.recent_seconds else None


class Streams:
    def __init__(self, silent_after: float, models: ModelSummaries, decisions: Lane) -> None:
        self.learners: dict[int, Learner] = {}
        self.shard_of: dict[str, int] = {}
        self.census: Counter[str] = Counter()
        """Streams by status, and those "alarming" and "silent", as last summarised."""
        self.lane = Lane(self._summarise, weight=8)
        self._silent_after = silent_after
        self._models, self._decisions = models, decisions
        self._pulses: dict[str, _Pulse] = {}
        self._members: defaultdict[str, set[str]] = defaultdict(set)  # of each group

    def touch(self, shard: int, streams: list[str]) -> None:
        self.shard_of.update(dict.fromkeys(streams, shard))
        self.lane.mark(streams)

    def forget(self, streams: list[str]) -> None:
        self.lane.drop(streams)
        for stream in streams:
            self.shard_of.pop(stream, None)
            if pulse := self._pulses.pop(stream, None):
                self.census.subtract(pulse.counted_as)
                self._members.pop(pulse.model, None)

    def observe(self, shard: int, report: Report) -> None:
        """A new alarm or drift goes first. Other news is too common in a large fleet to do so."""
        self.touch(shard, report.touched)
        for _, posterior in report.posteriors:
            model = posterior["stream"]
            self.lane.mark(self._members.get(model, ()))
            if posterior["convergence"]["status"] == "drifting":
                self.lane.hurry(model)
        if report.switched:
            batch = report.decisions
            alarming = map(batch.streams.__getitem__, set(batch.stream[batch.alarming].tolist()))
            for stream in set(report.switched).intersection(alarming):
                self.lane.hurry(stream)

    def mark_silent(self) -> None:
        """No message will call for the summary of a stream that has stopped."""
        now = time()
        self.lane.mark([name for name, pulse in self._pulses.items() if pulse.silent_at < now])

    def _summarise(self, stream: str) -> Record:
        if stream not in self.shard_of:
            return record("stream", stream, None)
        now, shard = time(), self.shard_of[stream]
        tally, models = self.learners[shard].tally(stream), self.learners[shard].models
        model, seen = models.names[tally.model], tally.last_clock / 1e6

        pulse = self._pulses.get(stream) or self._meet(stream, tally)
        pulse.advance(seen, tally.readings)
        rate = pulse.rate() or _lifelong_rate(tally)
        silent_at = seen + max(self._silent_after, _GAPS_TO_SILENCE / rate if rate else 0)
        silent = bool(seen) and silent_at < now
        pulse.silent_at = silent_at if silent_at >= now else float("inf")

        summary = StreamSummary(
            stream=stream,
            time=datetime.fromtimestamp(now, UTC),
            model=tally.model,
            shard=shard,
            status=models.status(model),
            learned=models.learned(model),
            readings=tally.readings,
            novel=tally.novel,
            labels=tally.labels,
            rate=0 if silent else rate,
            actions=tally.actions,
            sustained_action=tally.sustained_action,
            alarming=tally.alarming,
            alarms=tally.alarms,
            loss=tally.loss,
            recent_loss=tally.recent_loss,
            error=tally.error,
            last_seen=datetime.fromtimestamp(seen, UTC) if seen else None,
            silent=silent,
        )
        self._count(pulse, summary)
        if (lessons := (summary.learned, tally.labels, tally.corrections)) != pulse.lessons:
            pulse.lessons = lessons
            self._models.mark(tally.model, models)
        if summary.alarming or summary.status == "drifting":  # what people will look at
            self._models.lane.hurry(tally.model)
            self._decisions.hurry(stream)
        return record("stream", stream, summary)

    def _meet(self, stream: str, tally: Tally) -> _Pulse:
        if tally.model != stream:
            self._members[tally.model].add(stream)
        self._pulses[stream] = _Pulse(tally.model, tally.last_clock / 1e6, tally.readings)
        return self._pulses[stream]

    def _count(self, pulse: _Pulse, summary: StreamSummary) -> None:
        if summary.conditions() != pulse.counted_as:
            self.census.subtract(pulse.counted_as)
            pulse.counted_as = summary.conditions()
            self.census.update(pulse.counted_as)


def _lifelong_rate(tally: Tally) -> float | None:
    """Stands in until two summaries have been made, as after a restart."""
    seconds = (tally.last_clock - tally.first_clock) / 1e6
    return (tally.readings - 1) / seconds if seconds >= 1 else None
