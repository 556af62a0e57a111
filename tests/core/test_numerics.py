"""Inputs on which similar tools give wrong answers."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from bayestream.service.learner.models import Outcome
from tests.core.rig import PUMP_LOSS, Rig

NAN = np.nan


@pytest.fixture(params=["auto", "gaussian"])
def family(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def test_no_density_floor_hides_a_rare_class(family, rng):
    rig = Rig(family=family).teach(ok=rng.normal(0, 1, 99), bad=rng.normal(10, 1, 3))
    answer = rig.ask([16, 20, 1000, -1000])
    assert ("ok", "min_risk") not in zip(answer.action, answer.reason, strict=True)
    assert answer.reason[2:] == ["novel", "novel"]


def test_novel_and_empty_readings_get_cautious_actions(family, rng):
    rig = Rig(family=family, loss=PUMP_LOSS)
    answer = rig.teach(ok=rng.normal(0, 1, 200), fault=rng.normal(10, 1, 200)).ask([30, -20, NAN])
    assert answer.reason == ["novel", "novel", "no_data"]
    assert answer.action == ["stop", "inspect", "inspect"]


def test_one_class_alone_proves_nothing(family, rng):
    answer = Rig(family=family, loss=PUMP_LOSS).teach(fault=rng.normal(3, 1, 50)).ask([0, -100])
    assert answer.reason == ["no_model", "novel"]
    assert answer.action == [None, "inspect"]
    assert answer.results.unseen.tolist() == [0b01, 0b01]


def test_a_class_with_no_spread(family):
    assert Rig(family=family).teach(ok=[5, 5, 5], bad=[0, 10, 20]).ask([5]).action == ["ok"]


def test_one_reading_each(family):
    assert Rig(family=family).teach(ok=[0], bad=[10]).ask([0, 10]).action == ["ok", "bad"]


def test_a_feature_that_never_varies(family):
    rig = Rig(family=family).teach(ok=[(-1, 5), (0, 5), (1, 5)], bad=[(9, 5), (10, 5), (11, 5)])
    answer = rig.ask([(0, 5)])
    assert answer.action == ["ok"]
    assert 0.9 < answer.probabilities[0, 0] <= 1


@pytest.mark.parametrize(
    ("times", "plus"), [((1e-3, 1e4), (0, 1e5)), ((1e10, 1), 0), ((1, 1e10), 0), (1, (1e9, 0))]
)
def test_units_change_no_decision(family, rng, times, plus):
    labels = rng.integers(2, size=600)
    rows = rng.normal(size=(600, 2)) + np.c_[3 * labels, 0 * labels]
    plain, scaled = (
        Rig(family=family).play(x, labels.astype(str)) for x in (rows, rows * times + plus)
    )
    assert scaled.action == plain.action
    assert scaled.probabilities == approx(plain.probabilities, abs=1e-4)


@pytest.mark.parametrize("estimator", ["auto", "bayes", "ml"])
@pytest.mark.parametrize(("count", "width"), [(200, 1), (3, 10), (30, 200)])
def test_singular_scatter(rng, estimator, count, width):
    a, b = rng.normal(0, 1, (count, width)), rng.normal(3, 1, (count, width))
    if width == 1:
        a, b = a * [1, 2], b * [1, 2]
    rig = Rig() if estimator == "auto" else Rig(family="gaussian", estimator=estimator)
    answer = rig.teach(a=a, b=b).ask([a.mean(axis=0), b.mean(axis=0)])
    assert (answer.action, answer.reason) == (["a", "b"], ["min_risk"] * 2)
    assert rig.parameters("a", "mean") == approx(a.mean(axis=0))


def test_classes_that_differ_only_in_correlation(family, rng):
    labels = rng.integers(2, size=2000)
    first, second = rng.normal(size=(2, 2000))
    rows = np.c_[first, (2 * labels - 1) * 0.9 * first + 0.19**0.5 * second]
    played = Rig(family=family).play(rows, labels.astype(str))
    bayes_error = np.arccos(0.9) / np.pi
    assert (played.action != labels.astype(str))[200:].mean() < bayes_error + 0.02


def test_a_class_forgets_only_on_its_own_labels(rng):
    rig = Rig(family="gaussian", half_life=50).teach(b=rng.normal(5, 1, 30))
    before = rig.posterior("b")
    after = rig.teach(a=rng.normal(0, 0.1, 100_000)).posterior("b")
    assert after == before | {"class_probability": approx(31 / 100_032)}


@pytest.mark.parametrize("covariance", ["full", "diagonal", "shared"])
def test_a_spike_spoils_no_other_class(rng, covariance):
    rig = Rig(family="gaussian", covariance=covariance).teach(a=rng.normal(size=500), b=[5, 6, 7])
    rig.play([715_897], "a")
    if covariance == "shared":  # there it must, until it is undone
        rig.unlearn("a", [715_897], [rig.tag - 1])
    assert rig.posterior("b")["covariance"][0][0] < 4


def test_missing_features_are_marginalised(family, rng):
    a, b = rng.normal(0, 1, (30, 2)), rng.normal(1, 1, (10, 2))
    rig = Rig(family=family).teach(a=a, b=b)
    lacking, absent, empty = rig.ask([(1, NAN)]), rig.ask([1]), rig.ask([(NAN, NAN)])
    alone = Rig(family=family).teach(a=a[:, 0], b=b[:, 0]).ask([1])
    assert lacking.probabilities == approx(alone.probabilities)
    assert absent.probabilities == approx(alone.probabilities)
    assert (empty.reason, empty.probabilities[0]) == (["no_data"], approx([31 / 42, 11 / 42]))


def test_learning_from_rows_with_gaps(family, rng):
    truth = np.array([[1, 0.95, 0.9], [0.95, 1, 0.95], [0.9, 0.95, 1]])
    rows = rng.multivariate_normal([0, 5, -5], truth, 20_000)
    rows[rng.random(rows.shape) < 0.4] = NAN
    rig = Rig(family=family)
    for *_, message in rig.play(rows[:300], "a", every=True).results.posteriors[3:]:
        assert np.linalg.eigvalsh(message["covariance"]).min() > 0
    assert rig.teach(a=rows[300:]).posterior("a")["covariance"] == approx(truth, abs=0.05)


def test_a_channel_that_the_first_reading_lacks_joins(family, rng):
    rig = Rig(family=family).teach(a=[0.1])
    rig.teach(a=rng.normal(0, 1, (50, 2)), b=rng.normal((0, 8), 1, (50, 2)))
    assert rig.ask([(0, 0), (0, 8)]).action == ["a", "b"]
    assert list(rig.posterior("a")["parameters"]) == ["x0", "x1"]


def test_a_feature_that_no_class_knows_is_no_data(family):
    assert Rig(family=family).teach(a=[1, 2], b=[5, 6]).ask([(NAN, 3)]).reason == ["no_data"]


def test_a_reading_too_large_to_square_is_novel_and_refused(family, rng):
    rig = Rig(family=family).teach(a=rng.normal(size=50), b=rng.normal(5, 1, 50))
    before, played = rig.posterior("a"), rig.play([1e308, -1e308], "a")
    assert played.reason == ["novel"] * 2
    assert played.results.outcome.tolist() == [Outcome.REFUSED] * 2
    assert rig.posterior("a") == before | {"refused": 2}


@pytest.mark.parametrize("spike", [1e6, 1e9, 1e12, 9.9e37, -1e99])
def test_undoing_a_spike_restores_the_class(rng, spike):
    rows = rng.normal((20, 5), 1, (300, 2))
    rig, clean = Rig(family="gaussian"), Rig(family="gaussian").teach(a=rows)
    rig.teach(a=np.insert(rows, 150, (spike, 5), axis=0)).unlearn("a", [(spike, 5)], [150])
    assert rig.parameters("a", "mean") == approx(clean.parameters("a", "mean"))
    assert rig.posterior("a")["covariance"] == approx(np.array(clean.posterior("a")["covariance"]))


@pytest.mark.parametrize("width", [1, 6])
def test_the_novelty_rate_is_the_share_called_novel(rng, width):
    rig = Rig(family="gaussian", decision={"novelty_rate": 0.01})
    assert rig.play(rng.normal(size=(40_000, width)), "a").novel.mean() == approx(0.01, rel=0.15)
