import numpy as np
import pytest
from scipy import stats

from bayestream.core.theory import Problem, error_sources


def nearest_mean(x, labels):
    means = [x[np.equal(labels, label)].mean() for label in (0, 1)]
    return lambda asked: np.abs(asked - means).argmin(axis=1).tolist()


def test_a_right_model_has_only_overlap_and_an_estimation_error_that_falls_as_one_over_n():
    truth = Problem({0: 1, 1: 1}, {0: stats.norm(0), 1: stats.norm(2)}, draws=5000)
    found = error_sources(truth, nearest_mean, sizes=[50, 500], repeats=200)
    assert found.overlap == pytest.approx(stats.norm.cdf(-1), abs=0.005)
    assert 0 <= found.model < 1e-4
    # The threshold's error has variance 1/n, and the risk's curvature there is φ(1).
    expected = stats.norm.pdf(1) / 2 / np.array([50, 500])
    assert found.estimation == pytest.approx(expected, rel=0.3)
    assert (found.standard_error < 0.2 * expected).all()


def test_a_wrong_model_keeps_an_error_that_no_data_removes():
    truth = Problem({0: 1, 1: 1}, {0: stats.uniform(0, 1), 1: stats.uniform(0, 5)}, draws=20_000)
    found = error_sources(truth, nearest_mean, sizes=[100], repeats=2)
    # The best threshold is 1, and the means put it at 1.5.
    assert (found.overlap, found.model) == pytest.approx((0.1, 0.05), abs=0.005)


def test_the_limit_must_be_learned_from_more_than_any_size():
    with pytest.raises(ValueError, match="ample"):
        error_sources(Problem({0: 1}, {0: stats.norm()}), nearest_mean, sizes=[100], ample=50)
