"""Labels that come late, early, twice, wrong, or for a period."""

import json

import numpy as np
import pytest

from bayestream.service.journal import Source, Tick
from tests.support import MICROSECONDS, PUMP_LOSS, START, Driver, events

GAUSSIAN = {"family": "gaussian"}
UNIFORM = {"family": "uniform", "theta": [0, 10]}
DAY = 86_400


def reading(id, x, **rest):
    return {"id": str(id), "features": {"x": x}, **rest}


def label(id, name):
    return {"id": str(id), "label": name}


def period(start, end, name, **rest):
    return {"from": START + start, "to": START + end, "label": name, **rest}


def learned(driver, name, stream="default"):
    posterior = driver.posterior(name, stream)
    return posterior["n"], pytest.approx(posterior["parameters"]["x"]["ml"])


@pytest.mark.parametrize("restart_at", range(8))
def test_each_pair_is_learned_once_wherever_a_restart_falls(restart_at):
    messages = [
        *(reading(1, 1.0), reading(2, 2.0), label(2, "ok"), label(1, "ok")),
        *(label(1, "ok"), label(3, "ok"), reading(3, 6.0)),
    ]
    driver = Driver(model=GAUSSIAN)
    driver.send(*messages[:restart_at])
    driver.restart()
    driver.send(*messages[restart_at:])
    assert [decision["id"] for decision in driver.decisions] == ["1", "2", "3"]
    assert learned(driver, "ok") == (3, 3.0)
    assert driver.rejected == []


def test_a_retry_needs_the_same_id_time_and_features():
    driver = Driver()
    first = {"id": "1", "features": {"a": 1, "b": 2}}
    assert len(driver.send(first, first).decisions) == 1
    assert len(driver.send({"id": "1", "features": {"b": 2, "a": 1, "c": None}}).decisions) == 0
    assert len(driver.send({"id": "1", "features": {"a": 2, "b": 1}}).decisions) == 1
    assert len(driver.send(first).decisions) == 0
    assert len(driver.send(first | {"time": START}, first | {"stream": "other"}).decisions) == 2
    assert len(driver.send(*[{"features": {"a": 1}}] * 2).decisions) == 2
    assert driver.learner.tally("default").retries == 3


def test_a_retry_gives_a_new_label_but_does_not_undo_a_correction():
    driver = Driver(model=GAUSSIAN)
    driver.send(reading(1, 5.0), reading(1, 5.0, label="ok"))
    assert learned(driver, "ok") == (1, 5.0)
    driver.send(label(1, "fault"), reading(1, 5.0, label="ok"))
    assert (driver.posterior("ok")["n"], driver.posterior("fault")["n"]) == (0, 1)


def test_a_label_finds_the_newest_reading_with_its_id():
    driver = Driver(model=GAUSSIAN)
    driver.send(reading(1, 1.0), reading(1, 7.0), label(1, "ok"))
    assert learned(driver, "ok") == (1, 7.0)


@pytest.mark.parametrize("model", [GAUSSIAN, UNIFORM, {"family": "auto"}], ids=str)
@pytest.mark.parametrize("second", ["fault", None])
def test_a_correction_leaves_the_posterior_as_if_only_it_had_come(model, second):
    others = [reading(at, x, label="ok") for at, x in enumerate([4.0, 7.0, 2.0])]
    others += [reading(at + 3, x, label="fault") for at, x in enumerate([1.0, 3.0])]
    corrected, direct = Driver(model=model), Driver(model=model)
    corrected.send(reading("last", 8.0, label="ok"), *others)
    corrected.restart()
    corrected.send(label("last", second))
    direct.send(reading("last", 8.0, label=second), *others)
    for name in ("ok", "fault"):
        assert learned(corrected, name) == learned(direct, name)
    assert corrected.learner.tally("default").corrections == 1


def test_a_uniform_maximum_falls_back_on_a_reading_that_has_left_the_window():
    driver = Driver(model=UNIFORM, labels={"window": "1d"})
    driver.send(reading(1, 7.0, label="ok"))
    driver.now += 2 * DAY
    driver.send(reading(2, 3.0, label="ok"), reading(3, 9.0, label="ok"), label(3, None))
    assert learned(driver, "ok") == (2, 7.0)


def test_correcting_a_spike_that_was_held_back_unlearns_nothing():
    driver = Driver()
    noise = np.random.default_rng(0).normal(size=400)
    driver.send(*(reading(at, x, label="ok") for at, x in enumerate(noise[:300])))
    driver.send(reading("spike", 1e6, label="ok"))
    driver.send(*(reading(at + 300, x, label="ok") for at, x in enumerate(noise[300:])))
    driver.send(label("spike", None))
    assert learned(driver, "ok") == (400, noise.mean())


def test_a_period_covers_its_streams_readings_past_and_to_come():
    driver = Driver(model=GAUSSIAN)
    timed = [{"time": START + at, "features": {"x": at}} for at in range(10)]
    driver.send(*timed[:5], timed[4] | {"stream": "other"})
    driver.send(period(3, 7, "fault"), period(3, 7, "fault"))
    driver.restart()
    driver.send(*timed[5:], timed[6] | {"stream": "other"})
    assert learned(driver, "fault") == (5, 5.0)
    assert driver.learner.tally("other").labels == 0

    driver.send(period(6, 9, "ok"), period(3, 3, None))
    assert (learned(driver, "fault"), learned(driver, "ok")) == ((2, 4.5), (4, 7.5))


def test_the_newest_period_labels_a_reading_to_come():
    driver = Driver(model=GAUSSIAN)
    driver.send(period(0, 100, "ok"), period(10, 20, "fault"), period(0, 5, "ok"))
    driver.send(*({"time": START + at, "features": {"x": at}} for at in (15, 50, 101)))
    assert (learned(driver, "fault"), learned(driver, "ok")) == ((1, 15), (1, 50))


def test_labels_that_find_no_reading_are_counted_and_reported():
    driver = Driver(labels={"window": "1d"})
    driver.send(reading(1, 1.0), label("stray", "ok"), period(-9, -5, "ok"))
    assert driver.learner.deadline() == (START + DAY) * MICROSECONDS + 1
    driver.restart()
    driver.now += 1.1 * DAY
    driver.send(label(1, "ok"), label("last", "ok"))
    driver.rejected += driver.learner.close().rejected

    assert {letter.kind for letter in driver.rejected} == {"unmatched_label"}
    originals = [json.loads(letter.original) for letter in driver.rejected]
    assert [original.get("id") for original in originals] == ["1", "stray", None, "last"]
    tally = driver.learner.tally("default")
    assert (tally.unmatched_labels, tally.labels) == (4, 0)
    assert driver.learner.deadline() is None


def test_waiting_labels_are_bounded():
    driver = Driver(labels={"memory": "16KiB"})
    driver.send(*(label(at, "ok") for at in range(1000)))
    assert len(driver.rejected) > 900
    assert "labels.memory" in driver.rejected[0].reason


def test_a_reading_dated_far_ahead_does_not_empty_the_window():
    driver = Driver(model=GAUSSIAN)
    driver.send(reading(1, 1.0), reading(2, 2.0, time="2099-01-01T00:00:00Z"))
    driver.send(label(1, "ok"))
    assert learned(driver, "ok") == (1, 1.0)


def test_readings_from_before_time_began_have_not_aged():
    driver = Driver(model=GAUSSIAN)
    driver.now = 0
    driver.send(reading(1, 1.0), label(2, "ok"))
    driver.now = START
    driver.send(reading(2, 3.0), label(1, "ok"))
    assert learned(driver, "ok") == (2, 2.0)


def test_unlabelled_readings_are_learned_after_their_wait_and_can_be_corrected():
    driver = Driver(model=GAUSSIAN, labels={"unlabelled": "ok", "after": "24h"})
    driver.send(reading(1, 1.0), reading(2, 2.0), reading(3, 3.0), label(3, "fault"))
    assert driver.learner.tally("default").labels == 1
    driver.restart()
    driver.send(label(3, None))
    assert driver.apply(Tick(driver.learner.deadline())).touched == ["default"]
    assert learned(driver, "ok") == (3, 2.0)

    driver.send(label(1, "fault"), label(2, "ok"))
    assert (learned(driver, "ok"), learned(driver, "fault")) == ((2, 2.5), (1, 1.0))
    driver.send(label(1, None))
    assert learned(driver, "ok") == (3, 2.0)


def test_a_gap_longer_than_the_window_loses_no_unlabelled_reading():
    driver = Driver(model=GAUSSIAN, labels={"unlabelled": "ok", "after": "1h", "window": "2h"})
    driver.send(*(reading(at, 1.0) for at in range(20)))
    driver.now += DAY
    driver.send(reading("later", 1.0))
    assert learned(driver, "ok") == (20, 1.0)


def test_a_feed_with_no_labels_gets_a_posterior_and_novelty():
    driver = Driver(model=GAUSSIAN, labels={"unlabelled": "ok", "after": "0s"})
    noise = np.random.default_rng(1).normal(size=200)
    driver.send(*(reading(at, x) for at, x in enumerate(noise)), reading("odd", 50.0))
    assert driver.decisions[-1]["novel"]
    assert learned(driver, "ok") == (200, noise.mean())
    assert driver.notes == []

    driver.send(label("odd", "ok"))
    assert driver.posterior("ok")["n"] == 201


def test_a_learner_without_labels_names_the_setting():
    driver = Driver()
    driver.send(*(reading(at, at) for at in range(150)))
    driver.send(*(reading(at, at) for at in range(150, 300)))
    [note] = driver.notes
    assert "unlabelled" in note


def test_a_misspelt_list_of_features_is_reported():
    driver = Driver(model={"features": ["y"]})
    driver.send(reading(1, 1.0), reading(2, 2.0))
    assert driver.notes == ["readings have none of the features that the model lists: 'y'"]


def test_a_group_shares_one_model():
    driver = Driver(model=GAUSSIAN, streams={"pump-*": {"group": "pumps"}})
    driver.send(reading(1, 1.0, stream="pump-1", label="ok"), reading(1, 3.0, stream="pump-2"))
    driver.send(label(1, "ok") | {"stream": "pump-2"})
    assert [(d["stream"], d["learned"]) for d in driver.decisions] == [("pump-1", 0), ("pump-2", 1)]
    assert learned(driver, "ok", "pumps") == (2, 2.0)


def test_a_reading_that_its_class_cannot_give_is_reported_and_not_learned():
    driver = Driver(model=UNIFORM)
    driver.send(*(reading(x, x, label="a") for x in (4, 7, 2, 8, 11, -1)))
    assert [decision["reason"] for decision in driver.decisions[-2:]] == ["novel", "novel"]
    assert [json.loads(letter.original)["features"] for letter in driver.rejected] == [
        {"x": 11},
        {"x": -1},
    ]
    assert learned(driver, "a") == (4, 8)


def test_a_class_that_the_loss_table_lacks_joins_and_is_reported():
    loss = {"go": {"5": 0, "6": 9}, "halt": {"5": 3, "6": 1}}
    driver = Driver(model=GAUSSIAN, loss=loss)
    noise = np.random.default_rng(2).normal(0, 0.1, 90)
    driver.send(*(reading(at, c + noise[at], label=c) for at, c in enumerate([5, 6, 8] * 30)))
    driver.send(reading("ask", 8.0))
    assert driver.decisions[-1]["risks"] == pytest.approx({"go": 9, "halt": 3}, abs=1e-3)
    assert any("lacks the class '8'" in note for note in driver.notes)


def test_names_in_the_configuration_that_the_input_lacks_are_reported():
    tables = {"classes": {"ok": {}, "falt": {}}, "streams": {"def*": {}, "pmp-*": {}}}
    driver = Driver(model={"class_priors": {"ok": 0.9, "falt": 0.1}}, **tables)
    driver.send(reading(1, 1.0, label="ok"), reading(2, 9.0, label="fault"))
    (note,) = driver.notes
    assert note.startswith("class_priors names 'ok', 'falt' and not 'fault'")
    unused = [note.split()[-1] for note in driver.learner.close().notes]
    assert unused == ["[classes.falt]", '[streams."pmp-*"]']


def test_live_scores_are_of_the_decisions_made_before_the_labels_came():
    random = np.random.default_rng(3)
    truth = random.choice(["ok", "fault"], 300).tolist()
    values = random.normal(size=300) + 2 * (np.array(truth) == "fault")
    driver = Driver(model=GAUSSIAN, loss=PUMP_LOSS)
    for at in range(0, 300, 20):
        driver.send(*(reading(i, values[i]) for i in range(at, at + 20)))
        driver.send(*(label(i, truth[i]) for i in range(at, at + 20)))
    driver.send(*(label(i, "ok") for i in range(290, 300)))
    truth[290:] = ["ok"] * 10

    losses = PUMP_LOSS | {"inspect": {"ok": 2, "fault": 2}}
    scores = [
        (
            losses[d["action"]][true],
            max(d["probabilities"], key=d["probabilities"].get) != true,
            sum((p - (name == true)) ** 2 for name, p in d["probabilities"].items()),
        )
        for d, true in zip(driver.decisions, truth, strict=True)
        if d["action"]
    ]
    tally = driver.learner.tally("default")
    assert tally.scored == len(scores) == 280
    assert [tally.loss, tally.error, tally.brier] == pytest.approx(np.mean(scores, 0), rel=1e-5)


def test_what_intake_reads_twice_is_taken_once():
    driver, source = Driver(model=GAUSSIAN), Source("in", 0, "id")
    one = {"features": {"x": 1.0}, "label": "ok"}
    pack = events(one, [one, one, one], source=source)
    driver.apply(pack.take(np.arange(3)))
    driver.restart()
    driver.apply(pack)
    driver.apply(pack)
    assert len(driver.decisions) == driver.posterior("ok")["n"] == 4
    assert "passed over 4 messages" in driver.notes[-1]
    driver.apply(events(one, source=source._replace(topic_id="made again")))
    assert len(driver.decisions) == 5
