"""One set of checks that every updater passes."""

from typing import NamedTuple

import numpy as np
import orjson
import pytest
from pytest import approx  # noqa: PT013

from bayestream.core.families import FAMILIES
from bayestream.schemas.posterior import Posterior
from tests.core import oracles
from tests.core.rig import Rig, named

WIDTH = 4
NOISE = (np.eye(WIDTH) + 0.5).tolist()
GIVEN = {"features": named(WIDTH), "noise_covariance": NOISE, "prior_mean": [1, 0, -1, 2]}
KNOWN = {"covariance": "known", "prior_covariance": (3 * np.eye(WIDTH) - 0.4).tolist(), **GIVEN}


class Case(NamedTuple):
    settings: dict
    oracle: object
    draw: object
    tolerance: float = 1e-8


def normal(rng, level):
    return rng.normal(size=level.shape) @ (np.eye(WIDTH) + 0.3) + level


def gaussian(oracle=oracles.gaussian, **settings):
    return Case({"family": "gaussian", **settings}, oracle, normal)


def grid(likelihood, draw, tolerance=1e-6, **settings):
    settings = {"family": "grid", "likelihood": likelihood, "theta": [0, 10], **settings}
    return Case(settings, oracles.grid, draw, tolerance)


def uniform(**settings):
    settings = {"family": "uniform", "theta": [0, 10], **settings}
    return Case(settings, oracles.grid, lambda rng, level: rng.uniform(0, 3 * level), 1e-6)


def exponential(rng, level):
    return rng.exponential(level)


def poisson(rng, level):
    return rng.poisson(2 * level)


def rayleigh(rng, level):
    return rng.rayleigh(level)


def bernoulli(rng, level):
    return rng.random(level.shape) < level / 3


TABLE = {"form": "table", "points": [(0, 1), (1.1, 3), (10, 0.5)]}
CASES = {
    "auto": Case({}, oracles.gaussian, normal),
    **{form: gaussian(covariance=form) for form in ("full", "shared", "diagonal", "spherical")},
    **{
        f"{form} ml": gaussian(covariance=form, estimator="ml")
        for form in ("full", "shared", "diagonal", "spherical")
    },
    "full fading": gaussian(half_life=15),
    "shared fading": gaussian(covariance="shared", half_life=15),
    "full with a prior": gaussian(oracles.normal_inverse_wishart, prior_readings=5, **GIVEN),
    "known": gaussian(oracles.known, **KNOWN),
    "known ml": gaussian(oracles.known, estimator="ml", **KNOWN),
    "known fading": gaussian(oracles.known, half_life=15, **KNOWN),
    "uniform": uniform(),
    "uniform normal": uniform(prior={"form": "normal", "mean": 4, "sd": 1}),
    "exponential": grid("exponential", exponential),
    "exponential ml": grid("exponential", exponential, estimator="ml"),
    "exponential table": grid("exponential", exponential, 2e-3, prior=TABLE),
    "poisson gamma": grid("poisson", poisson, prior={"form": "gamma", "shape": 3, "rate": 2}),
    "poisson fading": grid("poisson", poisson, half_life=15),
    "rayleigh": grid("rayleigh", rayleigh, prior={"form": "lognormal", "mean": 0, "sd": 0.5}),
    "rayleigh ml": grid("rayleigh", rayleigh, estimator="ml"),
    "bernoulli": grid("bernoulli", bernoulli, theta=[0, 1], prior={"form": "beta", "a": 2, "b": 3}),
}


def cases(keep=lambda name: True):
    names = list(filter(keep, CASES))
    return pytest.mark.parametrize("case", [CASES[name] for name in names], ids=names)


def sample(case, count, seed=0, gaps=0.0):
    rng = np.random.default_rng(seed)
    labels = np.array(["a", "b"])[rng.integers(2, size=count)]
    rows = case.draw(rng, np.tile(np.where(labels == "a", 1.0, 2.0), (WIDTH, 1)).T).astype(float)
    rows[rng.random(rows.shape) < gaps] = np.nan
    return rows, labels


def trained(case, rows, labels):
    rig = Rig(**case.settings)
    rig.play(rows, labels)
    return rig


def check(case, rig, rows, labels, ages=None):
    """`ages` are class a's, if not simply in order."""
    retention = 0.5 ** (1 / case.settings.get("half_life", np.inf))
    order = {name: np.arange((labels == name).sum())[::-1] for name in "ab"}
    order["a"] = order["a"] if ages is None else ages
    data = {name: (rows[labels == name], retention ** order[name]) for name in "ab"}
    truth, close = case.oracle(data, **case.settings), {"rel": case.tolerance}
    assert rig.posterior("a")["n"] == (labels == "a").sum()
    assert rig.parameters("a", "mean") == approx(truth.mean, **close)
    if not case.settings:  # auto widens its intervals, and decides with more than its posterior
        assert (rig.parameters("a", "sd") >= truth.sd * (1 - 1e-9)).all()
        assert rig.parameters("a", "sd").min() / truth.sd.max() < 1.5
        return
    assert rig.parameters("a", "sd") == approx(truth.sd, **close)
    assert rig.parameters("a", "interval") == approx(truth.interval, 10 * case.tolerance)
    asked, _ = sample(case, 3, seed=9)
    asked[1, 2] = asked[2, 1:] = np.nan
    assert rig.log_density("a", asked) == approx(list(map(truth.log_predictive, asked)), **close)


def test_every_family_has_a_case():
    assert {Rig(**case.settings).config.model.kind for case in CASES.values()} == set(FAMILIES)


@cases()
@pytest.mark.parametrize("seed", range(2))
def test_recursion_equals_batch(case, seed):
    rows, labels = sample(case, 40 + 40 * seed, seed)
    check(case, trained(case, rows, labels), rows, labels)


@cases(lambda name: name in ("known", "uniform", "exponential", "bernoulli"))
def test_recursion_equals_batch_with_features_missing(case):
    rows, labels = sample(case, 60, gaps=0.3)
    check(case, trained(case, rows, labels), rows, labels)


@cases()
def test_unlearning_equals_batch_without_those_readings(case):
    rows, labels = sample(case, 70)
    rig, own = trained(case, rows, labels), np.flatnonzero(labels == "a")
    gone = np.unique([own[0], own[-1], own[rows[own, 0].argmax()]])
    kept = ~np.isin(np.arange(70), gone)
    rig.unlearn("a", rows[gone], gone, rows[kept & (labels == "a")])
    check(case, rig, rows[kept], labels[kept], ages=np.arange(len(own))[::-1][kept[own]])


@cases()
@pytest.mark.parametrize("gaps", [0, 0.3])
def test_unlearning_everything_leaves_a_class_as_new(case, gaps):
    (rows, _), (later, _) = sample(case, 12, gaps=gaps), sample(case, 30, seed=1)
    rig, fresh = Rig(**case.settings).teach(a=rows), Rig(**case.settings).teach(a=later)
    rig.unlearn("a", rows, np.arange(12))
    assert rig.posterior("a")["n"] == 0
    mean = fresh.parameters("a", "mean")
    assert rig.teach(a=later).parameters("a", "mean") == approx(mean, case.tolerance)
    if case.settings:
        assert rig.log_density("a", later) == approx(fresh.log_density("a", later), case.tolerance)


@cases(lambda name: "fading" not in name)
@pytest.mark.parametrize(("count", "gaps"), [(9, 0), (60, 0), (60, 0.2)])
def test_order_does_not_matter(case, count, gaps):
    rows, labels = sample(case, count, gaps=gaps)
    forward, backward = trained(case, rows, labels), trained(case, rows[::-1], labels[::-1])
    for label in "ab":
        mean = forward.parameters(label, "mean")
        assert backward.parameters(label, "mean") == approx(mean, case.tolerance)
        if case.settings:
            expected = forward.log_density(label, rows)
            assert backward.log_density(label, rows) == approx(expected, case.tolerance)


def in_other_units(settings, unit):
    """The same beliefs, about readings that are `unit` times as large."""
    powers = {"noise_covariance": 2, "prior_covariance": 2, "prior_mean": 1, "theta": 1}
    if settings.get("likelihood") == "exponential":
        powers["theta"] = -1
    scaled = {
        key: np.multiply(settings[key], unit**power)
        for key, power in powers.items()
        if key in settings
    }
    return settings | {key: value.tolist() for key, value in scaled.items()}


@cases(lambda name: "prior" not in CASES[name].settings and "poisson" not in name)
@pytest.mark.parametrize("unit", [1e-30, 1e7])
def test_units_do_not_matter(case, unit):
    rows, labels = sample(case, 200, gaps=0.05)
    plain = Rig(**case.settings).play(rows, labels)
    scaled = Rig(**in_other_units(case.settings, unit)).play(rows * unit, labels)
    assert scaled.reason == plain.reason
    assert scaled.probabilities == approx(plain.probabilities, abs=1e-5)


@cases()
def test_batches_saving_and_looking_change_nothing(case):
    rows, labels = sample(case, 400, gaps=0.03)
    rows[:40, -1], labels[::50] = np.nan, "c"
    if not case.settings:  # skewed, so that the pool decides
        rows = np.exp(rows)
    whole = Rig(**case.settings)
    expected, rig = whole.play(rows, labels), Rig(**case.settings)
    cuts = np.sort(np.random.default_rng(0).choice(np.arange(1, 400), 25, replace=False))
    for part in np.split(np.arange(400), cuts):
        played = rig.play(rows[part, : WIDTH - (part[-1] < 40)], labels[part])
        assert played.action == expected.action[part[0] : part[-1] + 1]
        classes = played.probabilities.shape[1]
        assert played.probabilities == approx(expected.probabilities[part, :classes], abs=1e-9)
        rig.posterior(labels[part[0]])
        rig.ask(rows[:2, :3])
        rig.reload()
    assert rig.parameters("a", "sd") == approx(whole.parameters("a", "sd"), case.tolerance)


EXTREMES = [0, 1, 5e-324, 1e-320, 1e-160, 1e-140, 1e-30, 1e15, 1e99, 1e100, 1e154, 1.7e308, np.nan]


@cases()
@pytest.mark.parametrize("share", [0.05, 1])
def test_no_finite_reading_gives_nan_or_infinity(case, share):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        rows, labels = sample(case, 80, seed)
        pool = rng.choice(EXTREMES, 1 + 2 * seed)
        wild = rng.choice(pool, rows.shape) * rng.choice([-1, 1], rows.shape, p=[0.1, 0.9])
        rig = Rig(**case.settings)
        played = rig.play(np.where(rng.random(rows.shape) < share, wild, rows), labels, every=True)
        assert played.probabilities[1:].sum(axis=1) == approx(1)
        assert np.isfinite(played.risks).all()
        for *_, message in played.results.posteriors:
            Posterior.model_validate(message)
        history = rig.models.history(0, 0)
        assert orjson.loads(orjson.dumps(history)) == history
