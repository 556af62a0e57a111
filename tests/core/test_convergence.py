import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import signal

from tests.core.rig import Rig


def autoregressive(shape, rho, seed=0):
    """Unit variance along the last axis."""
    noise = np.random.default_rng(seed).normal(size=shape)
    noise[..., 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise)


def fleet(family, rho, streams=2000):
    models, messages = Rig(family=family).models, []
    for rows in autoregressive((streams, 1000), rho):
        models.reset(0)
        models.admit(0, ["x"], "ok")
        models.learn(0, rows[:, None], [0] * 1000)
        messages.append(models.posterior(0, 0))
    low, high = np.transpose([message["parameters"]["x"]["interval"] for message in messages])
    convergence = [message["convergence"] for message in messages]
    drifting = np.mean([own["status"] == "drifting" for own in convergence])
    return ((low < 0) & (high > 0)).mean(), [own["effective_n"] for own in convergence], drifting


@pytest.mark.parametrize("family", ["auto", "gaussian"])
def test_independent_readings(family):
    coverage, effective, drifting = fleet(family, 0)
    assert 0.93 <= coverage <= 0.97
    assert np.quantile(effective, 0.05) > 850
    assert drifting <= 0.02


@pytest.mark.parametrize(("family", "covered"), [("auto", (0.9, 0.97)), ("gaussian", (0.3, 0.4))])
def test_autocorrelated_readings(family, covered):
    coverage, effective, drifting = fleet(family, 0.9)
    assert covered[0] <= coverage <= covered[1]
    assert np.median(effective) == approx(1000 / 19, rel=0.15)
    assert drifting <= 0.05


def test_slow_swings_under_fast_noise_lower_effective_n():
    rows = 0.5 * autoregressive(20_000, 0.98) + autoregressive(20_000, 0, seed=1)
    time = 1 + 0.2 * 98
    assert 0.5 < Rig().teach(a=rows).convergence("a")["effective_n"] / (20_000 / time) < 3


def test_a_grid_family_allows_for_autocorrelation_too():
    rows = np.repeat(np.random.default_rng(0).exponential(size=500), 10)
    rig = Rig(family="grid", likelihood="exponential", theta=[0, 10]).teach(a=rows)
    assert 200 < rig.convergence("a")["effective_n"] < 700


@pytest.mark.parametrize("family", ["auto", "gaussian"])
@pytest.mark.parametrize(("rho", "shift"), [(0, 3), (0.9, 3), (0, 1000)])
def test_the_life_of_a_stream(family, rho, shift):
    rows, rig = autoregressive((2, 7000), rho).T, Rig(family=family)
    rows[5003:, 1] += shift
    statuses = []
    for first, last in [(0, 3), (3, 5003), (5003, 5203), (5203, 7000)]:
        published = rig.play(rows[first:last], "a").results.posteriors
        statuses += [message["convergence"]["status"] for *_, message in published]
        now = rig.convergence("a")
        assert now["status"] == rig.models.status(0) == ["warming_up", *statuses][-1]
        assert now["drifting"] == (["x1"] if last == 5203 else [])
        assert ("x1 has moved" in now["reason"]) == (last == 5203)
    assert statuses == ["learning", "converged", "drifting", "converged"]


def test_a_spike_is_not_drift_and_hides_none():
    rows, rig = autoregressive(3200, 0), Rig(family="gaussian")
    rows[1000] = 1e9
    assert rig.teach(a=rows[:1010]).convergence("a")["status"] == "converged"
    assert rig.teach(a=rows[1010:3000]).teach(a=rows[3000:] + 3).convergence("a")["drifting"]


def test_labels_needed_foretells_convergence():
    rows, rig = autoregressive(600, 0), Rig(convergence={"tolerance": 0.05})
    needed = rig.teach(a=rows[:50]).convergence("a")["labels_needed"]
    assert needed == approx(350, abs=1)
    assert rig.teach(a=rows[50:390]).convergence("a")["status"] == "learning"
    assert rig.teach(a=rows[390:430]).convergence("a")["labels_needed"] == 0


def test_a_short_memory_can_never_converge():
    now = Rig(family="gaussian", half_life=10).teach(a=autoregressive(500, 0)).convergence("a")
    assert (now["status"], now["labels_needed"]) == ("learning", None)
    assert now["effective_n"] == approx(1 / (1 - 0.5**0.1))


def test_information_gain_falls_as_one_over_n():
    gains = [
        Rig(family="gaussian").teach(a=rows).convergence("a")["information_gain"]
        for rows in autoregressive((100, 1000), 0)
    ]
    assert np.mean(gains) == approx(1 / 2000, rel=0.3)


def test_history_is_bounded_and_true():
    rows = autoregressive(50_000, 0)
    history = Rig(family="gaussian").teach(a=rows).models.history(0, 0)
    marks, own = np.array(history["n"]), history["features"]["x0"]
    assert (marks[0], marks[-1]) == (1, 50_000)
    assert 10 <= len(marks) <= 21
    assert own["mean"] == approx(rows.cumsum()[marks - 1] / marks)
    assert np.subtract(own["high"], own["low"])[-1] == approx(3.92 / 50_000**0.5, rel=0.02)
