import numpy as np
import pytest
from scipy import stats

from bayestream.service.dashboard.curves import curves
from tests.service.monitor.support import Watched, readings


def learned(messages, **config):
    watched = Watched(**config)
    watched.send(*messages)
    watched.settle()
    return watched


def values(label, *xs):
    return [{"stream": "s", "features": {"x": x}, "label": label} for x in xs]


def test_the_textbook_gaussian():
    model = {
        "family": "gaussian",
        "covariance": "known",
        "features": ["x"],
        "noise_covariance": [[1.0]],
        "prior_mean": [0.0],
        "prior_covariance": [[4.0]],
    }
    watched = learned(values("a", 2.1, 1.9, 2.4, 1.6), model=model, loss={})

    drawn = curves(watched.fleet.model("s"), "x", None).classes["a"]

    for line, variance in ((drawn.posterior, 4 / 17), (drawn.predictive, 21 / 17)):
        assert line.y == pytest.approx(stats.norm.pdf(line.x, 32 / 17, variance**0.5), rel=1e-5)


def test_the_textbook_uniform():
    model = {"family": "uniform", "theta": [0, 10]}
    watched = learned(values("a", 4, 7, 2, 8), model=model, loss={})

    drawn = curves(watched.fleet.model("s"), "x", None).classes["a"]

    assert max(drawn.posterior.y) == pytest.approx(0.7684426, rel=0.01)
    predictive = np.interp([4, 9], drawn.predictive.x, drawn.predictive.y)
    assert predictive == pytest.approx([0.1134221, 0.0412452], abs=0.003)


@pytest.mark.parametrize(
    "model",
    [
        {"family": "gaussian"},
        {"family": "gaussian", "covariance": "diagonal"},
        {"family": "gaussian", "covariance": "shared"},
        {"family": "uniform", "theta": [0, 30]},
        {"family": "grid", "likelihood": "exponential", "theta": [0, 5]},
        {"family": "grid", "likelihood": "rayleigh", "theta": [0, 50]},
    ],
)
def test_the_regions_are_those_in_which_the_learner_decides(model):
    random = np.random.default_rng(0)
    messages = [
        {"stream": "s", "features": {"x": x, "y": y}, "label": label}
        for label, count, scale in (("ok", 400, 1), ("fault", 30, 5))
        for x, y in (scale * random.random((count, 2)) @ [[1, 0.7], [0.2, 1]]).tolist()
    ]
    watched = learned(messages, model=model)
    summary = watched.fleet.model("s")
    plane = curves(summary, "x", "y").plane

    cells = random.integers(len(plane.x), size=(500, 2)).tolist()
    asked = [{"stream": "s", "features": {"x": plane.x[i], "y": plane.y[j]}} for i, j in cells]
    decided = watched.send(*asked).decisions.messages()

    pairs = [
        (decision["action"], plane.action[j][i])
        for decision, (i, j) in zip(decided, cells, strict=True)
        if decision["reason"] == "min_risk" and plane.action[j][i] is not None
    ]
    assert len(pairs) > 200
    assert len({action for action, _ in pairs}) > 1
    assert np.mean([action == summary.actions[drawn] for action, drawn in pairs]) > 0.99


def test_an_outline_holds_95_in_100():
    messages = readings("s", 4000)
    for message in messages:
        message["features"]["vibration"] += 2 * message["features"]["temp"]
    summary = learned(messages).fleet.model("s")

    outline = curves(summary, "temp", "vibration").classes["ok"].outline

    points = np.column_stack([outline.x, outline.y])
    squared = np.einsum("ni,ij,nj->n", points, np.linalg.inv([[1, 2], [2, 5]]), points)
    assert squared == pytest.approx(stats.chi2.ppf(0.95, 2), rel=0.1)


@pytest.mark.parametrize(
    ("model", "first", "second"),
    [
        ({}, [5, 5, 5], [5]),
        ({}, [0], [0]),
        ({}, [1e-90, 2e-90], [1e90, -1e90]),
        ({"family": "uniform", "theta": [0, 10]}, [0], [10]),
        ({"family": "grid", "likelihood": "poisson", "theta": [0, 99]}, [0, 0], [7, 9]),
        ({"family": "grid", "likelihood": "bernoulli", "theta": [0, 1]}, [0, 0], [1, 1]),
        ({"family": "grid", "likelihood": "exponential", "theta": [0, 9]}, [1], [0]),
    ],
)
def test_degenerate_models_can_be_drawn(model, first, second):
    lonely = {"stream": "s", "features": {"x": first[0], "y": first[0]}, "label": "ok"}
    messages = [*values("ok", *first), *values("fault", *second), lonely]
    summary = learned(messages, model=model).fleet.model("s")

    for x, y in ("xy", "yx"):
        assert curves(summary, x, y).classes["ok"].predictive is not None
