import numpy as np
import pytest
from scipy import integrate, stats

from bayestream.core.theory import Problem

LOSS = {"run": {"ok": 0, "fault": 100}, "stop": {"ok": 20, "fault": 0}, "inspect": 2}


def pumps(**settings):
    densities = {"ok": stats.norm(0), "fault": stats.norm(3)}
    return Problem({"ok": 0.9, "fault": 0.1}, densities, LOSS, **settings)


def agrees(risk, exact):
    return abs(risk.value - exact) < 4 * risk.standard_error < 0.05 * exact


def test_where_the_densities_are_equal_the_risks_come_from_the_priors():
    midway = np.array([[1.5]])
    assert pumps().conditional_risks(midway)[0] == pytest.approx([10, 18, 2])
    assert pumps().bayes_rule(midway) == ["inspect"]


def test_bayes_risk_is_the_integral_of_the_least_risk():
    def least(x):
        ok, fault = 0.9 * stats.norm.pdf(x), 0.1 * stats.norm.pdf(x, 3)
        return min(100 * fault, 20 * ok, 2 * (ok + fault))

    assert agrees(pumps().bayes_risk(), integrate.quad(least, -8, 11, limit=200)[0])


def test_overall_risk_of_a_threshold():
    risk = pumps().overall_risk(lambda x: np.where(x[:, 0] > 2, "stop", "run"))
    assert agrees(risk, 0.9 * 20 * stats.norm.sf(2) + 0.1 * 100 * stats.norm.cdf(2, 3))


def test_the_bayes_rule_has_the_bayes_risk():
    problem = pumps(draws=1000)
    assert problem.overall_risk(problem.bayes_rule) == problem.bayes_risk()


def test_the_error_rate_of_two_gaussians_follows_from_their_distance():
    covariance, gap = np.array([[2, 0.8], [0.8, 1]]), np.array([1, -1])
    densities = {label: stats.multivariate_normal(label * gap, covariance) for label in (0, 1)}
    apart = np.sqrt(gap @ np.linalg.solve(covariance, gap))
    assert agrees(Problem({0: 1, 1: 1}, densities).bayes_risk(), stats.norm.cdf(-apart / 2))


def test_counts_have_a_bayes_risk_too():
    few, many, counts = stats.poisson(2), stats.poisson(6), np.arange(60)
    exact = np.minimum(few.pmf(counts), many.pmf(counts)).sum() / 2
    assert agrees(Problem({"a": 1, "b": 1}, {"a": few, "b": many}).bayes_risk(), exact)


def test_the_standard_error_is_the_spread_over_seeds():
    risks = np.array([pumps(draws=500, seed=seed).bayes_risk() for seed in range(200)])
    assert risks[:, 0].std() == pytest.approx(risks[:, 1].mean(), rel=0.15)


def test_a_reading_that_no_class_allows_gets_the_priors():
    problem = Problem({"a": 3, "b": 1}, {"a": stats.uniform(0, 1), "b": stats.uniform(0, 2)})
    assert problem.probabilities(np.array([[5.0], [1.5]])).ravel() == pytest.approx(
        [0.75, 0.25, 0, 1]
    )


def test_a_sample_pairs_each_reading_with_its_class():
    x, labels = pumps().sample(20_000, np.random.default_rng(0))
    faults = np.array(labels) == "fault"
    assert faults[:5000].mean() == pytest.approx(0.1, abs=0.02)
    assert [x[~faults].mean(), x[faults].mean()] == pytest.approx([0, 3], abs=0.1)


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: pumps(draws=5).overall_risk(lambda x: ["wait"] * len(x)), "chose 'wait'"),
        (lambda: pumps(draws=5).overall_risk(lambda x: ["run"]), "1 actions for 10"),
        (lambda: Problem({"a": 1}, {"b": stats.norm()}), "each class needs"),
        (lambda: Problem({"a": 1}, {"a": stats.norm()}, LOSS), "no loss for the class 'a'"),
    ],
)
def test_mistakes_are_named(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()
