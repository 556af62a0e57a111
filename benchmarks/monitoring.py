"""What monitoring costs a worker, and how quickly the dashboard answers."""

import argparse
import gc
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from unittest.mock import patch

import psutil

from bayestream.schemas.config import Config
from bayestream.service.dashboard.fleet import Fleet
from bayestream.service.dashboard.server import serving
from bayestream.service.intake import Intake, Records
from bayestream.service.journal import Events, Source
from bayestream.service.learner import Learner, warm_up
from bayestream.service.listening import listen
from bayestream.service.monitor import Monitor
from bayestream.service.publisher import Publisher
from benchmarks import workloads
from benchmarks.ratios import alternate, print_ratio
from benchmarks.track import Track
from tests.broker import Broker
from tests.fetching import fetch

FLEETS = (8, 10_000)
POLL = 4000  # records
QUESTIONS = (
    "overview",
    "streams",
    "streams?sort=recent_loss&descending=true",
    "streams?search=s99",
    "stream?name=s0",
    "curves?model=s0&x=x0&y=x1",
)


def share(readings: int, repeats: int) -> None:
    """All of the monitor's calls, in a busy worker that has no Kafka to spend time on."""
    for streams in FLEETS:
        records = workloads.records("5x2", readings, streams)
        shares, rows, models = zip(*(_share(records) for _ in range(repeats)), strict=True)
        print(
            f"{streams:,} streams: the monitor takes {median(shares):.1%} of the loop "
            f"({min(shares):.1%}–{max(shares):.1%}), and summarises "
            f"{median(rows):,.0f} streams and {median(models):,.0f} models a second",
            flush=True,
        )


def worker(readings: int, repeats: int) -> None:
    """A real worker's rate, beside that of one with no budget for summaries."""
    with Broker() as broker:
        for streams in FLEETS:
            rate = partial(_rate, broker.address, workloads.records("5x2", readings, streams))
            runs = {"with": rate, "without": partial(rate, BAYESTREAM_MONITOR__TIME_SHARE="1e-9")}
            title = f"{streams:,} streams, readings a second with and without summaries"
            print_ratio(title, alternate(runs, repeats), *runs)


def api(readings: int, repeats: int) -> None:
    for streams in (10_000, 100_000):
        records, fleet = _fleet_records(streams), Fleet()
        loading = _seconds(partial(fleet.absorb, records))
        held = psutil.Process().memory_info().rss / 2**20
        print(f"{streams:,} streams: loaded in {loading:.1f} s, {held:,.0f} MiB in all", flush=True)
        with serving(fleet, listen("127.0.0.1", 0)) as url:
            for question in QUESTIONS:
                ask = partial(_ask, f"{url}/api/{question}")
                wait = median(_seconds(ask) for _ in range(3 * repeats))
                print(f"  /api/{question}: {1000 * wait:.0f} ms", flush=True)


def _share(records: list[workloads.Record]) -> tuple[float, float, float]:
    """And the streams and the models summarised in a second."""
    config = Config()
    learners = [
        Learner(config.learner(), 1 / config.kafka.shards) for _ in range(config.kafka.shards)
    ]
    publishers = [Publisher(learner, config.output) for learner in learners]
    monitor = Monitor(config, "benchmark")
    for shard, learner in enumerate(learners):
        monitor.own(shard, learner)

    kinds: Counter[bytes] = Counter()

    def summarise() -> None:
        kinds.update(key.partition(b"/")[0] for key, _ in monitor.due(time.monotonic()))

    started, monitoring = time.perf_counter(), 0.0
    for poll in _polls(config, records):
        for shard, events in poll:
            report = learners[shard].apply(events)
            publishers[shard].records(report)
            publishers[shard].due(time.monotonic())
            monitoring += _seconds(partial(monitor.observe, shard, report))
        monitoring += _seconds(summarise)
    seconds = time.perf_counter() - started
    return monitoring / seconds, kinds[b"stream"] / seconds, kinds[b"model"] / seconds


def _polls(
    config: Config, records: list[workloads.Record]
) -> Iterator[Iterator[tuple[int, Events]]]:
    intake = Intake(config)
    for start in range(0, len(records), POLL):
        keys, values = zip(*records[start : start + POLL], strict=True)
        now, offsets = time.time_ns() // 1000, range(start, start + len(keys))
        poll = Records(values, keys, offsets, [now // 1000] * len(keys))
        events, _ = intake.take(Source("benchmark", 0), poll, now)
        yield intake.by_shard(events, config.kafka.shards)


def _rate(address: str, records: list[workloads.Record], **environment: str) -> float:
    with patch.dict(os.environ, environment), Track(address, "kafka-python") as track:
        return track.rate(records)


def _fleet_records(streams: int) -> Iterator[tuple[bytes, bytes | None]]:
    """The records of one well-taught stream, under as many names."""
    config = Config()
    learner, monitor = Learner(config.learner()), Monitor(config, "benchmark")
    monitor.own(0, learner)
    for poll in _polls(config, workloads.records("5x2", 10_000, 1)):
        for _, events in poll:
            monitor.observe(0, learner.apply(events))
    own = dict(monitor.due(0) + monitor.due(2))
    return (
        (key.replace(b"/s0", b"/s%d" % at), value and value.replace(b'"s0"', b'"s%d"' % at))
        for at in range(streams)
        for key, value in own.items()
    )


def _ask(url: str) -> None:
    status, text = fetch(url)
    if status != 200:
        raise RuntimeError(f"{url}: {text}")


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


MEASURES = {measure.__name__: measure for measure in (share, worker, api)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measures", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--readings", type=int, default=500_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    warm_up(Config().learner())
    gc.freeze()  # as a worker does
    for name in options.measures:
        MEASURES[name](options.readings, options.repeats)


if __name__ == "__main__":
    main()
