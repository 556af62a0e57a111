"""An application with topics of its own on a broker: its workers, its input and its output."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from secrets import token_hex

import confluent_kafka
import orjson
from kafka import KafkaAdminClient, OffsetSpec, TopicPartition
from kafka.admin import ConfigResource

from bayestream.service.intake import Intake
from bayestream.service.kafka import worker
from bayestream.service.kafka.holdings import Worker
from bayestream.service.learner import warm_up
from bayestream.service.monitor import Monitor
from bayestream.service.settings import load_config

CLIENTS = ("kafka-python", "confluent-kafka")
PROGRAM = (sys.executable, "-m", "bayestream.service")
PATIENCE = 120  # seconds: only a test that is failing waits this long

EAGER_COMPACTION = {
    "segment.ms": "100",
    "min.cleanable.dirty.ratio": "0.01",
    "delete.retention.ms": "100",
}


def until(condition, what="the condition", seconds=PATIENCE):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.05)
    return value


class Process:
    """A worker started as users start it."""

    def __init__(self, config_path, environment, program):
        self._log_path = config_path.with_suffix(".log")
        command = [*program, "run", config_path]
        with self._log_path.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log, env=environment)

    @property
    def log(self):
        return self._log_path.read_text()

    def signal(self, number):
        self.process.send_signal(number)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Returns the exit code."""
        self.signal(signal.SIGTERM)
        return self.process.wait(PATIENCE)


class Application:
    """`settings` is TOML for the other sections. Keywords are keys of `[kafka]`."""

    def __init__(self, broker, settings="", **kafka):
        self.broker, self.settings = broker, settings
        self.name = name = f"app-{token_hex(4)}"
        self.kafka = {
            "bootstrap_server": broker.address,
            "application": name,
            "input": f"{name}-in",
            "output": f"{name}-out",
            "dead_letters": f"{name}-rejected",
            "shards": 2,
            **kafka,
        }
        self.processes = []
        self._threads = []
        self._stack = ExitStack()
        self._folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory()))
        self.client_settings = {"bootstrap.servers": broker.address, "log_level": 0}
        self.client_settings["reconnect.backoff.max.ms"] = 500
        self._readers = {}
        self._counted = self._decided = 0

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        for process in self.processes:
            process.kill()
            if error:
                print(process.log, file=sys.stderr)
        self._stack.close()

    def write_config(self, **kafka):
        keys = "".join(f"{key} = {json.dumps(it)}\n" for key, it in (self.kafka | kafka).items())
        path = self._folder / f"{token_hex(4)}.toml"
        path.write_text(f"{self.settings}\n[monitor]\nport = 0\n[kafka]\n{keys}")
        return path

    @property
    def config(self):
        return load_config(self.write_config())

    def topic(self, role):
        return f"{self.name}-{role}"

    def start(self, environment=None, program=PROGRAM, **kafka):
        warm_up(self.config.learner())  # so that no wait for the process includes a compilation
        self.processes.append(Process(self.write_config(**kafka), environment, program))
        return self.processes[-1]

    @contextmanager
    def working(self, **kafka):
        """A worker in a thread, which starts sooner than a process. Raises what it raises."""
        config, name = load_config(self.write_config(**kafka)), token_hex(4)
        warm_up(config.learner())
        with Monitor(config, name) as monitor, ThreadPoolExecutor(1) as pool:
            state = Worker(config, name, monitor, Intake(config))
            self._threads.append(thread := pool.submit(worker.persist, state))
            try:
                yield state
            finally:
                state.stopping = True
                self._threads.remove(thread)
            thread.result()

    def run_until_refused(self, **kafka):
        with self.working(**kafka):
            self.until(lambda: False, "a refusal", seconds=30)

    def until(self, condition, what="the condition", seconds=PATIENCE):
        def check():
            for thread in self._threads:
                if thread.done():
                    thread.result()
            return condition()

        return until(check, what, seconds)

    @contextmanager
    def admin(self):
        with KafkaAdminClient(bootstrap_servers=self.broker.address) as admin:
            yield admin

    def create(self, role, partitions=1, settings=None):
        wanted = {self.topic(role): {"num_partitions": partitions, "configs": settings or {}}}
        with self.admin() as admin:
            admin.create_topics(wanted, wait_for_metadata=True)

    def alter(self, role, settings):
        with self.admin() as admin:
            resource = ConfigResource("TOPIC", self.topic(role), settings)
            assert admin.alter_configs([resource])["topic"][self.topic(role)] == "OK"

    def extent(self, role):
        """The first and the end offset of each of a topic's partitions."""
        with self.admin() as admin:
            (topic,) = admin.describe_topics([self.topic(role)])
            partitions = [TopicPartition(topic["name"], n) for n in range(len(topic["partitions"]))]
            starts, ends = (
                admin.list_partition_offsets(dict.fromkeys(partitions, which))
                for which in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
            )
        return [(starts[at].offset, ends[at].offset) for at in partitions]

    def lag(self):
        """The records of the input and the journal that the group has not committed."""
        with self.admin() as admin:
            committed = admin.list_group_offsets(self.name)[self.name]
            ends = admin.list_partition_offsets(dict.fromkeys(committed, OffsetSpec.LATEST))
        return sum(ends[at].offset - commit.offset for at, commit in committed.items())

    def producer(self, **settings):
        """Keeps order without idempotence, which takes half a second to start."""
        return confluent_kafka.Producer(self.client_settings | {"max.in.flight": 1} | settings)

    def send(self, messages, role="in", key=None, timestamp=None, partition=-1, **settings):
        """`key` and `timestamp` are functions of a message. With no key, records are scattered."""
        failures = []
        settings = {
            "sticky.partitioning.linger.ms": 0,
            "queue.buffering.max.messages": 0,
        } | settings
        settings |= {"delivery.report.only.error": True}
        producer = self.producer(**settings, on_delivery=lambda error, _: failures.append(error))
        for message in messages:
            value = orjson.dumps(message) if isinstance(message, dict | list) else message
            stamp = timestamp(message) if timestamp else 0
            producer.produce(
                self.topic(role), value, key and key(message), partition, timestamp=stamp
            )
        assert (producer.flush(PATIENCE), failures) == (0, [])

    def records(self, role="out"):
        """All the committed records of a topic that have come so far, as Kafka messages."""
        if role not in self._readers:
            if not (width := len(self.extent(role))):
                return []
            self._readers[role] = self._open_reader(role, width), []
        consumer, records = self._readers[role]
        while fetched := consumer.consume(50_000, 0):
            records += (record for record in fetched if not record.error())
        return records

    def messages(self, kind, role="out"):
        sign = b'"type":"%s"' % kind.encode()
        values = (record.value() for record in self.records(role))
        return [orjson.loads(value) for value in values if sign in value]

    def decided(self):
        """How many decisions have come so far."""
        fresh = self.records()[self._counted :]
        self._counted += len(fresh)
        self._decided += sum(record.value().count(b'"type":"decision"') for record in fresh)
        return self._decided

    def await_decisions(self, count):
        self.until(lambda: self.decided() >= count, f"{count} decisions")

    def read_to_end(self, role="out"):
        """Waits until `records` has all that has been written to the topic."""
        extent = self.extent(role)

        def reached():
            self.records(role)
            consumer = self._readers[role][0]
            positions = consumer.position(sorted(consumer.assignment()))
            return all(
                max(at.offset, start) >= end
                for at, (start, end) in zip(positions, extent, strict=True)
            )

        self.until(reached, f"the end of {self.topic(role)}")

    def reread(self, role):
        """What a topic holds now, after any trimming and compaction."""
        self._readers.pop(role, None)
        if self.extent(role):
            self.read_to_end(role)
        return self.records(role)

    def _open_reader(self, role, width):
        settings = {"group.id": "test", "enable.auto.commit": False, "fetch.wait.max.ms": 50}
        settings |= {"fetch.queue.backoff.ms": 10, "isolation.level": "read_committed"}
        consumer = confluent_kafka.Consumer(self.client_settings | settings)
        start = confluent_kafka.OFFSET_BEGINNING
        consumer.assign(
            [confluent_kafka.TopicPartition(self.topic(role), n, start) for n in range(width)]
        )
        return self._stack.enter_context(closing(consumer))
