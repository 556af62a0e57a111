"""Stored state: changes of configuration, commands, and refusals."""

import pytest
from kafka import TopicPartition

from bayestream.schemas.state import FORMAT_VERSION
from bayestream.service import framing
from bayestream.service.errors import StateError, UserError
from bayestream.service.journal import Command, shard_of
from bayestream.service.kafka import stored, worker
from tests.broker.oracle import readings

LOSS = "[loss]\nrun = {ok = 0, fault = 100}\nstop = {ok = 20, fault = 0}"


@pytest.fixture
def taught(app):
    """Has learned 100 readings of each of four streams, and stopped."""
    app.create("in")
    teach(app, 400)


def teach(app, count):
    app.send(readings(count, start=app.extent("in")[0][1]))
    with app.working():
        app.await_decisions(app.extent("in")[0][1])


def ends(app):
    return [app.extent(role) for role in ("journal", "state", "cursors", "out")]


def last_decision(app, stream):
    return [it for it in app.messages("decision") if it["stream"] == stream][-1]


def counts(app):
    learners = stored.read_learners(app.config)
    return {name: it.tally(name).readings for it in learners for name in it.streams()}


@pytest.mark.usefixtures("client", "taught")
def test_reading_gives_each_shard_at_its_cursor_and_writes_nothing(app):
    with app.working():
        app.send(readings(40, start=400))
        app.await_decisions(440)
        assert counts(app) == dict.fromkeys("abcd", 110)
    before = ends(app)
    assert counts(app) == dict.fromkeys("abcd", 110)
    assert ends(app) == before


def test_reading_an_application_that_never_ran_creates_nothing(app):
    with pytest.raises(UserError, match=f"no state for the application {app.name}"):
        counts(app)
    assert app.extent("journal") == []


@pytest.mark.usefixtures("taught")
def test_a_new_loss_table_applies_from_the_restart_and_replay_uses_the_old(app):
    killed = app.start()
    app.send(readings(40, start=400))
    app.await_decisions(440)
    killed.kill()
    app.settings = LOSS
    with app.working():
        app.send(readings(4, start=440))
        app.await_decisions(444)
        # The new table was checkpointed first, or this replay would not know it.
        assert all(learner.config.loss for learner in stored.read_learners(app.config))
    actions = [decision["action"] for decision in app.messages("decision")]
    assert set(actions[400:440]) <= {"ok", "fault"}
    assert set(actions[440:]) <= {"run", "stop"}
    assert last_decision(app, "a")["learned"] == 110


def test_a_restart_writes_a_checkpoint_only_if_the_configuration_has_changed(app):
    def restart(*actions):
        app.settings = "\n".join(["[loss]", *actions])
        with app.working() as running:
            app.until(lambda: len(running.shards) == 2)
        return app.extent("state")

    first = restart("run = {ok = 1}", "stop = 1")
    assert restart("run = {ok = 1}", "stop = 1") == first
    assert restart("stop = 1", "run = {ok = 1}") != first  # the first action wins a tie


@pytest.mark.usefixtures("taught")
def test_a_model_change_is_refused_until_the_models_are_reset(app):
    app.settings = '[model]\nfamily = "uniform"\ntheta = [0, 10]'
    before = ends(app)
    with pytest.raises(StateError, match="family"):
        app.run_until_refused()
    assert ends(app) == before

    stored.submit(app.config, [Command("reset", stream) for stream in "abcd"])
    teach(app, 4)
    assert last_decision(app, "a")["learned"] == 0


@pytest.mark.usefixtures("taught")
def test_new_groups_are_refused_before_a_worker_knows_which_shards_are_its_own(app, monkeypatch):
    """It might get none of those that the change affects, and still route readings to them."""
    monkeypatch.setattr(worker, "Session", lambda *_: pytest.fail("it went on to join the group"))
    app.settings = '[streams."[ab]"]\ngroup = "pair"'
    with pytest.raises(StateError, match=r"streams\.group"):
        app.run_until_refused()


@pytest.mark.usefixtures("taught")
def test_a_new_group_for_streams_not_yet_seen_is_accepted(app):
    app.settings = '[streams."fan-*"]\ngroup = "fans"'
    app.send(readings(10, ["fan-1", "fan-2"], start=400))
    with app.working():
        app.await_decisions(410)
    assert last_decision(app, "fan-2")["learned"] == 9


@pytest.mark.usefixtures("client", "taught")
def test_a_model_imported_in_parts_starts_another_application_warm(app):
    learner = list(stored.read_learners(app.config))[shard_of("a", 2)]
    model = learner.models.export(learner.models.names["a"])
    halves = model[: len(model) // 2], model[len(model) // 2 :]
    app.kafka |= {"application": app.topic("second"), "input": app.topic("more")}
    stored.submit(app.config, [Command("import", "a", n, 2, it) for n, it in enumerate(halves)])
    app.create("more")
    app.send(readings(1, ["a"], start=400), "more")
    with app.working():
        app.await_decisions(401)
    assert last_decision(app, "a")["learned"] == 100


def delete(*roles):
    def harm(app, _):
        with app.admin() as admin:
            admin.delete_topics([app.topic(role) for role in roles])
        app.until(lambda: not any(map(app.extent, roles)))

    return harm


def overwrite_chunks(app, _):
    keys = {it.key() for it in app.reread("state") if it.partition() == 0} - {b"checkpoint"}
    app.send(keys, "state", key=bytes, partition=0)


def write_newer_format(app, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(framing, "FORMAT_VERSION", FORMAT_VERSION + 1)
        app.send([framing.frame({}, {})], "state", key=lambda _: b"checkpoint", partition=0)


def cut_the_journal(app, _):
    killed = app.start(checkpoint_interval="1h")
    app.send(readings(40, start=400))
    app.await_decisions(440)
    killed.kill()
    with app.admin() as admin:
        admin.delete_records({TopicPartition(app.topic("journal"), n): -1 for n in range(2)})


def add_shards(app, _):
    with app.admin() as admin:
        admin.create_partitions({app.topic(role): 3 for role in ("journal", "state", "cursors")})
    app.until(lambda: len(app.extent("cursors")) == 3)
    app.kafka["shards"] = 3


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (delete("journal"), "journal is not the one that the state was written with"),
        (delete("state"), "state is not the one that the state was written with"),
        (delete("cursors"), "cursors is not the one that the state was written with"),
        (delete("state", "cursors"), "state has lost its records"),
        (overwrite_chunks, "the checkpoint is damaged"),
        (write_newer_format, "upgrade bayestream"),
        (cut_the_journal, "journal has lost records"),
        (add_shards, "the state has 2 shards"),
        (lambda app, _: app.kafka.update(shards=3), "kafka.shards is fixed"),
    ],
)
@pytest.mark.usefixtures("taught")
def test_state_that_cannot_be_trusted_is_refused_and_not_overwritten(app, harm, cause, monkeypatch):
    harm(app, monkeypatch)
    before = sum(it.value() is not None for it in app.reread("state"))
    with pytest.raises(StateError, match=cause):
        app.run_until_refused()
    assert sum(it.value() is not None for it in app.reread("state")) == before
