"""Prometheus metrics. Every label takes its values from a fixed list, never from a message."""

from collections.abc import Iterator, Mapping
from time import monotonic
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from bayestream.schemas.monitor import WorkerState
from bayestream.schemas.posterior import Status
from bayestream.schemas.rejected import Fault
from bayestream.service.monitor.decisions import RecentDecisions
from bayestream.service.monitor.streams import Streams
from bayestream.service.monitor.vitals import Vitals

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    def __init__(self, vitals: Vitals, streams: Streams, decisions: RecentDecisions) -> None:
        self._vitals, self._streams, self._decisions = vitals, streams, decisions
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self.commits = self._histogram("commit_seconds", "Time to commit a transaction.")
        self.restores = self._histogram("restore_seconds", "Time to restore the shards gained.")

    def _histogram(self, name: str, meaning: str) -> Histogram:
        return Histogram(f"bayestream_{name}", meaning, buckets=_SECONDS, registry=self.registry)

    def collect(self) -> Iterator[Metric]:
        vitals, census = self._vitals, self._streams.census
        reasons = self._decisions.by_reason()
        yield _counter("decisions", "Readings decided.", reasons, "reason")
        rejected = {kind: vitals.rejected[kind] for kind in get_args(Fault)}
        yield _counter("rejected", "Dead letters.", rejected, "kind")
        yield _counter("retries", "Readings that came again, and were dropped.", vitals.retries)
        yield _counter("lost_records", "Records that retention deleted unread.", vitals.lost)

        lags = {"input": vitals.input_lag, "journal": vitals.journal_lag}
        yield _gauge("lag_records", "Records that wait to be read.", lags, "topic")
        states = {state: state == vitals.state for state in get_args(WorkerState)}
        yield _gauge("state", "1 for what the worker is doing.", states, "state")
        yield _gauge("ready", "1 if /readyz passes.", not vitals.why_not_ready(monotonic()))
        has_gap = bool(vitals.recent_gap(monotonic()))
        yield _gauge("retention_gap", "1 for an hour after records are found lost.", has_gap)
        yield _gauge("shards", "Shards that the worker owns.", len(self._streams.learners))

        statuses = {status: census[status] for status in get_args(Status)}
        yield _gauge("streams", "Streams, by convergence status.", statuses, "status")
        yield _gauge("alarming_streams", "Streams with a sustained alarm.", census["alarming"])
        yield _gauge("silent_streams", "Streams that have fallen silent.", census["silent"])
        yield _gauge(
            "monitor_delay_seconds", "A summary's wait for the budget.", self._streams.lane.delay()
        )


Values = float | Mapping[str, float]


def _counter(name: str, meaning: str, values: Values, label: str = "") -> Metric:
    return _family(CounterMetricFamily, name, meaning, values, label)


def _gauge(name: str, meaning: str, values: Values, label: str = "") -> Metric:
    return _family(GaugeMetricFamily, name, meaning, values, label)


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    values: Values,
    label: str,
) -> Metric:
    if not isinstance(values, Mapping):
        return kind(f"bayestream_{name}", meaning, value=values)
    family = kind(f"bayestream_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
