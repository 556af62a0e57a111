import subprocess
import sys
import time
from contextlib import closing

import pytest

from bayestream.schemas.config import Config
from bayestream.service.errors import UserError
from bayestream.service.kafka import cluster, reader, sender
from tests.broker import free_port
from tests.broker.application import until


@pytest.mark.usefixtures("client")
def test_a_keys_records_stay_in_order_on_one_partition(app):
    app.create("in", partitions=4)
    records = [(b"key-%d" % (number % 7), b"%d" % number) for number in range(5000)]
    assert sender.send(app.config, app.topic("in"), records) == 5000
    arrived = app.reread("in")
    assert len({(it.key(), it.partition()) for it in arrived}) == 7
    by_key = sorted(((it.key(), it.value()) for it in arrived), key=lambda pair: pair[0])
    assert by_key == sorted(records, key=lambda pair: pair[0])


@pytest.mark.usefixtures("client")
def test_a_slow_source_is_delivered_as_it_goes_to_a_topic_made_for_it(app):
    def slowly():
        yield None, b"first"
        until(lambda: app.records("in"), "the first record", seconds=20)
        yield None, b"second"
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sender.send(app.config, app.topic("in"), slowly())
    assert [record.value() for record in app.reread("in")] == [b"first", b"second"]


def test_a_record_that_the_topic_cannot_take_is_named(app):
    with pytest.raises(UserError, match="record 2 has 2000000 bytes"):
        sender.send(app.config, app.topic("in"), [(None, b"small"), (None, bytes(2_000_000))])


def test_an_absent_broker_gets_one_line():
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(UserError, match=f"^cannot reach Kafka at {address}: [^\n]*refused$"):
        sender.send(Config(kafka={"bootstrap_server": address}), "topic", [])


@pytest.mark.usefixtures("client")
def test_a_sample_is_shared_among_the_partitions_that_have_records(app):
    app.create("in", partitions=3)
    app.send([b"few"] * 2, partition=0)
    app.send([b"many"] * 50, partition=2)
    assert reader.sample(app.config, app.topic("in"), 10).values == [b"few"] * 2 + [b"many"] * 8
    with pytest.raises(UserError, match="does not exist"):
        reader.sample(app.config, app.topic("absent"), 10)


def test_a_program_can_exit_in_the_middle_of_following(app):
    app.create("in")
    program = f"""
from bayestream.schemas.config import Config
from bayestream.service.kafka import reader
batches = reader.follow(Config(kafka={app.kafka}), "{app.topic("in")}")
next(batches)
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0


@pytest.mark.usefixtures("client")
def test_following_outlasts_an_absent_topic_and_a_broker_that_goes_away(app, broker, monkeypatch):
    monkeypatch.setattr(cluster, "REQUEST_SECONDS", 2)
    values = []

    def follow_until(condition):
        deadline = time.monotonic() + 60
        for batch in batches:
            values.extend(value for _, value, _ in batch.records)
            if condition(batch):
                return
            assert time.monotonic() < deadline

    with closing(reader.follow(app.config, app.topic("in"))) as batches:
        assert next(batches) == ([], True, True)
        app.create("in")
        app.send([b"1", None], key=lambda _: b"key")
        follow_until(lambda batch: len(values) == 2 and batch.caught_up)
        with broker.frozen():
            follow_until(lambda batch: not batch.connected)
        app.send([b"2"])
        follow_until(lambda batch: len(values) >= 3)
    assert values == [b"1", None, b"2"]
