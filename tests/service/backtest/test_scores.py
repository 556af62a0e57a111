"""The figures, against the service's own messages and river's own evaluation."""

import tomllib
from collections import Counter

import numpy as np
import pytest
from river import evaluate, metrics, naive_bayes, tree

from tests.support import Driver

LOSS = "[loss]\nrun = {ok = 0, fault = 100}\nstop = {ok = 20, fault = 0}\ninspect = 6\n"
OWN_TABLE = '[streams."b".loss]\nwait = {ok = 0, fault = 3, leak = 9}\nact = 2\n'


def decided_by_the_service(plant, delay, config):
    service = Driver(**config)
    messages = []
    for at, reading in enumerate(plant):
        messages.append({**reading, "id": at, "label": None})
        if at >= delay:
            earlier = plant[at - delay]
            messages.append(
                {"stream": earlier["stream"], "id": at - delay, "label": earlier["label"]}
            )
    service.send(*messages)
    return service.decisions


def probabilities(decision):
    return decision["probabilities"] if decision["learned"] else {}


def charge(decision, truth, table):
    """The action that counts, and its loss."""
    chances = probabilities(decision)
    if not table:
        action = decision["action"] or max(chances, key=chances.get, default="(none)")
        return action, action != truth

    def loss(action, label):
        row = table[action]
        return row.get(label, max(row.values())) if isinstance(row, dict) else row

    def risk(action):
        if not chances:
            return loss(action, "the worst")
        return sum(loss(action, label) * chance for label, chance in chances.items())

    action = decision["action"] or min(table, key=risk)
    return action, loss(action, truth)


@pytest.mark.parametrize("delay", [0, 1, 25])
@pytest.mark.parametrize(
    "config", ["", LOSS, LOSS + OWN_TABLE, OWN_TABLE, '[streams."*"]\ngroup = "g"']
)
def test_they_are_those_of_the_services_decisions(backtest, plant, delay, config):
    settings = tomllib.loads(config)
    decisions = decided_by_the_service(plant, delay, settings)
    rows, confusion, log_loss, bins = [], Counter(), metrics.CrossEntropy(), np.zeros((10, 2))
    for decision, reading in zip(decisions, plant, strict=True):
        truth, chances = reading["label"], probabilities(decision)
        own = settings.get("streams", {}).get(reading["stream"], {})
        action, loss = charge(decision, truth, own.get("loss", settings.get("loss")))
        hit = max(chances, key=chances.get, default=None) == truth
        brier = sum((chances.get(name, 0) - (name == truth)) ** 2 for name in {*chances, truth})
        rows.append([not hit, brier, loss, decision["novel"], decision["action"] is None])
        confusion[action, truth] += 1
        log_loss.update(truth, {truth: 0.0} | chances)
        if chances:
            bins[min(int(10 * max(chances.values())), 9)] += 1, hit - max(chances.values())

    found = backtest(plant, "--json", "--label-delay", delay, config=config)
    keys = "error", "brier", "mean_loss", "novel", "undecided"
    assert [found[key] for key in keys] == pytest.approx(np.mean(rows, axis=0))
    assert found["log_loss"] == pytest.approx(log_loss.get())
    assert found["calibration"] == pytest.approx(np.abs(bins[:, 1]).sum() / bins[:, 0].sum())
    cells = {(a, y): count for a, row in found["confusion"].items() for y, count in row.items()}
    assert (cells, found["rows"], found["scored"]) == (confusion, 600, 600)


@pytest.mark.parametrize("delay", [0, 7, 300])
def test_the_size_of_the_batches_changes_nothing(backtest, plant, delay, monkeypatch):
    from bayestream.service.backtest.truth import Truth

    flags = "--json", "--baselines", "--label-delay", delay
    whole, readings = backtest(plant, *flags, config=LOSS), Truth.readings

    def in_pieces(self, batches):
        return readings(
            self,
            (one.take(rows) for one in batches for rows in np.array_split(np.arange(len(one)), 55)),
        )

    monkeypatch.setattr(Truth, "readings", in_pieces)
    cut = backtest(plant, *flags, config=LOSS)
    for one, other in zip([whole, *whole["baselines"]], [cut, *cut["baselines"]], strict=True):
        assert one.get("confusion") == other.get("confusion")
        assert one["brier"] == pytest.approx(other["brier"])
    assert whole["alarms"] == cut["alarms"]


@pytest.mark.parametrize(
    ("place", "model"), [(0, naive_bayes.GaussianNB), (1, tree.HoeffdingTreeClassifier)]
)
def test_the_baselines_score_as_river_scores_them(backtest, plant, place, model):
    rows = [(reading["features"], reading["label"]) for reading in plant]
    # river counts its delay from the row itself, and leaves out the rows that got no answer.
    accuracy = evaluate.progressive_val_score(rows, model(), metrics.Accuracy(), delay=11)
    one_stream = [{**reading, "stream": "a"} for reading in plant]
    found = backtest(one_stream, "--json", "--baselines", "--label-delay", 10)["baselines"][place]
    assert found["undecided"] == pytest.approx(11 / 600)
    assert found["error"] == pytest.approx(1 - accuracy.get() * 589 / 600)


def test_the_last_label_and_the_best_constant(backtest):
    labels = ["ok", "ok", "ok", "fault", "fault", "ok", "ok", "ok"]
    readings = [{"features": {"x": at}, "label": label} for at, label in enumerate(labels)]
    *_, last, constant = backtest(readings, "--json", "--baselines", config=LOSS)["baselines"]
    # It inspects while it knows nothing, then misses one fault and stops once too often.
    assert (last["error"], last["mean_loss"]) == (3 / 8, (6 + 100 + 20) / 8)
    assert (constant["name"], constant["mean_loss"]) == ("always inspect", 6)
    assert (constant["error"], constant["brier"]) == (0.25, 0.375)


def test_a_reading_too_large_for_river_ends_nothing(backtest, plant):
    plant[100]["features"]["temp"] = 1e308
    found = backtest(plant, "--json", "--baselines")
    assert all(0 < one["brier"] < 2 for one in [found, *found["baselines"]])


def episodes(*runs):
    random = np.random.default_rng(1)
    rows = [(label, level) for label, level, count in runs for _ in range(count)]
    return [
        {"time": 1_700_000_000 + 2 * at, "features": {"x": random.normal(level)}, "label": label}
        for at, (label, level) in enumerate(rows)
    ]


@pytest.mark.parametrize("loss", ["", LOSS])
def test_alarms_and_their_delay(backtest, loss):
    readings = episodes(
        ("ok", 0, 400),
        ("fault", 40, 4),  # too short to be sustained
        ("ok", 0, 100),
        ("fault", 40, 50),
        ("ok", 0, 100),
        ("ok", 40, 6),  # a false alarm
        ("ok", 0, 100),
    )
    config = f'{loss}[model]\nfamily = "gaussian"\n[alarms]\nrise = 5\nclear = 20\n'
    config += "[classes.fault]\nprior_mean = [40]\nnoise_covariance = [[1]]\nfeatures = ['x']\n"
    assert backtest(readings, "--json", config=config)["alarms"] == {
        "normal": ["ok"],
        "raised": 2,
        "false": 1,
        "standing": pytest.approx((19 + 2 + 19) / 706),
        "episodes": 2,
        "detected": 1,
        "delay_rows": 4,
        "delay_seconds": 8,
    }
