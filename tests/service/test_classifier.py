import copy
import enum
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from river import checks, compose, datasets, evaluate, metrics

from bayestream import BayesClassifier
from bayestream.schemas.posterior import Posterior
from tests.support import PUMP_LOSS, Driver


def readings(count=300, labels=("ok", "fault"), seed=0):
    random = np.random.default_rng(seed)
    classes = random.integers(len(labels), size=count)
    values = random.normal(size=(count, 2)) + 2 * classes[:, None]
    return [
        ({"a": a, "b": b}, labels[at]) for (a, b), at in zip(values.tolist(), classes, strict=True)
    ]


def taught(rows, **settings):
    model = BayesClassifier(**settings)
    for x, y in rows:
        model.learn_one(x, y)
    return model


@pytest.mark.parametrize("settings", [{}, {"family": "gaussian", "covariance": "shared"}])
def test_rivers_checks(settings):
    checks.check_estimator(BayesClassifier(**settings))


def test_in_a_pipeline_it_scores_as_it_does_alone():
    def accuracy(model):
        return evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get()

    in_other_units = compose.FuncTransformer(lambda x: {key: 1024 * x[key] for key in x})
    assert accuracy(in_other_units | BayesClassifier()) == accuracy(BayesClassifier()) > 0.85


def test_importing_the_package_imports_nothing_heavy():
    code = "import bayestream, sys; print({'numpy', 'river', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_after_long_runs_of_one_label_it_does_not_stick_to_the_last():
    rows = sorted(readings(4000), key=lambda row: row[1])
    in_runs = [
        row for at in range(0, 2000, 100) for row in rows[at : at + 100] + rows[::-1][at : at + 100]
    ]
    model, held_out = taught(in_runs), readings(1000, seed=1)
    assert np.mean([model.predict_one(x) != y for x, y in held_out]) < 0.12


def test_predicting_leaves_no_trace():
    model = taught(readings())
    twin = copy.deepcopy(model)
    model.predict_many(np.zeros((0, 2)))
    for x, _ in readings(seed=1):
        model.predict_one({key: 5 * value for key, value in x.items()})
    for x, y in readings(seed=2):
        assert model.decide_one(x) == twin.decide_one(x)
        model.learn_one(x, y)
        twin.learn_one(x, y)


@pytest.mark.parametrize("loss", [{}, PUMP_LOSS])
def test_a_named_family_ends_as_the_service_does(loss):
    rows = readings(labels=("ok", "fault", "leak"))
    service = Driver(model={"family": "gaussian"}, loss=loss)
    service.send(*({"features": x, "label": y} for x, y in rows), {"features": {"a": 1, "b": 2}})
    model = taught(rows, family="gaussian", loss=loss)
    decision = model.decide_one({"a": 1, "b": 2})
    assert decision == {key: service.decisions[-1][key] for key in decision}
    assert (
        Posterior(**model.posterior("ok")).parameters
        == Posterior(**service.posterior("ok")).parameters
    )


Colour = enum.Enum("Colour", "RED BLUE")


@pytest.mark.parametrize(
    "labels",
    [
        (False, True),
        (0, 1),
        (1.0, 2.5),
        ("0", "1"),
        (np.int64(3), np.int64(4)),
        ((0, 1), (1, 0)),
        tuple(Colour),
    ],
)
@pytest.mark.parametrize("declared", [False, True])
def test_labels_come_back_as_they_were_given(labels, declared):
    settings = {"class_priors": dict.fromkeys(labels, 0.5)} if declared else {}
    model = taught(readings(50, labels), **settings)
    given = model.predict_proba_one({"a": 0, "b": 0})
    assert {(label, type(label)) for label in given} == {(label, type(label)) for label in labels}
    assert model.predict_one({"a": 3, "b": 3}) == labels[1]


def test_a_file_gives_the_settings_and_the_first_lesson_the_labels_type(tmp_path):
    path = tmp_path / "pumps.toml"
    path.write_text(
        '[model]\nfamily = "gaussian"\n[kafka]\ninput = "elsewhere"\n'
        "[loss]\nrun = {0 = 0, 1 = 100}\nstop = {0 = 1, 1 = 0}\n"
    )
    model = BayesClassifier.from_config(path).clone()
    for x, y in readings(labels=(0, 1)):
        model.learn_one(x, y)
    doubtful = {"a": 0.5, "b": 0.5}
    assert (model.predict_one(doubtful), model.decide_one(doubtful)["action"]) == (0, "stop")


def test_before_any_lesson_it_has_no_answer():
    model = BayesClassifier()
    assert (model.predict_one({"a": 1}), model.predict_proba_one({"a": 1})) == (None, {})
    assert model.decide_one({"a": 1})["action"] is None
    assert model.predict_many(pd.DataFrame({"a": [1.0]})).tolist() == [None]
    assert model.predict_proba_many(pd.DataFrame({"a": [1.0]})).shape == (1, 0)


def test_a_missing_or_unknown_feature_is_left_out():
    model = taught(readings())
    alone = model.predict_proba_one({"a": 1})
    for x in ({"a": 1, "b": None}, {"a": 1, "b": np.nan}, {"a": 1, "new": "text"}):
        assert model.predict_proba_one(x) == alone != model.predict_proba_one({"a": 1, "b": 0})


def test_listed_features_are_the_only_ones_read():
    rows = [({0: x["a"], "note": "text"}, y) for x, y in readings()]
    frame, labels = pd.DataFrame([x for x, _ in rows]), pd.Series([y for _, y in rows])
    one, many = taught(rows, features=["0"]), BayesClassifier(features=["0"])
    many.learn_many(frame, labels)
    assert one.features == [0]
    assert one.predict_proba_one({0: 2}) == many.predict_proba_one({0: 2})
    assert one.predict_one({0: 3}) == "fault"


@pytest.mark.parametrize("copier", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_goes_on_as_the_original_does(copier):
    original = taught(readings(labels=(7, 8)), loss={"run": {7: 0, 8: 9}, "stop": 1})
    twin = copier(original)
    for x, y in readings(labels=(7, 8, 9), seed=1):
        assert twin.decide_one(x) == original.decide_one(x)
        twin.learn_one(x, y)
        original.learn_one(x, y)


@pytest.mark.parametrize("as_array", [False, True])
def test_batches_give_what_single_readings_do(as_array):
    rows = readings(labels=("ok", "fault", "leak"))
    frame = pd.DataFrame([x for x, _ in rows], index=range(500, 800))
    labels = pd.Series([y for _, y in rows])
    batch = frame.to_numpy() if as_array else frame
    one, many = taught(rows, loss=PUMP_LOSS), BayesClassifier(loss=PUMP_LOSS)
    many.learn_many(batch, labels.to_numpy() if as_array else labels)

    expected = pd.DataFrame([one.predict_proba_one(x) for x, _ in rows], index=frame.index)
    assert many.labels == list(expected)
    assert np.asarray(many.predict_proba_many(batch)) == pytest.approx(expected.to_numpy())
    assert list(many.predict_many(batch)) == [one.predict_one(x) for x, _ in rows]
    assert list(many.decide_many(batch)) == [one.decide_one(x)["action"] for x, _ in rows]
    if not as_array:
        pd.testing.assert_frame_equal(many.predict_proba_many(frame[["b", "a"]]), expected)


def test_threads_may_share_it():
    model, questions = taught(readings()), [x for x, _ in readings(3000, seed=2)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(model.predict_proba_one, questions))
    assert answers == list(map(model.predict_proba_one, questions))


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda model: model.learn_one({"a": "warm"}, "ok"), "feature 'a' is 'warm'"),
        (lambda model: model.learn_one({"new": {}}, "ok"), "feature 'new'"),
        (lambda model: model.predict_one({"a": [1, 2], "b": [3, 4]}), "feature 'a'"),
        (lambda model: model.learn_one({"a": 1}, None), "label cannot be None"),
        (lambda model: model.learn_one({"a": 1}, np.nan), "label cannot be nan"),
        (lambda model: model.learn_one({"a": 1}, "third"), "limits.classes"),
        (lambda model: model.learn_many(np.zeros((2, 2)), ["ok"]), "2 rows and 1 labels"),
        (lambda model: model.learn_many(pd.DataFrame({"a": ["warm"]}), ["ok"]), r"\['a'\]"),
        (lambda model: model.clone({"famly": "gaussian"}), "famly"),
    ],
)
def test_a_mistake_is_named_and_spoils_nothing(mistake, cause):
    model = taught(readings(), limits={"classes": 2})
    before = model.decide_one({"a": 1, "b": 1})
    with pytest.raises(ValueError, match=cause):
        mistake(model)
    assert model.decide_one({"a": 1, "b": 1}) == before
