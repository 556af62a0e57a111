import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import special, stats

from bayestream.service.learner.models import Outcome
from tests.core.rig import PUMP_LOSS, Rig


@pytest.fixture
def rng():
    return np.random.default_rng(2)


def chance_of(rig, played, label):
    return played.probabilities[:, rig.index(label)]


def error(played, labels):
    return (np.array(played.action) != labels).mean()


@pytest.mark.parametrize(("width", "classes"), [(1, 2), (5, 2), (16, 6), (40, 3)])
@pytest.mark.parametrize("delay", [0, 50])
def test_it_costs_nothing_where_the_textbook_is_right(rng, width, classes, delay):
    means = rng.normal(0, 1.2 / width**0.5, (classes, width))
    covariances = stats.wishart.rvs(8 * width, np.eye(width) / 8 / width, classes, rng)
    truths = list(map(stats.multivariate_normal, means, covariances))
    labels = rng.integers(classes, size=10_000)
    rows = np.array([own.rvs(10_000, rng) for own in truths])[labels, np.arange(10_000)]
    chances = special.softmax([own.logpdf(rows) for own in truths], axis=0)

    def expected_loss(family):
        played = Rig(family=family).play(rows, labels.astype(str), delay)
        return 1 - chances[np.array(played.action[200:], int), np.arange(200, 10_000)].mean()

    assert expected_loss("auto") < 1.02 * expected_loss("gaussian")


@pytest.mark.parametrize("seed", range(4))
def test_its_tails_are_honest_for_a_rare_and_costly_class(seed):
    rng = np.random.default_rng(seed)
    faulty = rng.random(200_000) < 0.001
    rows = rng.normal(3.0 * faulty)
    loss = {"run": {"ok": 0, "fault": 1000}, "stop": {"ok": 1, "fault": 0}}
    played = Rig(loss=loss).play(rows, np.where(faulty, "fault", "ok"))
    chance = special.expit(np.log(1 / 999) + 3 * rows - 4.5)[100_000:]
    ours = np.where(np.array(played.action[100_000:]) == "run", 1000 * chance, 1 - chance)
    assert ours.mean() < 1.1 * np.minimum(1000 * chance, 1 - chance).mean()


@pytest.mark.parametrize("spread", [50, 100_000])
def test_class_priors_come_from_unlabelled_readings_too(rng, spread):
    faulty = rng.random(100_000) < 0.006
    labels = np.where(faulty, "fault", None)
    labels[rng.choice(np.flatnonzero(~faulty)[:spread], 50, replace=False)] = "ok"
    rig = Rig(loss=PUMP_LOSS)
    played = rig.play(rng.normal(4.0 * faulty), labels)
    assert 0.004 < rig.posterior("fault")["class_probability"] < 0.02
    assert chance_of(rig, played, "fault")[-10_000:].mean() < 0.02


def test_labelling_only_faults_after_a_fair_start_does_not_bias_it(rng):
    faulty = np.repeat(rng.random(3000) < 0.05, 20)
    rows = rng.lognormal(1.5 * faulty[:, None], 0.5, (60_000, 2))
    labels = np.where(faulty, "fault", np.where(np.arange(60_000) < 5000, "ok", None))
    played = Rig().play(rows, labels, delay=5)
    assert (np.array(played.action) == "fault")[5000:][~faulty[5000:]].mean() < 0.02


def test_class_probability_is_the_share_of_labels_when_all_have_one(rng):
    rig, labels = Rig(), np.repeat(["a", "b", "a"], [300, 200, 499])
    rig.play(rng.normal(size=999), labels)
    assert rig.posterior("b")["class_probability"] == approx(201 / 1001)


def test_it_learns_shapes_that_no_gaussian_has(rng):
    rows = rng.uniform(-1, 1, (4000, 2))
    labels = (np.sin(6 * rows[:, 0]) > rows[:, 1]).astype(str)
    assert error(Rig().play(rows, labels), labels) < 0.5 * error(
        Rig(family="gaussian").play(rows, labels), labels
    )


def test_it_follows_classes_that_swap_places(rng):
    side = rng.integers(2, size=6000)
    labels = (side ^ (np.arange(6000) >= 5000)).astype(str)
    played = Rig().play(rng.normal(4.0 * side), labels)
    assert (played.action != labels)[5300:].mean() < 0.06


def test_the_last_label_counts_only_while_labels_come(rng):
    state = np.repeat(np.arange(41) % 2, 100)
    rows, rig = rng.normal(1.0 * state), Rig()
    assert error(rig.play(rows, state.astype(str)), state.astype(str)) < 0.1
    later = rig.play(np.full(100, 3.0))
    assert later.action[5:] == ["1"] * 95
    assert rig.ask([-2, 3]).action == ["0", "1"]


def test_it_follows_a_lasting_jump(rng):
    rows, rig = np.r_[rng.normal(160, 2, 500), rng.normal(300, 2, 500)], Rig()
    results = rig.play(rows, "a").results
    assert results.outcome[499:506].tolist() == [1, *[Outcome.HELD] * 4, 1, 1]
    assert results.released.tolist()[:4] == [500, 501, 502, 503]
    message = rig.posterior("a")
    assert (message["n"], message["held_back"]) == (1000, 0)
    assert message["parameters"]["x0"]["mean"] == approx(rows.mean())
    assert message["recent"]["x0"] == approx({"mean": 300, "sd": 2}, abs=0.7)


@pytest.mark.parametrize("at", [4, 30, 500, 999])
def test_a_spike_is_held_back(rng, at):
    labels = np.array(["a", "b"] * 500)
    rows = rng.normal(np.where(labels == "a", 160, 170))
    rig, clean = Rig(), Rig()
    clean.play(rows, labels)
    rig.play(np.insert(rows, at + 1, 715_897), np.insert(labels, at + 1, "a"))
    assert rig.posterior("a")["held_back"] == 1
    for label in "ab":
        assert rig.posterior(label)["predictive"] == clean.posterior(label)["predictive"]


@pytest.mark.parametrize("at", [0, 1, 2])
@pytest.mark.parametrize("spike", [715_897, -9.9e37])
def test_a_spike_among_the_first_readings_is_taken_out_again(rng, at, spike):
    rows = rng.normal(160, 1, (600, 2))
    rig, clean = Rig().teach(a=np.insert(rows, at, (160, spike), axis=0)), Rig().teach(a=rows)
    assert (rig.posterior("a")["n"], rig.posterior("a")["held_back"]) == (600, 1)
    rig.unlearn("a", [(160, spike)], [at])
    assert (rig.posterior("a")["n"], rig.posterior("a")["held_back"]) == (600, 0)
    assert rig.posterior("a")["predictive"] == clean.posterior("a")["predictive"]
    assert rig.teach(a=rows[:100] + np.array([0, 3])).convergence("a")["drifting"] == ["x1"]


def test_a_feature_that_joins_during_a_run_is_missing_from_its_first_readings(rng):
    rig = Rig().teach(a=rng.normal(size=100)).teach(a=[1e4] * 2).teach(a=[(1e4, 7)] * 3)
    assert rig.parameters("a", "mean")[1] == 7


def test_a_held_reading_that_is_undone_is_never_learned(rng):
    rig = Rig().teach(a=rng.normal(size=100))
    rig.play([1e4] * 3, "a")
    rig.unlearn("a", [1e4], [101], held=True)
    rig.play([1e4] * 2, "a")
    assert (rig.posterior("a")["n"], rig.posterior("a")["held_back"]) == (100, 4)


def test_the_novelty_threshold_widens_for_heavy_tails(rng):
    rows = rng.standard_t(3, (30_000, 3))
    ours, plain = (Rig(family=own).play(rows, "a").novel.mean() for own in ("auto", "gaussian"))
    assert ours < plain / 3


def test_a_reading_that_only_the_wider_threshold_explains_may_be_of_any_class(rng):
    loss = {"run": {"idle": 0, "ok": 0, "fault": 1000}, "stop": 1}
    slow = np.repeat(rng.normal(size=20), 50)
    answer = Rig(loss=loss).teach(idle=slow - 100, ok=slow).ask([0, 7])
    assert (answer.reason, answer.action) == (["min_risk"] * 2, ["run", "stop"])


def test_a_lasting_novelty_stays_novel(rng):
    rig = Rig().teach(ok=rng.normal(size=1000))
    assert rig.play(rng.normal(9, 1, 5000)).novel[-1000:].mean() > 0.99


def test_few_real_readings_are_novel(public_data):
    paths = sorted((public_data / "streams").glob("*.csv"))
    assert paths
    for path in paths:
        cells = np.loadtxt(path, str, delimiter=",", skiprows=1)
        for delay in (0, 50):
            assert Rig().play(cells[:, :-1], cells[:, -1], delay).novel.mean() < 0.01, path.name


def test_a_class_with_its_own_prior_competes_before_its_first_label(rng):
    fault = {
        "family": "gaussian",
        "covariance": "known",
        "features": ["x0"],
        "noise_covariance": [[1]],
        "prior_mean": [10],
        "prior_covariance": [[1]],
    }
    rig = Rig(classes={"fault": fault}).teach(ok=rng.normal(size=100), idle=rng.normal(-9, 1, 100))
    assert rig.ask([0, -9, 10]).action == ["ok", "idle", "fault"]


def test_an_undone_reading_is_no_neighbour_of_a_spike_however_early_a_feature_is_admitted(rng):
    rows, labels = rng.lognormal(size=(60, 1)), np.array(["a", "b"] * 30)
    later, memos = rng.lognormal(size=(40, 2)), []
    for early in (rows, np.c_[rows, np.full(60, np.nan)]):
        rig = Rig()
        rig.play(early, labels)
        rig.unlearn("a", rows[:1], [0])
        rig.play(later, labels[:40])
        steps, values, memo = rig.models._steps(0, np.array([[1e50, np.nan]]))
        rig.models.run(steps, values, memo)
        memos.append(memo)
    assert memos[0] == approx(memos[1])
