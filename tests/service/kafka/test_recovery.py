"""Whatever fails, each reading is decided once and learned once."""

import os
import signal
import socket
import sys
import threading
import time
from collections import Counter

import pytest
from kafka import OffsetAndMetadata, TopicPartition

from bayestream.service.kafka.archive import Archive
from bayestream.service.kafka.clients import library
from bayestream.service.kafka.clients.port import BrokerError
from bayestream.service.kafka.session import Session
from bayestream.service.kafka.shard import Shard
from tests.broker import chaos
from tests.broker.application import EAGER_COMPACTION
from tests.broker.oracle import assert_exact, readings

STEPS = ("send", "flush", "send_offsets", "commit")


def send_more(app, sent, count=500):
    sent += (more := readings(count, start=len(sent)))
    app.send(more)


@pytest.fixture
def sent(app):
    app.create("in")
    send_more(app, first := [])
    return first


@pytest.mark.parametrize("forget", [False, True], ids=["error", "crash"])
def test_a_failure_after_any_step_of_any_kind_of_commit_loses_and_repeats_nothing(
    app, client, sent, monkeypatch, forget
):
    """A failure after `commit` is one that succeeded, though the worker cannot know it."""
    kinds = ("journal", "out", "manifest", "tombstone")
    untried = {(kind, step) for kind in kinds for step in STEPS if forget or step == "commit"}
    untried |= {("out", "flush")}
    app.kafka["checkpoint_interval"] = "0s"
    real = library(app.config.kafka).Producer

    class Failing(real):
        kind, has_failed = None, False

        def begin(self):
            assert not self.has_failed, "a producer was used again after a failure"
            super().begin()
            self.kind = "offsets"

        def send(self, to, keys, values):
            super().send(to, keys, values)
            if self.kind:
                role = to.topic.rpartition("-")[2]
                if role == "state":
                    role = "manifest" if values[-1] else "tombstone"
                self.kind = role if role in kinds else self.kind
                self.after("send")

        def after(self, step):
            if (self.kind, step) in untried and team:
                untried.remove((self.kind, step))
                self.has_failed, team[0].failed_commits = True, 0
                for number in list(team[0].shards) if forget else ():
                    team[0].shards[number].last_commit = None
                raise BrokerError(f"after {step}")

    for step in STEPS[1:]:
        setattr(Failing, step, followed_by_after(real, step))
    monkeypatch.setattr(library(app.config.kafka), "Producer", Failing)
    monkeypatch.setattr("bayestream.service.kafka.worker.RETRY_SECONDS", 0)

    team = []
    with app.working() as worker:
        team.append(worker)
        while untried:
            send_more(app, sent, 40)
            app.await_decisions(len(sent))
        send_more(app, sent, 40)
        app.await_decisions(len(sent))
    assert_exact(app, sent)


def followed_by_after(kind, step):
    def method(self, *arguments):
        getattr(kind, step)(self, *arguments)
        self.after(step)

    return method


def test_a_shard_that_has_learned_ahead_of_a_failed_commit_is_restored(app, sent, monkeypatch):
    apply, stage = Shard.apply, Shard.stage
    applying, failures = threading.Barrier(2, timeout=60), [BrokerError("a commit failed")]

    def apply_together(shard, *entry):
        if failures:
            applying.wait()
        return apply(shard, *entry)

    def stage_and_fail(shard, *arguments):
        stage(shard, *arguments)
        if failures:
            raise failures.pop()

    monkeypatch.setattr(Shard, "apply", apply_together)
    monkeypatch.setattr(Shard, "stage", stage_and_fail)
    monkeypatch.setattr("bayestream.service.kafka.session.WAIT_SECONDS", 2)  # for both entries
    with app.working():
        app.await_decisions(len(sent))
    assert not failures
    assert_exact(app, sent)


FREEZE_AT = """
import os, signal, time
from contextlib import suppress
from bayestream.service.cli import main
from bayestream.service.kafka.clients import confluent, kafka_python
from bayestream.service.kafka.shard import Shard

def freezing(method):
    def wrapped(self, *arguments):
        with suppress(FileNotFoundError):
            os.unlink(os.environ["TRIGGER"])  # which only one thread can do
            os.kill(os.getpid(), signal.SIGSTOP)
            time.sleep(1)  # long enough for its heartbeats to learn that it was evicted
        return method(self, *arguments)
    return wrapped

for kind in (Shard,) if STEP == "apply" else (confluent.Producer, kafka_python.Producer):
    setattr(kind, STEP, freezing(getattr(kind, STEP)))
main()
"""


@pytest.mark.parametrize("step", ["apply", "commit"])
@pytest.mark.usefixtures("client")
def test_a_worker_frozen_mid_batch_and_thawed_after_a_takeover_repeats_nothing(
    app, sent, step, tmp_path
):
    trigger = tmp_path / "freeze"
    program = [sys.executable, "-c", FREEZE_AT.replace("STEP", repr(step))]
    frozen = app.start(os.environ | {"TRIGGER": str(trigger)}, program, transaction_timeout="2s")
    app.await_decisions(len(sent))
    time.sleep(1.5)  # its last thinned posteriors go, so the next transaction has readings
    trigger.touch()
    send_more(app, sent)
    app.until(lambda: not trigger.exists())

    with app.working() as other:
        app.await_decisions(len(sent))
        frozen.signal(signal.SIGCONT)
        app.until(lambda: len(other.shards) == 1 and "running: 1 of 2" in frozen.log)
        send_more(app, sent)
        app.await_decisions(len(sent))
        assert frozen.stop() == 0
    assert_exact(app, sent)


@pytest.mark.usefixtures("client")
def test_a_worker_joins_while_another_is_restoring(app, sent, monkeypatch, caplog):
    killed = app.start()
    for _ in range(5):
        send_more(app, sent)
        app.await_decisions(len(sent))
    killed.kill()
    send_more(app, sent)

    replaying, replay = threading.Event(), Shard.replay

    def slow_replay(self, entry):
        replaying.set()
        time.sleep(0.3)
        replay(self, entry)

    monkeypatch.setattr(Shard, "replay", slow_replay)
    with app.working() as first:
        app.until(replaying.is_set)
        with app.working() as second:
            app.until(lambda: len(first.shards) == len(second.shards) == 1)
            app.await_decisions(len(sent))
    assert_exact(app, sent)
    assert not [record for record in caplog.records if "waiting" in record.getMessage()]


@pytest.mark.usefixtures("client")
def test_a_rebalance_restores_only_the_shards_that_another_worker_has_changed(app, sent):
    with app.working() as stayer:
        app.await_decisions(len(sent))
        before = dict(stayer.shards)
        with app.working() as visitor:
            app.until(lambda: len(stayer.shards) == len(visitor.shards) == 1)
            (kept,), (lent,) = stayer.shards, visitor.shards
            send_more(app, sent)
            app.await_decisions(len(sent))
        send_more(app, sent)
        app.await_decisions(len(sent))
        assert stayer.shards[kept] is before[kept]
        assert stayer.shards[lent] is not before[lent]
    assert_exact(app, sent)


@pytest.mark.parametrize("loss", ["expired", "rewound"])
@pytest.mark.usefixtures("client")
def test_nothing_is_learned_twice_when_the_groups_offsets_are_lost(app, sent, loss):
    with app.working():
        app.await_decisions(len(sent))
    with app.admin() as admin:
        if loss == "expired":
            assert admin.delete_groups([app.name]) == {app.name: "OK"}
        else:
            partitions = admin.list_group_offsets(app.name)[app.name]
            assert TopicPartition(app.topic("in"), 0) in partitions
            admin.alter_group_offsets(
                app.name, dict.fromkeys(partitions, OffsetAndMetadata(0, "", -1))
            )
    send_more(app, sent)
    with app.working():
        app.await_decisions(len(sent))
    assert_exact(app, sent)


@pytest.mark.usefixtures("client")
def test_restore_ends_on_compacted_topics_that_end_in_an_aborted_batch(app, sent):
    for role in ("state", "cursors"):
        app.create(role, 2, {"cleanup.policy": "compact", **EAGER_COMPACTION})
    with app.working(checkpoint_interval="0s"):

        def compacted():
            send_more(app, sent, 40)
            app.await_decisions(len(sent))
            return checkpoints_held(app) < len(sent) / 80

        app.until(lambda: compacted() and len(sent) > 900, "compaction")

    crashed = app.producer(**{"transactional.id": app.name})
    crashed.init_transactions()
    crashed.begin_transaction()
    for role, key in (("state", b"checkpoint"), ("cursors", b"cursor")):
        for count in range(100):
            crashed.produce(app.topic(role), b"never committed", key, count % 2)
    crashed.flush()
    crashed.abort_transaction()

    send_more(app, sent)
    with app.working():
        app.await_decisions(len(sent))
    assert_exact(app, sent)


def checkpoints_held(app):
    return Counter(record.key() for record in app.reread("state"))[b"checkpoint"]


@pytest.mark.usefixtures("client")
def test_a_worker_waits_for_a_broker_that_is_down_at_its_start_or_killed_later(app, sent, broker):
    with broker.killed():
        worker = app.start()
        app.until(lambda: "cannot reach Kafka" in worker.log)
    assert worker.log.count("cannot reach Kafka") == 1
    app.await_decisions(len(sent))

    send_more(app, sent, 20_000)
    broker.restart()
    app.await_decisions(len(sent))
    assert worker.stop() == 0
    assert "Traceback" not in worker.log
    assert_exact(app, sent)


@pytest.mark.usefixtures("client")
def test_a_silent_server_among_those_named_does_not_hold_a_worker_up(app, sent, caplog):
    """As when a broker's machine has lost power: it neither answers nor refuses."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with app.working(bootstrap_server=f"{address}, {app.broker.address}"):
            app.await_decisions(len(sent))
    assert not [record for record in caplog.records if "cannot reach" in record.getMessage()]
    assert_exact(app, sent)


@pytest.mark.usefixtures("client")
def test_a_stop_checkpoints_trims_the_journal_and_leaves_the_group(app, sent):
    worker = app.start()
    app.await_decisions(len(sent))
    assert worker.stop() == 0
    assert not app.reread("journal")
    with app.admin() as admin:
        assert admin.describe_groups([app.name])[app.name]["members"] == []
    assert_exact(app, sent)


@pytest.mark.parametrize("step", ["_join", "_take_up"])
@pytest.mark.usefixtures("client")
def test_a_stop_during_a_rebalance_checkpoints_and_publishes_the_last_posteriors(
    app, sent, monkeypatch, step
):
    app.settings = '[output]\nposterior_interval = "1h"'
    real = getattr(Session, step)

    def stop_and_go_on(session, *arguments):
        session._worker.stopping = True
        return real(session, *arguments)

    with app.working() as last:
        with app.working() as other:
            app.until(lambda: len(last.shards) == len(other.shards) == 1)
            for _ in range(2):
                send_more(app, sent)
                app.await_decisions(len(sent))
            monkeypatch.setattr(Session, step, stop_and_go_on)
        app.until(lambda: last.stopping)
    assert_exact(app, sent)
    assert not app.reread("journal")


def test_a_stop_does_not_wait_for_a_long_restore(app, sent, monkeypatch):
    killed = app.start()
    app.await_decisions(len(sent))
    killed.kill()
    loading = threading.Event()

    def load_slowly(archive, _):
        loading.set()
        app.until(archive.reader.pulse, "the worker to give up", seconds=30)

    with monkeypatch.context() as patch:
        patch.setattr(Archive, "load", load_slowly)
        patch.setattr("bayestream.service.kafka.session.STOP_SECONDS", 0.2)
        with app.working() as stopped:
            app.until(loading.is_set)
    assert not stopped.shards

    send_more(app, sent)
    with app.working():
        app.await_decisions(len(sent))
    assert_exact(app, sent)


def test_the_journal_is_trimmed_by_volume(app, sent):
    with app.working(checkpoint_bytes="64KiB", checkpoint_interval="1h", shards=1):
        send_more(app, sent, 5000)
        app.until(lambda: any(start > 0 for start, _ in app.extent("journal")))


def test_a_model_of_128_features_and_20_classes_is_checkpointed_and_restored(app):
    app.settings = '[model]\nfamily = "gaussian"'
    sent = readings(1200, ["wide"], features=128)
    for row, reading in enumerate(sent):
        reading["label"] = f"class-{row % 20}"
    app.create("in")
    for part in (sent[:600], sent[600:]):
        app.send(part)
        with app.working():
            app.await_decisions(app.extent("in")[0][1])
    sizes = [len(record.value() or b"") for record in app.reread("state")]
    assert sum(sizes) > 2_000_000
    assert max(sizes) < 600_000
    assert_exact(app, sent)


def test_a_short_seeded_fault_run(broker, client):
    faults = chaos.run(broker, client, readings=20_000, faults=len(chaos.FAULTS), seed=1)
    assert faults.keys() == chaos.FAULTS.keys()
