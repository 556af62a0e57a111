import numpy as np
import pytest
from scipy import stats
from scipy.spatial import distance

from bayestream.core.theory import Gaussian


def random_class(seed, size=4, prior=0.3):
    random = np.random.default_rng(seed)
    mixing = random.normal(size=(size, size + 2))
    return Gaussian(random.normal(size=size), mixing @ mixing.T, prior)


POINTS = np.random.default_rng(9).normal(size=(20, 4))


@pytest.mark.parametrize("seed", range(5))
def test_the_discriminant_is_the_log_of_density_times_prior(seed):
    own = random_class(seed)
    expected = stats.multivariate_normal(own.mean, own.covariance).logpdf(POINTS) + np.log(0.3)
    assert own.discriminant()(POINTS) - 2 * np.log(2 * np.pi) == pytest.approx(expected)
    assert own.discriminant()(POINTS[0]) == pytest.approx(own.discriminant()(POINTS)[0])


def test_case_one_has_the_linear_term_mean_over_variance():
    assert Gaussian([2, -6], 4).discriminant().linear == pytest.approx([0.5, -1.5])


def test_case_one_boundary_is_the_bisector_moved_away_from_the_likelier_class():
    near, far = np.array([1.0, 1.0]), np.array([4.0, 5.0])
    plane = Gaussian(near, 2, 0.9).hyperplane(Gaussian(far, 2, 0.1))
    assert plane.normal == pytest.approx((near - far) / 2)
    assert plane.point == pytest.approx((near + far) / 2 + 2 / 25 * np.log(9) * (far - near))


def test_case_two_boundary_is_its_hyperplane():
    one = random_class(0)
    other = Gaussian(one.mean + np.arange(4), one.covariance, 0.7)
    boundary, plane = one.boundary(other), one.hyperplane(other)
    assert not boundary.quadratic.any()
    assert boundary(POINTS) == pytest.approx((POINTS - plane.point) @ plane.normal)


def test_case_three_boundary_is_the_textbooks_parabola():
    upper = Gaussian([3, 6], np.diag([0.5, 2]), 0.5)
    lower = Gaussian([3, -2], np.diag([2, 2]), 0.5)
    x1 = np.linspace(-5, 10, 7)
    on_it = np.column_stack([x1, 3.5142132 - 1.125 * x1 + 0.1875 * x1**2])
    assert upper.boundary(lower)(on_it) == pytest.approx(0, abs=1e-6)
    assert upper.boundary(lower)(upper.mean) > 0


def test_mahalanobis_distance_is_scipys():
    own = random_class(1)
    precision = np.linalg.inv(own.covariance)
    expected = [distance.mahalanobis(point, own.mean, precision) for point in POINTS]
    assert own.mahalanobis(POINTS) == pytest.approx(expected)


def test_whitening_scales_the_principal_axes_longest_first():
    own = random_class(2)
    lengths, axes = np.linalg.eigh(own.covariance)
    assert np.abs(own.whitening()) == pytest.approx(np.abs(axes / np.sqrt(lengths))[:, ::-1])


@pytest.mark.parametrize("units", [[1, 1, 1, 1], [1e10, 1, 1e-10, 1e3], [1e-9, 1e9, 1, 1]])
def test_units_spoil_neither_distance_nor_whitening(units):
    plain = random_class(3)
    scaled = Gaussian(plain.mean * units, plain.covariance * np.outer(units, units))
    whitening = scaled.whitening()
    assert scaled.mahalanobis(POINTS * units) == pytest.approx(plain.mahalanobis(POINTS))
    assert whitening.T @ scaled.covariance @ whitening == pytest.approx(np.eye(4), abs=1e-9)


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: Gaussian([0, 0], [[1, 1], [1, 1]]), "positive definite"),
        (lambda: Gaussian([0, 0], [[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: Gaussian([0, 0], [[1]]), "2 entries a side"),
        (lambda: Gaussian(0, 1, prior=0), "above 0"),
        (lambda: Gaussian(0, 1e-20).hyperplane(Gaussian(1, 2e-20)), "curved"),
        (lambda: Gaussian(0, 1).hyperplane(Gaussian(0, 1)), "same mean"),
    ],
)
def test_what_has_no_answer_is_refused(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()
