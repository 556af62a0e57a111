"""Why a learned rule loses what it does, where the truth is known."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from bayestream.core.theory.risk import Floats, Problem, Rule

Trainer = Callable[[Floats, list[Hashable]], Rule]
"""Learns a rule afresh from readings and their classes."""


@dataclass(frozen=True, slots=True)
class ErrorSources:
    """A learner's overall risk after n readings is overlap + model + estimation[n]."""

    overlap: float
    """The Bayes risk, which only better features can lower."""
    model: float
    """What the learner still loses beyond that with ample data, because its form is wrong."""
    sizes: list[int]
    estimation: Floats
    """The mean further loss from having only n readings, for each of `sizes`."""
    standard_error: Floats
    """Of `estimation`, over the training sets."""


def error_sources(
    truth: Problem,
    train: Trainer,
    sizes: Sequence[int] = (10, 20, 50, 100, 200, 500, 1000),
    repeats: int = 20,
    ample: int = 100_000,
    seed: int = 1,
) -> ErrorSources:
    """Trains on `repeats` samples of each size, and on one of `ample` readings for the limit."""
    if repeats < 2 or not 0 < min(sizes) <= max(sizes) < ample:
        raise ValueError("it takes 2 repeats or more, and sizes between 0 and `ample`")
    random = np.random.default_rng(seed)

    def risk_after(count: int) -> float:
        return truth.overall_risk(train(*truth.sample(count, random))).value

    overlap, limit = truth.bayes_risk().value, risk_after(ample)
    risks = np.array([[risk_after(size) for _ in range(repeats)] for size in sizes])
    # E[Rₙ] = R* + (R∞ − R*) + (E[Rₙ] − R∞)
    return ErrorSources(
        overlap=overlap,
        model=limit - overlap,
        sizes=list(sizes),
        estimation=risks.mean(axis=1) - limit,
        standard_error=risks.std(axis=1, ddof=1) / np.sqrt(repeats),
    )
