"""Takeover and failover time, recovery time against age, and bounded memory and topics.

    python -m benchmarks.recovery takeover|failover|age|bounded [--client confluent-kafka]

Each runs workers with default settings on brokers with Kafka's own timers, and exits non-zero if
its claim does not hold.
"""

import argparse
import random
import re
import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, islice
from threading import Event

import orjson
import psutil

from benchmarks import workloads
from tests.broker import Broker
from tests.broker.application import CLIENTS, Application, Process
from tests.broker.trio import Trio

STREAMS = 64  # enough for every shard to have some
TAKEOVER_SECONDS = 20
FAILOVER_SECONDS = 60
LIVE_RATE = 1000  # readings a second
BURST = 100_000
MIB = 2**20
# Kafka frees trimmed segments every five minutes, which is longer than the run.
PROMPT_RETENTION = {"log.retention.check.interval.ms": 5000, "log.initial.task.delay.ms": 5000}
# Our own feed and reader would otherwise wait a minute for a silent broker.
WATCHFUL = {
    "topic.metadata.refresh.interval.ms": 1000,
    "socket.timeout.ms": 3000,
    "socket.connection.setup.timeout.ms": 2000,
}


def takeover(app: Application, options: argparse.Namespace) -> bool:
    """From kill -9 of one of two busy workers until every stream is decided again."""
    app.create("in", partitions=2)
    workers, waits = [app.start()], []
    with _live_traffic(app):
        for trial in range(options.trials):
            workers.append(app.start())
            app.until(lambda: "running" in workers[-1].log)
            time.sleep(random.Random(trial).uniform(5, 15))  # a journal to replay builds up
            workers.pop(trial % 2).kill()
            waits.append(_until_all_streams_are_decided(app, since=time.time()))
            print(f"takeover {trial + 1}: {waits[-1]:.1f} s", flush=True)
    print(f"median {statistics.median(waits):.1f} s, worst {max(waits):.1f} s")
    return max(waits) <= TAKEOVER_SECONDS


def failover(app: Application, options: argparse.Namespace) -> bool:
    """From the loss of each of three brokers in turn until every stream is decided again."""
    app.client_settings |= WATCHFUL
    app.create("in", partitions=3)
    worker, waits = app.start(), []
    app.until(lambda: "running" in worker.log)
    with _live_traffic(app):
        for number, broker in enumerate(app.broker.brokers, 1):
            for loss in (Broker.killed, Broker.frozen):
                time.sleep(10)  # the last one to be lost catches up
                _until_all_streams_are_decided(app, since=time.time())
                with loss(broker):
                    waits.append(_until_all_streams_are_decided(app, since=time.time()))
                print(f"broker {number} {loss.__name__}: {waits[-1]:.1f} s", flush=True)
    return max(waits) <= FAILOVER_SECONDS


def age(app: Application, options: argparse.Namespace) -> bool:
    """The time to restore all shards after kill -9, as the streams grow older."""
    app.create("in", partitions=4)
    worker, backlog, times = app.start(), _Backlog(app), []
    for step in range(1, 11):
        backlog.run_to(options.readings * step // 10)
        worker.kill()
        worker = app.start()
        times.append(_restore_seconds(app, worker))
        print(f"{backlog.sent:>12,} readings: restored in {times[-1]:.1f} s", flush=True)
    # A kill falls anywhere between two checkpoints, so single times vary.
    young, old = max(times[:5]), statistics.median(times[5:])
    print(f"worst of the first half {young:.1f} s, median of the second {old:.1f} s")
    return old <= 1.25 * young


def bounded(app: Application, options: argparse.Namespace) -> bool:
    """Memory, and the internal topics' bytes on the broker's disk, as readings go by."""
    app.create("in", partitions=4)
    worker, backlog = app.start(), _Backlog(app)
    roles = ("journal", "state", "cursors", "monitor")
    print(f"{'readings':>12}" + "".join(f"{name + ' MiB':>13}" for name in ("memory", *roles)))
    memory, disk = [], []
    for step in range(1, 21):
        backlog.run_to(options.readings * step // 20)
        sizes = [_disk_bytes(app, role) for role in roles]
        memory.append(psutil.Process(worker.process.pid).memory_info().rss)
        disk.append(sum(sizes))
        row = "".join(f"{size / MIB:13.0f}" for size in (memory[-1], *sizes))
        print(f"{backlog.sent:12,}{row}", flush=True)
    # Growth in proportion to the readings would make the second half's peak twice the first's.
    return max(memory[10:]) <= 1.25 * max(memory[:10]) and max(disk[10:]) <= 1.5 * max(disk[:10])


class _Backlog:
    def __init__(self, app: Application) -> None:
        app.until(lambda: "running" in app.processes[-1].log)
        self._app, self.sent = app, 0
        self._messages = workloads.messages("5x2", sys.maxsize, STREAMS)

    def run_to(self, total: int) -> None:
        while self.sent < total:
            burst = min(BURST, total - self.sent)
            self._app.send(islice(self._messages, burst), key=lambda message: message["stream"])
            self.sent += burst
        self._app.until(lambda: self._app.lag() == 0, "the backlog", seconds=600)


@contextmanager
def _live_traffic(app: Application) -> Iterator[None]:
    done = Event()

    def send() -> None:
        producer, start = app.producer(), time.monotonic()
        for number, message in zip(count(), workloads.messages("5x2", sys.maxsize, STREAMS)):
            if done.wait(max(start + number / LIVE_RATE - time.monotonic(), 0)):
                break
            message["id"] = f"{time.time():.6f}"
            producer.produce(app.topic("in"), orjson.dumps(message), str(message["stream"]))
            producer.poll(0)
        producer.flush()

    with ThreadPoolExecutor(1) as pool:
        sender = pool.submit(send)
        try:
            yield
        finally:
            done.set()
        sender.result()


def _until_all_streams_are_decided(app: Application, since: float) -> float:
    """Only readings sent after `since` count. Their ids are the times they were sent."""
    decided, seen = set(), len(app.records())

    def all_decided() -> bool:
        nonlocal seen
        fresh = app.records()[seen:]
        seen += len(fresh)
        messages = (orjson.loads(record.value()) for record in fresh)
        decided.update(it["stream"] for it in messages if float(it.get("id", 0)) > since)
        return len(decided) == STREAMS

    app.until(all_decided, "a takeover")
    return time.time() - since


def _restore_seconds(app: Application, worker: Process) -> float:
    return float(app.until(lambda: re.search(r"restored .* in ([\d.]+) s", worker.log))[1])


def _disk_bytes(app: Application, role: str) -> int:
    """As the broker reports it, which leaves out segments that only await their removal."""
    with app.admin() as admin:
        (broker,) = admin.describe_log_dirs([app.topic(role)])
    topics = (topic for folder in broker["log_dirs"] for topic in folder["topics"])
    return sum(part["partition_size"] for topic in topics for part in topic["partitions"])


def main() -> None:
    claims = {claim.__name__: claim for claim in (takeover, failover, age, bounded)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claim", choices=claims)
    parser.add_argument("--client", choices=CLIENTS, default=CLIENTS[0])
    parser.add_argument("--readings", type=int, default=10_000_000, help="for age and bounded")
    parser.add_argument("--trials", type=int, default=5, help="for takeover")
    options = parser.parse_args()
    timers = PROMPT_RETENTION if options.claim == "bounded" else {}
    with (
        (Trio if options.claim == "failover" else Broker)(timers=timers) as broker,
        Application(broker, client=options.client, shards=8) as app,
    ):
        holds = claims[options.claim](app, options)
    sys.exit(0 if holds else f"the claim of {options.claim} does not hold")


if __name__ == "__main__":
    main()
