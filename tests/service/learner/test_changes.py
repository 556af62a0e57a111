"""Imports, resets and new configurations."""

import numpy as np
import pytest

from bayestream.service.errors import StateError
from bayestream.service.journal import Command
from bayestream.service.state.exports import import_commands
from tests.support import PUMP_LOSS, Driver

GAUSSIAN = {"family": "gaussian"}


@pytest.fixture
def driver():
    driver = Driver(model=GAUSSIAN, loss=PUMP_LOSS)
    noise = np.random.default_rng(0).normal(size=100)
    labels = ["ok", "fault"] * 50
    driver.send(
        [
            {"id": str(at), "features": {"x": noise[at] + 5 * (label == "fault")}, "label": label}
            for at, label in enumerate(labels)
        ]
    )
    return driver


def test_a_new_loss_table_applies_and_keeps_what_was_learned(driver):
    driver.send({"id": "before", "features": {"x": 5.0}})
    driver.restart(loss={"page": {"ok": 1, "fault": 0}, "sleep": {"ok": 0, "fault": 1}})
    driver.send({"id": "before", "label": "fault"}, {"features": {"x": 5.0}})
    assert [(d["action"], d["learned"]) for d in driver.decisions[-2:]] == [
        ("stop", 100),
        ("page", 101),
    ]
    tally = driver.learner.tally("default")
    assert (tally.actions, tally.scored) == ({"page": 1}, 0)


def test_the_same_configuration_changes_nothing(driver):
    before = driver.learner.snapshot()
    driver.restart(loss=PUMP_LOSS)
    after = driver.learner.snapshot()
    assert {name for name in before if before[name] != after[name]} <= {"learner"}


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ({"model": {"family": "uniform", "theta": [0, 10]}}, "family"),
        ({"streams": {"*": {"group": "all"}}}, "group"),
    ],
)
def test_a_change_that_the_state_cannot_serve_is_refused_until_a_reset(driver, change, key):
    with pytest.raises(StateError, match=f"(?s){key}.*reset"):
        driver.restart(**change)
    assert driver.apply(Command("reset", "default")).forgotten == ["default"]
    driver.restart(**change)
    driver.send({"id": "1", "label": "ok"}, {"features": {"y": 1.0}})
    assert driver.decisions[-1]["learned"] == 0
    assert driver.learner.tally("default").labels == 0


def test_a_large_model_is_imported_in_parts_across_a_restart():
    source, target = Driver(model=GAUSSIAN), Driver(model=GAUSSIAN)
    names, random = [f"x{at}" for at in range(128)], np.random.default_rng(1)
    readings = [
        {"features": dict(zip(names, random.normal(at % 20, 1, 128), strict=True))}
        for at in range(61)
    ]
    source.send(*(reading | {"label": at % 20} for at, reading in enumerate(readings[:60])))
    target.send({"stream": "pump", "features": {"other": 1.0}, "label": "old"})

    commands = list(import_commands({"pump": source.learner.models.export(0)}))
    assert len(commands) > 1
    for command in commands:
        target.apply(command)
        target.restart()
    source.send(readings[60])
    target.send(readings[60] | {"stream": "pump"})
    assert target.decisions[-1]["probabilities"] == source.decisions[-1]["probabilities"]
    assert target.posterior("19", "pump")["n"] == 3


def test_an_import_that_cannot_be_used_changes_nothing(driver):
    before = driver.learner.snapshot()
    driver.apply(Command("import", "default", payload=b"not a model"))
    assert "was not imported" in driver.notes[-1]
    assert driver.learner.snapshot() == before


def test_readings_that_wait_outlast_a_change_of_family():
    driver = Driver(model=GAUSSIAN, loss=PUMP_LOSS)
    driver.send([{"id": str(at), "features": {"x": at}} for at in range(4)])
    driver.restart(model={"family": "auto"})
    room = 2 + 2 * driver.learner.models.memo_per_class(0)
    assert len(driver.learner.snapshot()["recent/memos"]) == 4 * room * 4
    driver.send([{"id": str(at), "label": "ok"} for at in range(4)])
    assert driver.posterior("ok")["parameters"]["x"]["ml"] == 1.5


def test_readings_from_before_a_reset_teach_nothing():
    labels = {"unlabelled": "ok", "after": "1h", "window": "2h"}
    driver = Driver(model={"family": "uniform", "theta": [0, 10]}, labels=labels)
    driver.send({"features": {"x": 9}}, {"id": "old", "features": {"x": 8}, "label": "ok"})
    driver.apply(Command("reset", "default"))
    driver.send({"id": "old", "label": "fault"})
    driver.now += 86_400
    driver.send(*({"id": str(x), "features": {"x": x}, "label": "ok"} for x in (1, 2)))
    driver.send({"id": "2", "label": "fault"})
    assert (driver.posterior("ok")["n"], driver.posterior("ok")["parameters"]["x"]["ml"]) == (1, 1)
