"""Slow, plainly right batch computations of each family's posterior and predictive.

An oracle takes each class's rows and weights, and describes class "a".
"""

from typing import NamedTuple

import numpy as np
from scipy import integrate, linalg, optimize, stats

K = 2.0  # the readings that the default prior is worth


class Truth(NamedTuple):
    mean: np.ndarray
    sd: np.ndarray
    interval: np.ndarray
    log_predictive: object


def moments(rows, weights):
    mean = np.average(rows, axis=0, weights=weights)
    return weights.sum(), mean, (weights * (rows - mean).T) @ (rows - mean)


def student(mean, noise, dof, count, independent=False):
    theta = stats.t(dof, mean, np.sqrt(noise.diagonal() / count))
    scale = noise * (1 + 1 / count)

    def log_predictive(x):
        seen = ~np.isnan(x)
        if independent:
            return stats.t.logpdf(x, dof, mean, np.sqrt(scale.diagonal()))[seen].sum()
        return stats.multivariate_t.logpdf(x[seen], mean[seen], scale[np.ix_(seen, seen)], dof)

    return Truth(mean, theta.std(), np.transpose(theta.interval(0.95)), log_predictive)


def gaussian(data, covariance="full", estimator="bayes", **_):
    count, mean, _ = moments(*data["a"])
    members = data.values() if covariance in ("shared", "spherical") else [data["a"]]
    total, _, scatter = (
        sum(part) for part in zip(*(moments(*own) for own in members), strict=True)
    )
    prior = K * np.diag(scatter.diagonal()) / (total - len(members))
    noise, dof = (
        (scatter / total if estimator == "ml" else (prior + scatter) / (total + K)),
        total + K,
    )
    if covariance == "diagonal":
        noise = np.diag(noise.diagonal())
    if covariance == "spherical":
        noise, dof = np.eye(len(mean)) * noise.diagonal().mean(), dof * len(mean)
    truth = student(mean, noise, dof, count, covariance == "diagonal")
    return truth._replace(log_predictive=normal(mean, noise)) if estimator == "ml" else truth


def normal_inverse_wishart(data, prior_mean, noise_covariance, prior_readings, **_):
    (n, mean, scatter), k = moments(*data["a"]), prior_readings
    shift = mean - prior_mean
    psi = k * np.array(noise_covariance) + scatter + k * n / (k + n) * np.outer(shift, shift)
    return student(prior_mean + shift * n / (k + n), psi / (n + k), n + k, n + k)


def normal(mean, covariance):
    def log_predictive(x):
        seen = ~np.isnan(x)
        return stats.multivariate_normal.logpdf(x[seen], mean[seen], covariance[np.ix_(seen, seen)])

    return log_predictive


def known(data, noise_covariance, prior_mean, prior_covariance, estimator="bayes", **_):
    """Conditions the joint normal of μ and every value seen."""
    (rows, weights), noise, doubt = (
        data["a"],
        np.array(noise_covariance),
        np.array(prior_covariance),
    )
    seen = ~np.isnan(rows.ravel())
    picks = np.tile(np.eye(len(noise)), (len(rows), 1))[seen]
    errors = linalg.block_diag(*(noise / weight for weight in weights))[np.ix_(seen, seen)]
    gain = doubt @ picks.T @ np.linalg.inv(picks @ doubt @ picks.T + errors)
    mean = prior_mean + gain @ (rows.ravel()[seen] - picks @ prior_mean)
    covariance = doubt - gain @ picks @ doubt
    theta = stats.norm(mean, np.sqrt(covariance.diagonal()))
    predictive = normal(mean, noise + covariance)
    if estimator == "ml":
        predictive = normal(np.average(rows, axis=0, weights=weights), noise)
    return Truth(mean, theta.std(), np.transpose(theta.interval(0.95)), predictive)


LIKELIHOODS = {
    "uniform": lambda x, theta: stats.uniform.logpdf(x, 0, theta),
    "exponential": lambda x, theta: stats.expon.logpdf(x, 0, 1 / theta),
    "poisson": stats.poisson.logpmf,
    "rayleigh": lambda x, theta: stats.rayleigh.logpdf(x, 0, theta),
    "bernoulli": stats.bernoulli.logpmf,
}
PRIORS = {
    "flat": lambda theta: 0 * theta,
    "gamma": lambda theta, shape, rate: stats.gamma.logpdf(theta, shape, 0, 1 / rate),
    "beta": stats.beta.logpdf,
    "normal": lambda theta, mean, sd: stats.norm.logpdf(theta, mean, sd),
    "lognormal": lambda theta, mean, sd: stats.lognorm.logpdf(theta, sd, 0, np.exp(mean)),
    "table": lambda theta, points: np.log(np.interp(theta, *np.transpose(points))),
}


def grid(data, theta, likelihood="uniform", prior=None, estimator="bayes", **_):
    """Simpson's rule on a fixed, very fine grid."""
    (rows, weights), log_likelihood = data["a"], LIKELIHOODS[likelihood]
    prior = dict(prior or {"form": "flat"})
    log_prior = PRIORS[prior.pop("form")]

    def joint(j, extra=()):
        seen = ~np.isnan(rows[:, j])
        x, weight = np.r_[rows[seen, j], extra], np.r_[weights[seen], np.ones(len(extra))]
        least = x.max() if likelihood == "uniform" else 1e-9
        points = np.linspace(max(theta[0], least), theta[1] - 1e-9, 20_001)
        return points, np.exp(
            log_prior(points, **prior) + weight @ log_likelihood(x[:, None], points)
        )

    def log_evidence(j, extra=()):
        points, density = joint(j, extra)
        return np.log(integrate.simpson(density, points))

    def describe(j):
        points, density = joint(j)
        density /= integrate.simpson(density, points)
        mean = integrate.simpson(density * points, points)
        sd = integrate.simpson(density * (points - mean) ** 2, points) ** 0.5
        below = integrate.cumulative_simpson(density, x=points, initial=0)
        return mean, sd, np.interp([0.025, 0.975], below, points)

    def predict(j, x):
        if estimator == "bayes":
            return log_evidence(j, [x]) - log_evidence(j)
        best = optimize.minimize_scalar(
            lambda t: -weights @ log_likelihood(rows[:, j], t),
            bounds=theta,
            options={"xatol": 1e-10},
        )
        return log_likelihood(x, best.x)

    mean, sd, interval = map(np.array, zip(*map(describe, range(rows.shape[1])), strict=True))
    return Truth(
        mean, sd, interval, lambda x: sum(predict(j, v) for j, v in enumerate(x) if not np.isnan(v))
    )
