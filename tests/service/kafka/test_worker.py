"""The worker's job when nothing goes wrong."""

import csv
import subprocess
import sys
import time

import numpy as np
import orjson
import pytest

from bayestream.service.kafka import topics
from tests.broker.oracle import assert_exact, by_stream, readings, same


def bayestream(*arguments):
    command = [sys.executable, "-m", "bayestream.service", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=True).stdout


@pytest.mark.usefixtures("client")
def test_real_readings_give_the_embedded_runs_decisions_and_numpys_posteriors(app, public_data):
    path = public_data / "streams" / "occupancy.csv"
    app.settings = '[model]\nfamily = "gaussian"'
    config = app.write_config()
    worker = app.start()
    bayestream("feed", path, "--config", config)
    app.await_decisions(20_560)
    assert worker.stop() == 0
    app.read_to_end()

    lines = map(orjson.loads, bayestream("run", config, "--input", path).splitlines())
    embedded = [message for message in lines if message["type"] == "decision"]
    assert len(embedded) == 20_560
    untimed = {"time": None}  # the file has no times, so each run gives its own
    decisions = app.messages("decision")
    assert same([it | untimed for it in decisions], [it | untimed for it in embedded])

    rows = list(csv.DictReader(path.read_text().splitlines()))
    last = {posterior["class"]: posterior for posterior in app.messages("posterior")}
    assert last.keys() == {row["label"] for row in rows}
    for label, posterior in last.items():
        names = list(posterior["parameters"])
        batch = np.array([[row[name] for name in names] for row in rows if row["label"] == label])
        assert posterior["n"] == len(batch)
        means = [posterior["parameters"][name]["mean"] for name in names]
        assert means == pytest.approx(batch.astype(float).mean(axis=0), rel=1e-9)
        # The prior is worth a few readings among these thousands.
        covariance = np.cov(batch.astype(float), rowvar=False)
        np.testing.assert_allclose(posterior["covariance"], covariance, rtol=2e-3)


@pytest.mark.usefixtures("client")
def test_bad_messages_become_dead_letters_and_their_neighbours_are_decided(app):
    first, last = readings(2)
    app.create("in")
    app.send([first, b"{", b"\xff\xfe", None, b"7", last])
    with app.working():
        app.await_decisions(2)
    app.read_to_end("rejected")
    letters = app.messages("rejected", "rejected")
    assert sorted(letter["origin"]["offset"] for letter in letters) == [1, 2, 3, 4]
    assert_exact(app, [first, last])


def test_one_keyless_stream_on_six_partitions_and_two_workers_has_one_model(app):
    sent = readings(3000, streams=["only"])
    app.create("in", partitions=6)
    with app.working() as one, app.working(client="confluent-kafka") as other:
        app.until(lambda: len(one.shards) == len(other.shards) == 1)
        app.send(sent)
        app.await_decisions(len(sent))
    assert all(end > 0 for _, end in app.extent("in"))
    assert_exact(app, sent)
    last = {posterior["class"]: posterior["n"] for posterior in app.messages("posterior")}
    assert sum(last.values()) == len(sent)


def test_the_clients_take_over_each_others_state_and_output_partitions(app):
    streams = [f"pump-{number}" for number in range(12)]
    app.create("in")
    app.create("out", partitions=5)
    sent = []
    for client in ("kafka-python", "confluent-kafka", "kafka-python"):
        sent += (more := readings(600, streams, start=len(sent)))
        app.send(more)
        with app.working(client=client):
            app.await_decisions(len(sent))
    assert_exact(app, sent)

    app.create("java", partitions=5)
    app.send([{"stream": name} for name in streams], "java", by_stream, partitioner="murmur2")
    app.read_to_end("java")
    places = [{(it.key(), it.partition()) for it in app.records(role)} for role in ("out", "java")]
    assert places[0] == places[1]


def test_a_groups_streams_teach_one_model(app):
    app.settings = '[streams."pump-*"]\ngroup = "pumps"'
    sent = readings(400, streams=[f"pump-{number}" for number in range(10)])
    app.create("in")
    app.send(sent)
    with app.working():
        app.await_decisions(len(sent))
    assert_exact(app, sent)
    assert {posterior["stream"] for posterior in app.messages("posterior")} == {"pumps"}


def test_time_passes_for_the_learner_when_no_message_comes(app):
    app.settings = '[labels]\nunlabelled = "ok"\nafter = "1s"'
    app.create("in")
    app.send({key: it[key] for key in ("stream", "features")} for it in readings(20, ["a"]))
    with app.working():
        app.until(lambda: any(posterior["n"] == 20 for posterior in app.messages("posterior")))


def test_a_partition_added_to_the_input_is_read(app):
    sent = readings(100)
    app.create("in")
    with app.working() as worker:
        app.until(lambda: worker.shards)
        with app.admin() as admin:
            admin.create_partitions({app.topic("in"): 3})
        app.until(lambda: len(app.extent("in")) == 3)
        app.send(sent)
        app.await_decisions(len(sent))
    assert_exact(app, sent)


def test_a_message_too_large_for_the_output_topic_is_set_aside(app, monkeypatch):
    monkeypatch.setattr(topics, "record_limit", lambda *_: 500)  # a decision fits, a posterior not
    sent = readings(20)
    app.create("in")
    app.send(sent)
    with app.working():
        app.await_decisions(len(sent))
    app.read_to_end("rejected")
    letters = app.messages("rejected", "rejected")
    assert letters
    assert not app.messages("posterior")
    assert all("max.message.bytes" in letter["reason"] for letter in letters)


def test_an_idle_worker_writes_nothing_but_its_heartbeat(app):
    app.create("in")
    app.send(readings(50))

    def ends_a_while_later():
        time.sleep(2.5)
        return [app.extent(role) for role in ("out", "journal", "cursors", "state")]

    with app.working():
        app.await_decisions(50)
        app.until(lambda: ends_a_while_later() == ends_a_while_later(), seconds=30)
        assert topics.monitor_topic(app.config) == app.topic("monitor")
        assert app.until(lambda: app.records("monitor"))
