"""Backlogs and gaps. The limits are scaled down with the data."""

import logging
import threading
import time
from contextlib import ExitStack
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from kafka import TopicPartition

from bayestream.service.intake import Intake
from bayestream.service.kafka import inbox, inflow
from bayestream.service.kafka.shard import Shard
from tests.broker.oracle import readings

DAY = 86_400_000  # ms
COUNT = 40_000


@pytest.fixture
def small_rounds(monkeypatch):
    monkeypatch.setattr(inbox, "ROUND_BYTES", 2**18)
    monkeypatch.setattr(inflow, "MAX_LEAD", 2000)
    monkeypatch.setattr(inflow, "MAX_JOURNAL_LAG", 2**19)


def spy_on_intake(monkeypatch):
    """The topic and last offset of each batch, in the order taken by all workers."""
    taken, take = [], Intake.take

    def noted(self, source, records, now):
        taken.append((source.name, records.offsets[-1]))
        return take(self, source, records, now)

    monkeypatch.setattr(Intake, "take", noted)
    return taken


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.usefixtures("client", "small_rounds")
def test_a_days_labels_keep_pace_with_their_readings(app, workers, monkeypatch):
    app.settings = '[model]\nfamily = "gaussian"'
    app.kafka["input"] = [app.topic("in"), app.topic("labels")]
    sent, start = readings(COUNT, ids=True), int(time.time() * 1000) - DAY
    labels = [{key: it[key] for key in ("stream", "id", "label")} for it in sent[::5]]
    for reading in sent:
        del reading["label"]

    def when(message):
        return start + int(message["id"][1:]) * DAY // COUNT

    # Of two workers, one gets partition 0 of each topic and the other partition 1.
    for role, messages, partition in (("in", sent, 0), ("labels", labels, 1)):
        app.create(role, partitions=2)
        app.send(messages, role, timestamp=when, partition=partition)

    taken, team = spy_on_intake(monkeypatch), []
    monkeypatch.setattr(inflow.Inflow, "survey", held_until_shared(team, workers))
    with ExitStack() as stack:
        team += [stack.enter_context(app.working()) for _ in range(workers)]
        app.await_decisions(COUNT)
        app.until(lambda: learned(app) == len(labels), "every label")

    reached = {app.topic("in"): 0, app.topic("labels"): 0}
    for topic, offset in taken:
        reached[topic] = offset
        assert 5 * reached[app.topic("labels")] - reached[app.topic("in")] < COUNT / 5
    assert app.extent("rejected") == [(0, 0)]


def held_until_shared(team, size):
    """Makes intake wait for the whole team, so that the first to join does not do it all."""
    survey = inflow.Inflow.survey

    def held(self, outbox):
        result = survey(self, outbox)
        if [len(worker.shards) for worker in team] != [2 // size] * size:
            self._room = 0
        return result

    return held


def learned(app):
    last = {(it["stream"], it["class"]): it["n"] for it in app.messages("posterior")}
    return sum(last.values())


@pytest.mark.usefixtures("small_rounds")
def test_intake_waits_for_another_workers_stuck_shard(app, monkeypatch):
    sent = readings(COUNT, streams=[f"s{number}" for number in range(8)])
    app.create("in")
    taken, apply, released = spy_on_intake(monkeypatch), Shard.apply, threading.Event()

    def stuck_apply(self, *arguments):
        if self.number == 1:  # the input's one partition goes with shard 0
            released.wait(60)
        return apply(self, *arguments)

    def has_stopped():
        before = len(taken)
        time.sleep(2)
        return len(taken) == before > 0

    monkeypatch.setattr(Shard, "apply", stuck_apply)
    with app.working() as one, app.working() as other:
        app.until(lambda: len(one.shards) == len(other.shards) == 1)
        app.send(sent)
        app.until(has_stopped)
        _, reached = taken[-1]
        released.set()
        app.await_decisions(COUNT)
    assert reached < COUNT / 2


@pytest.mark.usefixtures("client")
def test_input_lost_to_retention_is_reported_in_log_metrics_and_health(app, caplog):
    app.create("in")
    app.send(readings(10))
    with app.working():
        app.await_decisions(10)
    app.send(readings(30, start=10))
    with app.admin() as admin:
        admin.delete_records({TopicPartition(app.topic("in"), 0): 35})

    with app.working() as worker:
        app.await_decisions(15)
        metrics = urlopen(f"http://{worker.monitor.address}/metrics").read().decode()
        with pytest.raises(HTTPError) as unready:
            urlopen(f"http://{worker.monitor.address}/readyz")
        assert b"25 unread records" in unready.value.read()
    assert any("lost" in line and line.endswith(" 25.0") for line in metrics.splitlines())
    (error,) = [record for record in caplog.records if record.levelno == logging.ERROR]
    assert "offsets 10 to 34 were deleted" in error.getMessage()
