"""The theory, reached from a learned model."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayestream import BayesClassifier
from bayestream.core.theory import Problem
from bayestream.service.theory import plot_error_sources, predictive_of
from tests.support import PUMP_LOSS

EXAMPLE = {
    "upper": [(2, 6), (3, 4), (3, 8), (4, 6)],
    "lower": [(1, -2), (3, 0), (3, -4), (5, -2)],
}


def learned(classes, **settings):
    model = BayesClassifier(**settings)
    for label, rows in classes.items():
        model.learn_many(np.reshape(rows, (len(rows), -1)), [label] * len(rows))
    return model


def clouds(count=40, units=1.0):
    random = np.random.default_rng(0)
    return {
        "ok": random.normal(size=(2 * count, 2)) @ [[1, 0.5], [0, 1]] * units,
        "fault": random.normal(2, 1.5, size=(count, 2)) * units,
    }


def test_the_textbooks_eight_points_give_its_parabola():
    equal = {"upper": 0.5, "lower": 0.5}
    model = learned(EXAMPLE, family="gaussian", estimator="ml", class_priors=equal)
    boundary = model.gaussian("upper").boundary(model.gaussian("lower"))
    solved = np.array([boundary.constant, boundary.linear[0], boundary.quadratic[0, 0]])
    assert -solved / boundary.linear[1] == pytest.approx([3.5142132, -1.125, 0.1875])
    assert boundary.quadratic[1] == pytest.approx([0, 0])


@pytest.mark.parametrize("covariance", ["spherical", "shared", "diagonal", "full"])
def test_the_boundary_is_the_log_odds_that_the_model_decides_by(covariance):
    model = learned(clouds(), family="gaussian", estimator="ml", covariance=covariance)
    boundary = model.gaussian("ok").boundary(model.gaussian("fault"))
    points = np.random.default_rng(1).normal(1, 1, size=(30, 2))
    ok, fault = model.predict_proba_many(points).T
    assert boundary(points) == pytest.approx(np.log(ok / fault))
    assert boundary.quadratic.any() == (covariance in ("diagonal", "full"))


def test_linear_discriminant_analysis_of_the_occupancy_data_is_its_authors(public_data):
    def read(name):
        table = pd.read_csv(public_data / "as-published" / name).drop(columns="date")
        return table.drop(columns="Occupancy"), table["Occupancy"]

    model = BayesClassifier(family="gaussian", covariance="shared", estimator="ml")
    model.learn_many(*read("datatraining.txt"))
    plane = model.gaussian(1).hyperplane(model.gaussian(0))
    for name, right in [("datatest.txt", 2609), ("datatest2.txt", 9631)]:
        features, truth = read(name)
        occupied = (features[model.features] - plane.point) @ plane.normal > 0
        assert (occupied == model.predict_many(features)).all()
        assert (occupied == truth).sum() == pytest.approx(right, abs=2)


GRID = {"family": "grid", "theta": [0.01, 20]}
COUNTS = {"a": [1, 2, 0, 3], "b": [5, 4, 7]}


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (clouds(5), {"family": "gaussian"}),
        (clouds(5, [1e-8, 1e8]), {"family": "gaussian"}),
        (clouds(5), {"family": "gaussian", "covariance": "diagonal"}),
        (clouds(5), {"family": "gaussian", "covariance": "shared"}),
        (clouds(5), {"family": "gaussian", "estimator": "ml"}),
        ({"a": [4, 7, 2, 8], "b": [1, 2, 3]}, {"family": "uniform", "theta": [0, 10]}),
        (COUNTS, GRID | {"likelihood": "poisson"}),
        (COUNTS, GRID | {"likelihood": "exponential"}),
        ({"a": [1, 2], "b": [3, 6]}, GRID | {"likelihood": "rayleigh"}),
        ({"a": [0, 0, 1], "b": [1, 1]}, GRID | {"likelihood": "bernoulli", "theta": [0, 1]}),
    ],
)
def test_a_learned_problem_is_the_model_and_draws_from_it(classes, settings):
    model = learned(classes, **settings)
    problem = model.problem(draws=5000)
    x, labels = problem.sample(20_000, np.random.default_rng(0))
    assert np.abs(problem.probabilities(x) - model.predict_proba_many(x)).mean() < 0.002
    mistakes = np.mean(np.array(problem.bayes_rule(x)) != labels)
    assert problem.bayes_risk().value == pytest.approx(mistakes, abs=0.015)
    assert problem.overall_risk(model.rule()).value == pytest.approx(mistakes, abs=0.015)


def test_the_uniform_predictive_is_the_textbooks():
    model = learned({"a": [4, 7, 2, 8]}, family="uniform", theta=[0, 10])
    density = np.exp(predictive_of(model.posterior("a")).logpdf(np.array([[5.0], [9], [11]])))
    assert density == pytest.approx([0.1134221, 0.0412452, 0], abs=1e-3)


def test_a_learned_problem_has_the_models_loss_table():
    problem = learned(clouds(), loss=PUMP_LOSS).problem(draws=1000)
    assert problem.overall_risk(lambda x: ["inspect"] * len(x)).value == pytest.approx(2)
    assert problem.bayes_risk().value < 2


def test_what_is_not_there_is_named():
    model = learned({"a": [4, 7]}, family="uniform", theta=[0, 10])
    with pytest.raises(ValueError, match="uniform, not Gaussian"):
        model.gaussian("a")
    with pytest.raises(KeyError, match="no model of 'b'"):
        model.gaussian("b")
    model.learn_one({"other": 1}, "b")
    with pytest.raises(ValueError, match="never had 'other'"):
        model.problem()


@pytest.fixture(scope="module")
def sources():
    densities = {"ok": stats.norm(0, 1), "fault": stats.norm(1, 3)}
    truth = Problem({"ok": 0.5, "fault": 0.5}, densities, PUMP_LOSS | {"inspect": 15}, draws=5000)
    return {
        covariance: BayesClassifier(family="gaussian", covariance=covariance).error_sources(
            truth, sizes=[5, 50, 500], repeats=8, ample=20_000
        )
        for covariance in ("full", "shared")
    }


def test_only_the_wrong_model_has_a_model_error(sources):
    right, wrong = sources["full"], sources["shared"]
    assert right.overlap == wrong.overlap
    assert right.model < 0.005 * right.overlap < 0.02 * right.overlap < wrong.model
    assert right.estimation[0] > right.estimation[1] > right.estimation[2]


@pytest.mark.browser
def test_the_plot_stacks_the_three_sources(sources, page, tmp_path):
    found = sources["shared"]
    plot_error_sources(found, tmp_path / "errors.html")
    page.goto((tmp_path / "errors.html").as_uri())
    page.wait_for_selector(".legendtext")
    assert page.locator(".legendtext").all_text_contents() == ["estimation", "model", "overlap"]
    top = page.evaluate("document.querySelector('.chart').data[2].y")
    assert top == pytest.approx(found.overlap + found.model + found.estimation)
