"""The named one-parameter likelihoods: ln p(x|θ) = A(θ) + T(x) B(θ) + h(x) on their support."""

import math

from bayestream.core.compiled import inner

NAMES = ("uniform", "exponential", "poisson", "rayleigh", "bernoulli")
UNIFORM, EXPONENTIAL, POISSON, RAYLEIGH, BERNOULLI = range(5)


@inner
def data_terms(likelihood: int, x: float) -> tuple[float, float]:
    """T(x) and h(x), which is −∞ where no θ allows x."""
    if x < 0 or (likelihood == BERNOULLI and x not in (0.0, 1.0)):
        return 0.0, -math.inf
    if likelihood == POISSON:
        return x, -math.lgamma(x + 1) if x % 1 == 0 else -math.inf
    if likelihood == RAYLEIGH:
        return x * x, math.log(x)
    return x, 0.0


@inner
def parameter_terms(likelihood: int, theta: float) -> tuple[float, float]:
    """A(θ) and B(θ)."""
    log = math.log(theta)
    if likelihood == UNIFORM:  # 1/θ, for x ≤ θ
        return -log, 0.0
    if likelihood == EXPONENTIAL:  # θ exp(−θx)
        return log, -theta
    if likelihood == POISSON:  # θˣ exp(−θ)/x!
        return -theta, log
    if likelihood == RAYLEIGH:  # x/θ² exp(−x²/2θ²)
        return -2 * log, -0.5 / theta**2
    return math.log1p(-theta), log - math.log1p(-theta)  # θˣ (1 − θ)¹⁻ˣ


@inner
def estimate(likelihood: int, statistic: float, maximum: float) -> float:
    """The θ of greatest likelihood, from the mean of T(x)."""
    if likelihood == UNIFORM:
        return maximum
    if likelihood == EXPONENTIAL:
        return 1 / statistic
    return math.sqrt(statistic / 2) if likelihood == RAYLEIGH else statistic


@inner
def tail_ratio(likelihood: int, x: float, theta: float) -> float:
    """The chance of a reading as extreme as x, over the density at x. Poisson's is a bound."""
    if likelihood == UNIFORM:
        return theta - x
    if likelihood == EXPONENTIAL:
        return 1 / theta
    if likelihood == POISSON:  # each tail falls faster than a geometric series
        return 2 / max(1 - min(theta / (x + 1), x / theta), 1e-9)
    return theta**2 / max(x, 1e-100) if likelihood == RAYLEIGH else 1.0


@inner
def noise(likelihood: int, theta: float) -> float:
    """The noise of one reading in θ's units: 1/√(Fisher information), or a uniform's sd."""
    if likelihood == POISSON:
        return math.sqrt(theta)
    if likelihood == BERNOULLI:
        return math.sqrt(theta * (1 - theta))
    if likelihood == UNIFORM:
        return theta / math.sqrt(12)
    return theta / 2 if likelihood == RAYLEIGH else theta
