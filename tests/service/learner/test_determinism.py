"""The learner is a function of the journal, however that is cut up or interrupted."""

from itertools import pairwise

import numpy as np
import pytest

from bayestream.schemas.decision import Decision
from bayestream.schemas.posterior import Posterior
from bayestream.service import journal
from tests.support import MICROSECONDS, PUMP_LOSS, START, Driver, events

CONFIGS = {
    "auto": {"loss": PUMP_LOSS},
    "grouped": {"model": {"family": "gaussian"}, "streams": {"[ab]": {"group": "g"}}},
    "uniform": {"model": {"family": "uniform", "theta": [0, 20]}, "labels": {"window": "3m"}},
    "thinned": {"labels": {"memory": "16KiB", "unlabelled": "ok", "after": "20s"}},
}


def plant_messages(random, count):
    """Readings, retries, and labels of every sort, in no helpful order."""
    messages = []
    for at in range(count):
        label = random.choice(["ok", "ok", "ok", "fault", "worn", None])
        about = {"stream": random.choice(["a", "b", "c"]).item()}
        match random.choice(["reading", "retry", "label", "period"], p=[0.6, 0.05, 0.33, 0.02]):
            case "retry" if messages:
                messages.append(messages[random.integers(len(messages))])
            case "label":
                messages.append(about | {"id": str(at + random.integers(-20, 5)), "label": label})
            case "period":
                start = START + at + int(random.integers(-60, 10))
                messages.append(about | {"from": start, "to": start + 15, "label": label})
            case _:
                names = [name for name in "xyz"[: 2 + (at > 200)] if random.random() < 0.9]
                features = {name: random.normal(8 + 2 * (label == "fault")) for name in names}
                inline = {"label": label} if random.random() < 0.4 else {}
                about |= {"id": str(at), "time": START + at, "features": features}
                messages.append(about | inline)
    return messages


def run(config, entry, cuts, restarts=()):
    driver = Driver(**config)
    for start, end in pairwise([0, *cuts, len(entry)]):
        for record in journal.encode(entry.take(np.arange(start, end))):
            driver.apply(journal.decode(record))
        if end in restarts:
            driver.restart()
    return driver


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", CONFIGS)
def test_any_batches_and_restarts_give_the_same_results(name, seed):
    random = np.random.default_rng(seed)
    entry = events(*plant_messages(random, 700))
    entry.rows["clock"] = (START + np.arange(len(entry))) * MICROSECONDS
    whole = run(CONFIGS[name], entry, [])
    cuts = range(1, len(entry)) if seed == 0 else sorted(random.choice(len(entry), 40).tolist())
    cut = run(CONFIGS[name], entry, cuts, restarts=random.choice(cuts, 8))

    for one, other in zip(whole.decisions, cut.decisions, strict=True):
        for key in ("probabilities", "risks", "risk"):
            assert other[key] == pytest.approx(one[key], abs=1e-9)
            other[key] = one[key]
        assert other == one
    for stream in "abc":
        assert cut.learner.tally(stream) == whole.learner.tally(stream)
    assert sorted(r.original for r in cut.rejected) == sorted(r.original for r in whole.rejected)
    for message in whole.output:
        (Decision if message["type"] == "decision" else Posterior).model_validate(message)


@pytest.mark.parametrize("seed", range(5))
def test_the_posterior_is_that_of_each_readings_last_label(seed):
    messages = plant_messages(np.random.default_rng(seed), 500)
    messages = [m for m in messages if m["stream"] == "a" and "from" not in m]
    values, labels, sent = {}, {}, set()
    for message in messages:
        if "features" not in message:
            labels[message["id"]] = message["label"]
        elif message["id"] not in sent:
            sent.add(message["id"])
            values[message["id"]] = message["features"].get("x", 0.0)
            labels[message["id"]] = message.get("label") or labels.get(message["id"])
    for message in messages:
        if "features" in message:
            message["features"] = {"x": values[message["id"]]}

    driver = Driver(model={"family": "gaussian"})
    driver.send(*messages)
    own = [x for id, x in values.items() if labels[id] == "ok"]
    posterior = driver.posterior("ok", "a")
    assert posterior["n"] == len(own)
    assert posterior["parameters"]["x"]["ml"] == pytest.approx(np.mean(own), rel=1e-12)
