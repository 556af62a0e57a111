import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import integrate, stats

from bayestream.core.recursion import GridPosterior


def uniform(x, theta):
    return np.where((x >= 0) & (x <= theta), -np.log(theta), -np.inf)


def normal(x, theta):
    return -((x - theta) ** 2) / 2 - np.log(2 * np.pi) / 2


@pytest.mark.parametrize("half_life", [None, 20])
def test_it_matches_the_conjugate_posterior_at_every_step(half_life):
    posterior = GridPosterior(normal, (-50, 50), stats.norm(0, 2).logpdf, half_life)
    count = total = 0
    for x in np.random.default_rng(0).normal(np.linspace(0, 9, 300)):
        posterior.learn(x)
        kept = 0.5 ** (1 / half_life) if half_life else 1
        count, total = kept * count + 1, kept * total + x
        truth = stats.norm(total / (count + 0.25), (count + 0.25) ** -0.5)
        assert (posterior.mean, posterior.sd) == approx((truth.mean(), truth.std()))
    assert posterior.interval() == approx(truth.interval(0.95))
    assert posterior.ml == approx(total / count)
    assert posterior.predictive(8) == approx(
        stats.norm.pdf(8, truth.mean(), np.hypot(1, truth.std()))
    )


def test_a_likelihood_with_no_sufficient_statistic_and_two_modes():
    readings, posterior = [-4, 4.5], GridPosterior(stats.cauchy.logpdf, (-20, 20))
    posterior.learn_many(readings)

    def moment(power):
        return integrate.quad(lambda t: t**power * stats.cauchy.pdf(readings, t).prod(), -20, 20)[0]

    assert posterior.mean == approx(moment(1) / moment(0), abs=1e-6)
    assert posterior.density([-4, 21]) == approx([stats.cauchy.pdf([0, 8.5]).prod() / moment(0), 0])


def test_the_grid_follows_a_bound():
    rows, posterior = (
        np.random.default_rng(0).uniform(0, 6, 50_000),
        GridPosterior(uniform, (0, 10)),
    )
    for part in np.split(rows, [1, 2, 10, 1000]):
        posterior.learn_many(part)
    truth = stats.pareto(len(rows) - 1, scale=rows.max())
    assert posterior.mean - rows.max() == approx(truth.mean() - rows.max(), rel=1e-5)
    assert posterior.sd == approx(truth.std(), rel=1e-4)


def test_an_impossible_reading_is_refused_and_a_maximum_can_be_undone():
    posterior = GridPosterior(uniform, (0, 10))
    posterior.learn_many([4, 7, 2, 9.5, 8])
    with pytest.raises(ValueError, match="no θ"):
        posterior.learn_many([1, 11])
    posterior.unlearn(9.5)
    assert (posterior.n, posterior.mean) == (4, approx(8.8524590))


def test_a_bound_cannot_be_forgotten():
    with pytest.raises(ValueError, match="cannot be forgotten"):
        GridPosterior(uniform, (0, 10), half_life=5).learn(4)
