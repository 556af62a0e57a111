"""Worked examples whose answers are known."""

import re

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

from bayestream.service.learner.models import Outcome
from tests.core.rig import PUMP_LOSS, Rig, named

DATA = [2.1, 1.9, 2.4, 1.6]


def known(prior_variance, **settings):
    prior = {"prior_mean": [0], "prior_covariance": [[prior_variance]]}
    noise = {"covariance": "known", "features": ["x0"], "noise_covariance": [[1]]}
    return Rig(family="gaussian", **noise, **prior, **settings)


def uniform(**settings):
    return Rig(family="uniform", theta=[0, 10], **settings)


def test_known_variance():
    rig = known(4).teach(a=DATA)
    theta = rig.posterior("a")["parameters"]["x0"]
    assert (theta["mean"], theta["sd"] ** 2, theta["ml"]) == approx((32 / 17, 4 / 17, 2))
    assert theta["interval"] == approx(stats.norm.interval(0.95, 32 / 17, (4 / 17) ** 0.5))
    assert rig.density("a", [0, 3]) == approx(stats.norm.pdf([0, 3], 32 / 17, (21 / 17) ** 0.5))


@pytest.mark.parametrize(("prior_sd", "mean"), [(0, 0), (1e6, 2)])
def test_a_certain_prior_stays_and_a_vague_one_yields(prior_sd, mean):
    assert known(prior_sd**2).teach(a=DATA).parameters("a", "mean") == approx([mean], abs=1e-11)


def test_the_published_sd_follows_the_formula_at_every_step():
    messages = known(4).play(np.sin(np.arange(200)), "a", every=True).results.posteriors
    variances = [message["parameters"]["x0"]["sd"] ** 2 for *_, message in messages]
    assert variances == approx(4 / (4 * np.arange(1, 201) + 1))


def test_known_covariance_of_several_features():
    rng = np.random.default_rng(0)
    noise, doubt = stats.wishart.rvs(5, np.eye(3), 2, rng)
    prior, rows, n = np.array([1.0, -2, 0.5]), rng.normal(3, 2, (12, 3)), 12
    rig = Rig(
        family="gaussian",
        covariance="known",
        features=named(3),
        noise_covariance=noise.tolist(),
        prior_mean=prior.tolist(),
        prior_covariance=doubt.tolist(),
    ).teach(a=rows)
    gain = np.linalg.inv(doubt + noise / n)
    mean = doubt @ gain @ rows.mean(axis=0) + noise / n @ gain @ prior
    covariance = doubt @ gain @ noise / n
    assert rig.parameters("a", "mean") == approx(mean)
    assert rig.posterior("a")["mean_covariance"] == approx(covariance)
    expected = stats.multivariate_normal.logpdf(rows, mean, noise + covariance)
    assert rig.log_density("a", rows) == approx(expected)


def test_the_uniform_posterior_at_each_step():
    rig = uniform()
    for n, (x, most) in enumerate([(4, 4), (7, 7), (2, 7), (8, 8)], start=1):
        grid = rig.teach(a=[x]).posterior("a")["grid"]["x0"]
        area = np.log(10 / most) if n == 1 else (most ** (1 - n) - 10 ** (1 - n)) / (n - 1)
        assert (grid["theta"][0], grid["theta"][-1]) == approx((most, 10))
        assert grid["density"] == approx(np.array(grid["theta"]) ** -n / area)
    theta = rig.posterior("a")["parameters"]["x0"]
    assert (grid["density"][0], theta["mean"], theta["ml"]) == approx((0.7684426, 8.8524590, 8))
    expected = [0.1134221, 0.1134221, 0.0412452, 0]
    assert rig.density("a", [0.1, 8, 9, 10.1]) == approx(expected, abs=1e-7)


def test_two_uniform_classes():
    rig = uniform(class_priors={"a": 1, "b": 1}).teach(a=[4, 7, 2, 8], b=[1, 2, 3])
    assert rig.ask([2.5]).probabilities[0, 1] == approx(0.676887, abs=1e-6)


def test_the_grid_follows_a_million_readings():
    rows, n = np.random.default_rng(0).uniform(0, 6, 10**6), 10**6
    rig = uniform()
    rig.play(rows, "a")
    pareto = stats.pareto(n - 1, scale=rows.max())
    assert rig.parameters("a", "mean") - rows.max() == approx([rows.max() / (n - 2)], rel=1e-4)
    assert rig.parameters("a", "sd") == approx([pareto.std()], rel=1e-3)


def test_readings_outside_the_support_are_novel_and_not_learned():
    rig = uniform().teach(a=[4, 7, 2, 8])
    before, played = rig.posterior("a"), rig.play([11, -1], "a")
    assert played.reason == ["novel", "novel"]
    assert played.results.outcome.tolist() == [Outcome.REFUSED] * 2
    assert rig.posterior("a") == before | {"refused": 2}


def test_zeros_are_counted_but_wait_for_a_positive_reading():
    rig = uniform().teach(a=[0, 0, 0])
    assert (rig.posterior("a")["n"], *rig.parameters("a", "ml")) == (3, 0)
    theta = rig.posterior("a")["parameters"]["x0"]
    assert (theta["mean"], theta["sd"], *theta["interval"]) == approx((5, 10 / 12**0.5, 0.25, 9.75))
    assert rig.teach(a=[8]).parameters("a", "mean") == approx([8.8524590])


def test_the_cheapest_action_need_not_be_a_class():
    answer = known(4, class_priors={"ok": 0.9, "fault": 0.1}, loss=PUMP_LOSS).ask([0.3])
    assert answer.risks[0] == approx([10, 18, 2])
    assert (answer.action, answer.reason) == (["inspect"], ["min_risk"])


def test_the_quadratic_boundary():
    rig = Rig(family="gaussian", estimator="ml", class_priors={"a": 1, "b": 1})
    rig.teach(a=[(2, 6), (3, 4), (3, 8), (4, 6)], b=[(1, -2), (3, 0), (3, -4), (5, -2)])
    x = np.linspace(-2, 8, 11)
    boundary = np.c_[x, 3.5142132 - 1.125 * x + 0.1875 * x**2]
    assert rig.ask(boundary).probabilities == approx(0.5, abs=1e-6)


def test_the_published_linear_discriminant_on_occupancy(public_data):
    def read(name):
        path = public_data / "as-published" / name
        rows = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(2, 8))
        return rows[:, :-1], rows[:, -1].astype(int).astype(str)

    rig = Rig(family="gaussian", covariance="shared", estimator="ml")
    rig.play(*read("datatraining.txt"))
    for name, right in [("datatest.txt", 2609), ("datatest2.txt", 9631)]:
        rows, labels = read(name)
        assert (rig.ask(rows).action == labels).sum() == approx(right, abs=2)


def test_certified_means_and_deviations(public_data):
    paths = sorted((public_data / "nist").glob("*.dat"))
    assert paths
    for path in paths:
        header, _, values = path.read_text().rpartition("----")
        mean, sd = (
            float(re.search(rf"Sample {key}.*:\s+(\S+)", header)[1]) for key in ("Mean", "Standard")
        )
        rig = Rig(family="gaussian", estimator="ml").teach(a=values.split())
        n, [[variance]] = rig.posterior("a")["n"], rig.posterior("a")["covariance"]
        assert rig.parameters("a", "mean") == approx([mean], rel=1e-13), path.name
        assert (variance * n / (n - 1)) ** 0.5 == approx(sd, rel=1e-8), path.name
