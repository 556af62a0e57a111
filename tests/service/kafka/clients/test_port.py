"""What both clients promise, with the defects that kafka-python must be guarded against."""

import struct
import time
from contextlib import ExitStack, closing

import pytest
from kafka import OffsetAndMetadata, TopicPartition
from kafka.admin import MemberToRemove

from bayestream.service.kafka.clients import library
from bayestream.service.kafka.clients.port import BrokerError, Commit, Partition
from tests.broker.application import EAGER_COMPACTION, until

pytestmark = pytest.mark.usefixtures("client")


class Clients:
    def __init__(self, app, stack):
        self._config, self._stack = app.config.kafka, stack
        self.at = Partition(app.topic("in"), 0)

    def consumer(self, *topics, name="a"):
        consumer = library(self._config).Consumer(self._config, name, 0.05, topics)
        return self._stack.enter_context(closing(consumer))

    def member(self):
        consumer = self.consumer(self.at.topic)
        until(lambda: not consumer.poll(0.1) and consumer.membership, "an assignment")
        return consumer

    def producer(self, timeout=None, name="writer"):
        name = f"{self._config.application}-{name}"
        producer = library(self._config).Producer(self._config, name, timeout)
        return self._stack.enter_context(closing(producer))

    def read(self, consumer, start, end):
        """Rows of value, key, offset and timestamp."""
        consumer.read_from({self.at: start})
        rows = []

        def reached():
            rows.extend(zip(*consumer.poll(0.1).get(self.at, ()), strict=True))
            return consumer.positions()[self.at] >= end

        until(reached, f"offset {end}")
        return rows

    def write(self, producer, *values, key=b"key"):
        producer.begin()
        producer.send(self.at, [key] * len(values), values)
        producer.flush()


@pytest.fixture
def clients(app):
    app.create("in")
    with ExitStack() as stack:
        yield Clients(app, stack)


def end_of(app):
    return app.extent("in")[0][1]


def test_what_is_sent_is_what_an_independent_client_reads(app, clients):
    sizes = [0, 1, 63, 64, 8191, 8192, 70_000, 850_000, 850_000, *range(20_000)[::400]] + [5] * 9000
    pairs = [(b"k" * (size % 200) or None, b"v" * size) for size in sizes] + [(b"gone", None)]
    producer, before = clients.producer(), time.time() * 1000
    producer.send(clients.at, *zip(*pairs, strict=True))
    producer.flush()
    app.read_to_end("in")
    records = app.records("in")
    assert [(record.key(), record.value()) for record in records] == pairs
    assert [record.offset() for record in records] == list(range(len(pairs)))
    assert all(before - 1 <= record.timestamp()[1] <= time.time() * 1000 for record in records)


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_compressed_input_is_read_from_any_offset(app, clients, codec):
    rows = [
        (b"reading " * n or None, b"k%d" % n if n % 3 else None, n, 5000 - n) for n in range(99)
    ]
    producer = app.producer(**{"compression.type": codec, "linger.ms": 100})
    for value, key, _, timestamp in rows:
        producer.produce(clients.at.topic, value, key, timestamp=timestamp, headers={"h": b"\xff"})
    producer.flush()
    consumer = clients.consumer()
    assert clients.read(consumer, 0, 99) == rows
    assert clients.read(consumer, 40, 99) == rows[40:]


def test_the_brokers_timestamp_is_used_where_it_sets_one(app, clients):
    app.alter("in", {"message.timestamp.type": "LogAppendTime"})
    time.sleep(0.5)
    app.send([b"a", b"b"], timestamp=lambda _: 1000)
    assert [row[3] > 10**12 for row in clients.read(clients.consumer(), 0, 2)] == [True, True]


def test_aborted_records_are_passed_over_even_at_the_end(app, clients):
    first = clients.producer(60)
    clients.write(first, b"kept")
    first.commit()
    clients.write(first, b"lost")
    second = clients.producer(60)
    clients.write(second, b"also kept")
    second.commit()
    clients.write(second, b"lost too")
    clients.producer(60)
    rows = clients.read(clients.consumer(), 0, 8)
    assert [row[0] for row in rows] == [b"kept", b"also kept"]


def test_an_abort_marker_that_compaction_has_emptied_is_passed_over(app, clients, broker):
    app.alter("in", {"cleanup.policy": "compact", **EAGER_COMPACTION})
    clients.write(clients.producer(60, "crashed"), b"lost")
    clients.producer(60, "crashed")
    producer = clients.producer()

    def compacted():
        producer.send(clients.at, [b"key"], [b"last"])
        producer.flush()
        return _has_empty_marker(broker.folder / "data" / f"{clients.at.topic}-0")

    until(compacted, "an empty marker")
    assert {row[0] for row in clients.read(clients.consumer(), 0, end_of(app))} == {b"last"}


def _has_empty_marker(folder):
    try:
        batch = (folder / "00000000000000000000.log").read_bytes()
    except FileNotFoundError:  # the cleaner is swapping it
        return False
    while len(batch) >= 61:
        length, attributes, count = struct.unpack_from(">8xi9xh34xi", batch)
        if attributes & 0x20 and count == 0:
            return True
        batch = batch[12 + length :]
    return False


@pytest.mark.parametrize("idle_polls", [0, 3])
def test_a_paused_partition_goes_on_from_where_it_was(app, clients, idle_polls):
    app.send([b"1", b"2"])
    consumer = clients.consumer()
    clients.read(consumer, 0, 2)
    for _ in range(idle_polls):  # in which it is told of the partition's end
        assert not consumer.poll(0.1)
    consumer.pause(clients.at)
    app.send([b"3", b"4"])
    assert not consumer.poll(0.3)
    consumer.resume(clients.at)
    assert until(lambda: consumer.poll(0.1))[clients.at].values[0] == b"3"


def test_deleted_records_are_never_skipped_silently(app, clients):
    app.send([b"1", b"2", b"3"])
    with app.admin() as admin:
        admin.delete_records({TopicPartition(*clients.at): 2})
    with pytest.raises(BrokerError):
        clients.read(clients.consumer(), 0, 3)


def test_an_evicted_member_cannot_commit(app, clients):
    consumer, producer = clients.member(), clients.producer(60)
    with app.admin() as admin:
        (member,) = admin.describe_groups([app.name])[app.name]["members"]
        admin.remove_group_members(app.name, [MemberToRemove(member_id=member["member_id"])])
    time.sleep(1.5)  # its heartbeats learn of it, and it forgets its generation
    clients.write(producer, b"twice")
    with pytest.raises(BrokerError):
        producer.send_offsets({clients.at: Commit(1, "stamp")}, consumer.membership)


def test_offsets_that_another_client_committed_are_read_whatever_their_metadata(app, clients):
    clients.member().close()  # the group now has a coordinator
    app.create("wide", partitions=100)
    # What lies in memory past the metadata's end varies with its length.
    commits = {
        Partition(app.topic("wide"), n): OffsetAndMetadata(7, "s" * n, -1) for n in range(100)
    }
    with app.admin() as admin:
        admin.alter_group_offsets(app.name, {TopicPartition(*at): commits[at] for at in commits})
    consumer = clients.member()
    for _ in range(20):
        found = until(lambda: consumer.committed(commits))
        assert [commit.offset for commit in found.values()] == [7] * 100


@pytest.mark.parametrize("paused", [False, True])
def test_a_partition_that_comes_back_is_read_only_from_the_offset_given(app, clients, paused):
    app.send([b"1", b"2"])
    consumer = clients.member()
    before = consumer.membership
    clients.read(consumer, 0, 2)
    if paused:
        consumer.pause(clients.at)
    newcomer = clients.consumer(clients.at.topic, name="z")  # the first by name gets the partition

    def rebalanced():
        consumer.poll(0.05)
        newcomer.poll(0.05)
        return consumer.membership not in (None, before) and newcomer.membership

    until(rebalanced, "a rebalance")
    app.send([b"3"])
    assert not consumer.poll(0.5)
    assert [row[0] for row in clients.read(consumer, 0, 3)] == [b"1", b"2", b"3"]


def test_a_join_that_ends_between_two_polls_counts(clients):
    consumer = clients.consumer(clients.at.topic)
    until(lambda: not consumer.poll(0) and consumer.membership, "an assignment", seconds=30)


def test_offsets_are_not_told_while_a_transaction_may_change_them(clients):
    consumer, producer = clients.member(), clients.producer(60)
    assert until(lambda: consumer.committed([clients.at]) == {})
    producer.begin()
    producer.send_offsets({clients.at: Commit(7, "stamp")}, consumer.membership)
    assert consumer.committed([clients.at]) is None
    producer.commit()
    assert until(lambda: consumer.committed([clients.at])) == {clients.at: Commit(7, "stamp")}


def test_a_lost_batch_fails_the_flush(clients):
    producer = clients.producer()

    def send_too_much():
        producer.send(clients.at, [None], [bytes(2**21)])
        producer.flush()

    with pytest.raises(BrokerError):
        send_too_much()


@pytest.mark.parametrize("count", [1, 5000])
def test_a_transaction_that_the_broker_has_aborted_fails_before_its_commit(app, clients, count):
    producer = clients.producer(1)
    clients.write(producer, b"first half")
    until(lambda: end_of(app) == 2, "the broker's abort marker")

    def go_on():
        producer.send(clients.at, [None] * count, [b"second half"] * count)
        producer.flush()

    with pytest.raises(BrokerError):
        go_on()


@pytest.mark.timeout(120)
def test_no_call_waits_for_ever_on_a_dead_broker(clients, broker):
    consumer = clients.member()
    steps = {
        clients.producer(2, "commit"): lambda producer: producer.commit(),
        clients.producer(2, "offsets"): lambda producer: producer.send_offsets(
            {clients.at: Commit(1, "")}, consumer.membership
        ),
    }
    for producer in steps:
        clients.write(producer, b"value")
    with broker.killed():
        for producer, step in steps.items():
            with pytest.raises(BrokerError):
                step(producer)


def test_a_position_never_passes_the_end(app, client):
    app.create("in")
    app.send([{"features": {}}] * 3)
    partition, config = Partition(app.topic("in"), 0), app.config.kafka
    with closing(library(config).Consumer(config, "test", 0.02)) as consumer:
        consumer.read_from({partition: 0})
        app.until(lambda: consumer.poll(0.1))
        for _ in range(5):
            consumer.poll(0.1)
        assert consumer.positions() == {partition: 3}
