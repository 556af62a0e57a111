"""The seeded fault run: `python -m tests.broker.chaos`.

Readings go in bursts to one to three workers. A fault strikes during each burst, while workers may
still be recovering from the last. At the end, all output must equal that of one clean run.
"""

import argparse
import random
import signal
import time
from collections import Counter
from contextlib import suppress

from kafka.errors import KafkaError

from tests.broker import Broker, oracle
from tests.broker.application import CLIENTS, EAGER_COMPACTION, Application
from tests.broker.trio import Trio

MAX_WORKERS = 3
SHARDS = 4
SETTINGS = '[streams."fan-*"]\ngroup = "fans"'
KEYED = [f"pump-{number}" for number in range(8)]  # with ids, and labels that come late
SCATTERED = ["tank", "valve", "fan-1", "fan-2"]  # with neither keys nor ids
LABEL_DELAY = 40  # readings
SLOW_COMPACTION = {"segment.ms": "600000"}
OUTLASTS_AN_OUTAGE = {"delete.retention.ms": "60000"}  # or Kafka's replicas diverge


class Run:
    def __init__(self, app, clients, seed):
        self.app, self.clients, self.random = app, clients, random.Random(seed)
        self.workers, self.sent, self.readings = [], [], 0
        self.compacting = False

    def send_burst(self, count):
        keyed = oracle.readings(count // 2, KEYED, self.readings, ids=True)
        scattered = oracle.readings(count - len(keyed), SCATTERED, self.readings + len(keyed))
        keyed = list(_with_late_labels(keyed))
        self.app.send(keyed, key=oracle.by_stream)
        self.app.send(scattered)
        self.sent += keyed + scattered
        self.readings += count

    def await_progress(self):
        before = self.app.decided()
        self.await_that(lambda: self.app.decided() > before or before >= self.readings)

    def await_that(self, condition):
        def check():
            for worker in self.workers:
                assert worker.process.poll() is None, f"a worker died:\n{worker.log}"
            return condition()

        self.app.until(check, "decisions")

    def has_caught_up(self):
        with suppress(KafkaError):  # a broker that has just started may not have loaded the group
            return self.app.lag() == 0

    def start_worker(self):
        self.workers.append(self.app.start(client=self.random.choice(self.clients)))

    def remove_worker(self):
        worker = self.workers.pop(self.random.randrange(len(self.workers)))
        if not self.workers or self.random.random() < 0.5:
            self.start_worker()
        return worker

    def kill(self):
        self.remove_worker().kill()

    def stop(self):
        worker = self.remove_worker()
        assert worker.stop() in (0, -signal.SIGTERM), worker.log  # if it had not yet started up

    def join(self):
        if len(self.workers) == MAX_WORKERS:
            self.workers.pop(0).kill()
        self.start_worker()

    def freeze(self):
        """For less than its timeouts, or for more."""
        worker = self.random.choice(self.workers)
        worker.signal(signal.SIGSTOP)
        time.sleep(self.random.uniform(0.5, 5))
        worker.signal(signal.SIGCONT)

    def restart_broker(self):
        self.app.broker.restart()

    def toggle_compaction(self):
        self.compacting = not self.compacting
        settings = EAGER_COMPACTION if self.compacting else SLOW_COMPACTION
        if isinstance(self.app.broker, Trio):
            settings = settings | OUTLASTS_AN_OUTAGE
        for role in ("state", "cursors"):
            self.app.alter(role, settings)


FAULTS = {
    "kill -9": (Run.kill, 7),
    "freeze": (Run.freeze, 5),
    "join": (Run.join, 3),
    "stop": (Run.stop, 2),
    "compaction": (Run.toggle_compaction, 2),
    "broker restart": (Run.restart_broker, 1),
}
"""Each with its weight."""


def _with_late_labels(readings):
    labels = [
        {"stream": reading["stream"], "id": reading["id"], "label": reading.pop("label")}
        for reading in readings
    ]
    for row, reading in enumerate(readings):
        yield reading
        if row >= LABEL_DELAY:
            yield labels[row - LABEL_DELAY]


def run(broker, client, readings, faults, seed, say=lambda _: None):
    """Raises AssertionError unless the output is exact. Returns how many of each fault struck."""
    timers = {"session_timeout": "2s", "transaction_timeout": "2s", "checkpoint_interval": "3s"}
    with Application(broker, SETTINGS, shards=SHARDS, **timers) as app:
        chaos = Run(app, CLIENTS if client == "both" else [client], seed)
        weights = [weight for _, weight in FAULTS.values()]
        plan = [*FAULTS, *chaos.random.choices(list(FAULTS), weights, k=faults)][:faults]
        chaos.random.shuffle(plan)
        app.create("in", partitions=4)
        chaos.start_worker()
        chaos.await_that(lambda: "running" in chaos.workers[0].log)

        for done, fault in enumerate(plan):
            chaos.send_burst(readings * (done + 1) // faults - chaos.readings)
            if chaos.random.random() < 0.75:
                chaos.await_progress()
            time.sleep(chaos.random.uniform(0, 0.1))
            say(f"{done + 1:3} {fault:14} {app.decided():9,} of {chaos.readings:,} decided")
            FAULTS[fault][0](chaos)

        chaos.await_that(lambda: app.decided() >= readings)
        chaos.await_that(chaos.has_caught_up)
        for worker in chaos.workers:
            worker.stop()
        with app.working() as last:  # publishes any posteriors that a worker took with it
            app.until(lambda: len(last.shards) == SHARDS)
        say("comparing with a clean run")
        oracle.assert_exact(app, chaos.sent)
    return Counter(plan)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--client", choices=[*CLIENTS, "both"], default=CLIENTS[0])
    parser.add_argument("--readings", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--brokers", type=int, choices=[1, 3], default=1)
    options, started = vars(parser.parse_args()), time.monotonic()
    with Trio() if options.pop("brokers") == 3 else Broker() as broker:
        struck = run(broker, **options, say=lambda line: print(line, flush=True))
    faults = ", ".join(f"{fault} ×{count}" for fault, count in struck.most_common())
    seconds = time.monotonic() - started
    print(f"exact: {options['readings']:,} readings in {seconds:.0f} s under {faults}")


if __name__ == "__main__":
    main()
