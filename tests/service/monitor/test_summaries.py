import numpy as np
import pytest

from bayestream.schemas.monitor import (
    Heartbeat,
    LatestDecisions,
    ModelSummary,
    RecentRejection,
    StreamSummary,
)
from bayestream.service.dead_letters import dead_letter
from bayestream.service.journal import Command, Source
from bayestream.service.monitor import Monitor, decisions, rejections
from tests.service.monitor.support import Watched, readings, two_classes

SHAPES = {
    "worker": Heartbeat,
    "stream": StreamSummary,
    "decisions": LatestDecisions,
    "model": ModelSummary,
    "rejected": RecentRejection,
}


def letter(stream, reason="features.temp: not a number"):
    return dead_letter("invalid", reason, Source("observations", 0), 7, b"secret bytes", stream)


@pytest.mark.parametrize(
    "model",
    [
        {},
        {"family": "gaussian", "covariance": "diagonal"},
        {"family": "uniform", "theta": [0, 50]},
        {"family": "grid", "likelihood": "rayleigh", "theta": [0, 50]},
    ],
)
def test_every_record_fits_its_schema(model):
    watched = Watched(model=model)
    watched.send(*readings("pump", 50, "ok", (9, 9)), *readings("pump", 1, "fault", (20, 20)))
    watched.monitor.rejected([letter("pump")])
    watched.settle()

    kinds = {key.partition("/")[0]: value for key, value in watched.topic.items()}
    assert kinds.keys() == SHAPES.keys()
    for kind, value in kinds.items():
        assert SHAPES[kind].model_validate_json(value).type == kind


def test_a_summary_tells_what_the_learner_did():
    watched = Watched()
    messages = two_classes("pump")
    report = watched.send(*messages)
    watched.settle()

    summary = watched.latest("stream/pump")
    assert (summary["readings"], summary["learned"], summary["labels"]) == (600, 600, 600)
    assert (summary["status"], summary["sustained_action"]) == ("converged", "run")
    assert watched.latest("decisions/pump")["decisions"] == report.decisions.messages()[-8:]
    classes = {each["posterior"]["class"]: each for each in watched.latest("model/pump")["classes"]}
    mean = np.mean([message["features"]["temp"] for message in messages[300:]])
    assert classes["ok"]["posterior"]["parameters"]["temp"]["ml"] == pytest.approx(mean)


def test_the_latest_decisions_are_gathered_across_batches():
    watched = Watched()
    for number in range(20):
        watched.send(*({"stream": s, "id": f"{s}{number}", "features": {"x": 1}} for s in "ab"))
    watched.settle()

    ids = [decision["id"] for decision in watched.latest("decisions/b")["decisions"]]
    assert ids == [f"b{number}" for number in range(12, 20)]


def test_old_batches_are_let_go(monkeypatch):
    monkeypatch.setattr(decisions, "_KEPT_BATCHES", 2)
    watched = Watched()
    for number in range(20):
        watched.send({"id": number, "features": {"x": 1}})
    watched.settle()

    ids = [decision["id"] for decision in watched.latest("decisions/default")["decisions"]]
    assert ids == ["17", "18", "19"]


def test_an_idle_worker_sends_only_heartbeats():
    watched = Watched()
    watched.send(*two_classes("pump"))
    watched.settle()

    assert [key for _ in range(4) for key, _ in watched.wait(1)] == [b"worker/worker-1"] * 2


def test_a_busy_stream_is_summarised_once_an_interval():
    watched = Watched()
    keys = []
    for _ in range(40):
        watched.send({"features": {"x": 1}})
        keys += [key for key, _ in watched.wait(0.125)]

    assert keys.count(b"stream/default") == 5


def test_the_byte_budget_holds_and_every_stream_gets_its_turn():
    watched = Watched({"bytes_per_second": 20_000})
    messages = [message for n in range(200) for message in readings(f"s{n}", 1)]
    sent = 0
    for _ in range(30):
        watched.send(*messages)
        records = [record for record in watched.wait(1) if not record[0].startswith(b"worker/")]
        sent += sum(len(key) + len(value or b"") for key, value in records)

    assert 25 * 20_000 < sent < 31 * 20_000
    overview = watched.fleet.overview()
    assert overview.streams == 200
    assert 4 <= overview.delay <= 8  # 200 rows of 400 bytes, at two thirds of the budget


def test_an_alarm_goes_ahead_of_the_backlog():
    watched = Watched({"bytes_per_second": 20_000})
    watched.send(*two_classes("pump"))
    watched.settle()
    watched.send(*(message for n in range(2000) for message in readings(f"s{n}", 1)))
    watched.wait(1)

    watched.send(*readings("pump", 20, None, (8, 8)))
    watched.wait(1)

    assert watched.latest("stream/pump")["sustained_action"] == "stop"
    assert watched.latest("decisions/pump")["decisions"][-1]["action"] == "stop"
    assert watched.fleet.overview().streams < 200


def test_drift_goes_ahead_of_the_backlog_with_its_charts():
    watched = Watched({"bytes_per_second": 20_000})
    watched.send(*readings("pump", 2000))
    watched.settle()
    watched.send(*(message for n in range(2000) for message in readings(f"s{n}", 1)))
    watched.wait(1)

    watched.send(*readings("pump", 200, centre=(3, 0), seed=1))
    watched.wait(1)
    watched.wait(1)

    assert watched.fleet.detail("pump").summary.reason == "ok: the level of temp has moved"


def test_a_stream_falls_silent_by_its_own_pace():
    watched = Watched({"silent_after": "1m"})
    for stream, gap in {"hourly": 3600, "quick": 1}.items():
        for back in (2, 1, 0):
            watched.send({"stream": stream, "features": {"x": 1}}, seconds_ago=120 + back * gap)
            watched.settle()

    assert watched.latest("stream/quick")["silent"]
    assert not watched.latest("stream/hourly")["silent"]
    assert watched.latest("stream/hourly")["rate"] == pytest.approx(1 / 3600, rel=0.01)


def test_a_new_owner_knows_the_pace_of_a_slow_stream():
    watched = Watched()
    for hours in (2.5, 1.5, 0.5):
        watched.send({"features": {"x": 1}}, seconds_ago=3600 * hours)
    watched.monitor = Monitor(watched.config, "worker-2")
    watched.monitor.own(0, watched.learner)
    watched.settle()

    assert not watched.latest("stream/default")["silent"]


def test_silence_is_noticed_with_no_message_to_prompt_it(monkeypatch):
    watched = Watched()
    watched.send({"features": {"x": 1}})
    watched.settle()
    assert not watched.latest("stream/default")["silent"]

    with monkeypatch.context() as later:
        later.setattr("bayestream.service.monitor.streams.time", lambda: 4e9)
        watched.settle()
    assert watched.latest("stream/default")["silent"]

    watched.send({"features": {"x": 2}})
    watched.settle()
    assert not watched.latest("stream/default")["silent"]


def test_a_stream_of_labels_alone_has_never_been_seen():
    watched = Watched()
    watched.send({"id": 1, "label": "ok"})
    watched.settle()

    summary = watched.latest("stream/default")
    assert (summary["last_seen"], summary["silent"]) == (None, False)


def test_a_quiet_member_shares_the_status_of_its_group():
    watched = Watched(streams={"pump-*": {"group": "pumps"}})
    watched.send(*readings("pump-1", 1))
    watched.settle()
    watched.send(*two_classes("pump-2"))
    watched.settle()

    assert watched.latest("stream/pump-1")["status"] == "converged"
    assert watched.latest("stream/pump-1")["model"] == watched.latest("model/pumps")["model"]


def test_a_reset_leaves_tombstones():
    watched = Watched()
    watched.send(*two_classes("pump"))
    watched.settle()
    watched.apply(Command("reset", "pump"))
    watched.settle()

    assert [key for key, value in watched.topic.items() if value] == ["worker/worker-1"]
    assert watched.fleet.overview().streams == 0


def test_a_shard_is_summarised_by_its_new_owner_alone():
    watched = Watched()
    watched.send(*two_classes("pump"))
    watched.monitor.disown(0)
    watched.settle()
    assert list(watched.topic) == ["worker/worker-1"]

    watched.monitor = Monitor(watched.config, "worker-2")
    watched.monitor.own(0, watched.learner)
    watched.settle()
    assert watched.latest("stream/pump")["readings"] == 600
    assert len(watched.latest("model/pump")["classes"][0]["history"]["n"]) > 5


def test_a_farewell_leaves_nothing_out_of_date():
    watched = Watched()
    watched.send(*two_classes("pump"))

    watched.fleet.absorb(watched.monitor.farewell())

    assert watched.fleet.detail("pump").model is not None
    assert watched.fleet.overview().workers == []


@pytest.mark.parametrize("model", [{}, {"family": "uniform", "theta": [0, 50]}])
def test_the_summary_of_a_large_model_is_small(model):
    watched = Watched(model=model, loss={})
    features = [f"f{n}" for n in range(60)]
    for label in range(20):
        watched.send(*readings("wide", 30, label, 10 + label, label, features))
    watched.settle()

    summary = ModelSummary.model_validate_json(watched.topic["model/wide"])
    assert len(watched.topic["model/wide"]) < 600_000
    assert (len(summary.classes), len(summary.features), summary.features_left_out) == (20, 3, 57)


def test_a_wide_model_shows_the_feature_that_drifts():
    watched = Watched()
    features = [f"f{n}" for n in range(24)]
    watched.send(*readings("wide", 2000, "ok", 0, 0, features))
    watched.send(*readings("wide", 200, "ok", [0] * 23 + [3], 1, features))
    watched.settle()

    summary = ModelSummary.model_validate_json(watched.topic["model/wide"])
    posterior = summary.classes[0].posterior
    assert summary.features == [*features[:15], "f23"]
    assert posterior.convergence.drifting == ["f23"]
    assert posterior.predictive.location[-1] == pytest.approx(posterior.parameters["f23"].mean)


def test_a_flood_of_dead_letters_takes_few_records_and_holds_no_original():
    watched = Watched()
    watched.monitor.rejected([letter("quiet"), *(letter("noisy", f"{n}") for n in range(5000))])
    watched.settle()

    assert len(watched.fleet.overview().rejected) == 1 + rejections.SLOTS_PER_STREAM
    assert watched.latest("worker/worker-1")["rejected"] == 5001
    assert not any(b"secret" in value for value in watched.topic.values())
