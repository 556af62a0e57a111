"""One contender on its own pair of topics, and the ways to time it."""

import os
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from tempfile import TemporaryFile
from typing import Any, Self
from uuid import uuid4

import orjson
import psutil
from confluent_kafka import Consumer, IsolationLevel, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from benchmarks.peers import PEERS
from benchmarks.workloads import Record

PARTITIONS = 4
PATIENCE = 600  # seconds


class Track:
    """A contender is a peer's name, or the client that our worker is to use."""

    def __init__(self, address: str, contender: str, pack: int = 1) -> None:
        self._address, self._contender, self._pack = address, contender, pack
        self._name = f"bench-{uuid4().hex[:8]}"
        self._input, self._output = f"{self._name}-in", f"{self._name}-out"
        self._admin = AdminClient({"bootstrap.servers": address})

    def __enter__(self) -> Self:
        topics = [NewTopic(name, PARTITIONS) for name in (self._input, self._output)]
        for made in self._admin.create_topics(topics).values():
            made.result()
        self._log = TemporaryFile()
        self._process = self._start()
        self._reader = self._read_output()
        self._producer = Producer({"bootstrap.servers": self._address, "linger.ms": 0})
        # Start-up is measured apart, so wait until it has answered on every partition.
        for at in range(PARTITIONS):
            probe = {"stream": "probe", "id": str(at), "features": {"x": at}, "label": "c0"}
            self._producer.produce(self._input, orjson.dumps(probe), b"probe", partition=at)
        self._await(PARTITIONS)
        self._producer.flush()
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        self._reader.close()
        own = [name for name in self._admin.list_topics().topics if self._name in name]
        for deleted in self._admin.delete_topics(own).values():
            deleted.result()
        with self._log as log:
            log.seek(0)
            if b"waiting for it" in (said := log.read()):
                raise RuntimeError(f"the worker had to recover, so it was not timed: {said!r}")

    def rate(self, records: Sequence[Record]) -> float:
        """Readings a second, from when a backlog appears until its last decision can be read."""
        start = self._release(records)
        timeline = [(start, self._ends())]
        enough = sum(timeline[0][1]) + len(records)
        # Only offsets are watched meanwhile, since reading the output would take a core.
        while not _has_settled(timeline, enough):
            time.sleep(0.02)
            timeline.append((time.perf_counter(), self._ends()))
            self._check_alive(start)

        last = [-1] * PARTITIONS
        for record, _ in self._await(len(records) * self._pack):
            last[record.partition()] = record.offset()
        timeline.append((time.perf_counter(), self._ends()))  # had it only paused
        end = next(when for when, ends in timeline if all(map(int.__gt__, ends, last)))
        return len(records) * self._pack / (end - start)

    def latency(self, records: Sequence[Record], per_second: int) -> float:
        """The median seconds from sending a reading until its decision can be read."""
        sent, waits, start = {}, [], time.perf_counter()
        for at, (key, value) in enumerate(records):
            while (remaining := start + at / per_second - time.perf_counter()) > 0:
                for _, answer in self._answers(self._reader.consume(1, remaining)):
                    waits.append(time.perf_counter() - sent[answer["id"]])
            sent[orjson.loads(value)["id"]] = time.perf_counter()
            self._producer.produce(self._input, value, key)
        self._producer.flush()
        return statistics.median(waits)

    def idle_share(self) -> float:
        """Of one core."""
        time.sleep(3)
        return float(self._process.cpu_percent(10)) / 100

    def memory(self) -> int:
        return int(self._process.memory_info().rss)

    def _start(self) -> Any:
        if self._contender in PEERS:
            arguments = [self._contender, self._address, self._input, self._output]
            return psutil.Popen([sys.executable, "-m", "benchmarks.peers", *arguments])
        settings = {
            "KAFKA__APPLICATION": self._name,
            "KAFKA__INPUT": self._input,
            "KAFKA__OUTPUT": self._output,
            "KAFKA__DEAD_LETTERS": f"{self._name}-rejected",
            "KAFKA__CLIENT": self._contender,
            "OUTPUT__PACK": str(self._pack),
        }
        return psutil.Popen(
            [
                sys.executable,
                "-m",
                "bayestream.service",
                "run",
                "--bootstrap-server",
                self._address,
            ],
            env=os.environ | {f"BAYESTREAM_{key}": value for key, value in settings.items()},
            stderr=self._log,
        )

    def _read_output(self) -> Consumer:
        settings = {"bootstrap.servers": self._address, "group.id": f"{self._name}-reader"}
        reader = Consumer(settings | {"fetch.wait.max.ms": 50, "fetch.queue.backoff.ms": 10})
        reader.assign([TopicPartition(self._output, at, 0) for at in range(PARTITIONS)])
        return reader

    def _release(self, records: Sequence[Record]) -> float:
        """Writes the records in one transaction, so that they all appear at once."""
        self._reader.pause(self._reader.assignment())
        settings = {"bootstrap.servers": self._address, "transactional.id": f"{self._name}-feed"}
        producer = Producer(settings | {"queue.buffering.max.messages": 0})
        producer.init_transactions()
        producer.begin_transaction()
        for key, value in records:
            producer.produce(self._input, value, key)
        producer.flush()
        producer.commit_transaction()
        return time.perf_counter()

    def _ends(self) -> list[int]:
        wanted = {TopicPartition(self._output, at): OffsetSpec.latest() for at in range(PARTITIONS)}
        found = self._admin.list_offsets(wanted, isolation_level=IsolationLevel.READ_COMMITTED)
        return [found[partition].result().offset for partition in wanted]

    def _await(self, count: int) -> list[tuple[Any, dict[str, Any]]]:
        self._reader.resume(self._reader.assignment())
        start, answers = time.perf_counter(), []
        while len(answers) < count:
            answers += self._answers(self._reader.consume(10_000, 0.1))
            self._check_alive(start)
        if len({answer["id"] for _, answer in answers}) != count or len(answers) != count:
            raise RuntimeError(f"{self._contender} did not answer each reading once")
        return answers

    @staticmethod
    def _answers(records: Sequence[Any]) -> Iterator[tuple[Any, dict[str, Any]]]:
        for record in records:
            value = orjson.loads(record.value())
            for message in value if isinstance(value, list) else [value]:
                if "id" in message:
                    yield record, {"id": message["id"]}

    def _check_alive(self, since: float) -> None:
        if self._process.poll() is not None or time.perf_counter() - since > PATIENCE:
            raise RuntimeError(f"{self._contender} has stopped answering")


def _has_settled(timeline: list[tuple[float, list[int]]], enough: int) -> bool:
    """Posteriors have offsets too, so wait until no more than a trickle comes for a while."""
    earlier, latest = sum(timeline[-80:][0][1]), sum(timeline[-1][1])
    return earlier >= enough and latest - earlier < 5000
