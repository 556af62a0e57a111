"""The expected loss of a decision rule, and the least that any rule can have."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

Rule = Callable[[Floats], Iterable[Any]]
"""α(x): takes readings as the rows of a matrix, and names an action for each."""


class Density(Protocol):
    """p(x|ω), as SciPy's frozen distributions give it. A discrete one has `logpmf` instead."""

    def logpdf(self, x: Floats) -> Floats: ...

    def rvs(self, *, size: int, random_state: np.random.Generator) -> Floats: ...


class Risk(NamedTuple):
    value: float
    standard_error: float  # of the Monte Carlo integral


class Problem:
    """Classes with their priors and densities, and each action's loss. Left out, zero-one loss.

    Risks are integrated over `draws` readings of each class, the same ones for every rule, so a
    rare class is covered as well as a common one and no rule comes out below the Bayes risk.

    >>> from scipy.stats import norm
    >>> problem = Problem({"ok": 0.5, "fault": 0.5}, {"ok": norm(0), "fault": norm(2)})
    >>> round(problem.bayes_risk().value, 2)
    0.16
    >>> round(problem.overall_risk(lambda x: np.where(x[:, 0] > 2, "fault", "ok")).value, 2)
    0.26
    """

    def __init__(
        self,
        priors: Mapping[Any, float],
        densities: Mapping[Any, Density],
        loss: Mapping[Any, float | Mapping[Any, float]] | None = None,
        draws: int = 50_000,
        seed: int = 0,
    ) -> None:
        if priors.keys() != densities.keys() or not min(priors.values(), default=0) > 0:
            raise ValueError("each class needs a density, and a prior above 0")
        self.classes: list[Hashable] = list(priors)
        self.priors = np.array(list(priors.values())) / sum(priors.values())
        self.densities = [densities[label] for label in priors]
        self.actions: list[Hashable] = list(loss or priors)
        self.losses = _loss_matrix(loss, self.classes) if loss else 1 - np.eye(len(priors))
        self.loss, self.draws, self.seed = loss, draws, seed

    def probabilities(self, x: Floats) -> Floats:
        """P(ω|x) by row and class. Where no class allows x, the priors."""
        # P(ω|x) = p(x|ω) P(ω) / Σ p(x|ω) P(ω)
        logs = np.stack([_log_density(density, x) for density in self.densities], axis=1)
        logs[np.isneginf(logs).all(axis=1)] = 0
        logs += np.log(self.priors)
        return np.asarray(np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True)))

    def conditional_risks(self, x: Floats) -> Floats:
        """R(α|x) by row and action."""
        # R(α|x) = Σ λ(α|ω) P(ω|x)
        return self.probabilities(x) @ self.losses.T

    def bayes_rule(self, x: Floats) -> list[Hashable]:
        """The action of least conditional risk for each row."""
        return [self.actions[action] for action in self.conditional_risks(x).argmin(axis=1)]

    def bayes_risk(self) -> Risk:
        _, risks = self._points
        return self._integrate(risks.min(axis=1))

    def overall_risk(self, rule: Rule) -> Risk:
        x, risks = self._points
        numbers = {action: number for number, action in enumerate(self.actions)}
        chosen = list(rule(x))
        if strays := set(chosen) - numbers.keys():
            raise ValueError(f"the rule chose {strays.pop()!r}, which is not in {self.actions}")
        if len(chosen) != len(x):
            raise ValueError(f"the rule gave {len(chosen)} actions for {len(x)} readings")
        return self._integrate(risks[np.arange(len(x)), [numbers[action] for action in chosen]])

    def sample(self, count: int, random: np.random.Generator) -> tuple[Floats, list[Hashable]]:
        """Independent readings from p(x), and their classes."""
        counts = random.multinomial(count, self.priors)
        order = random.permutation(count)
        labels = np.repeat(np.arange(len(counts)), counts)[order]
        return self._draw(counts.tolist(), random)[order], [self.classes[at] for at in labels]

    @cached_property
    def _points(self) -> tuple[Floats, Floats]:
        x = self._draw([self.draws] * len(self.classes), np.random.default_rng(self.seed))
        x.flags.writeable = False
        return x, self.conditional_risks(x)

    def _draw(self, counts: list[int], random: np.random.Generator) -> Floats:
        parts = [
            np.reshape(density.rvs(size=count, random_state=random), (count, -1))
            for density, count in zip(self.densities, counts, strict=True)
            if count
        ]
        return np.concatenate(parts, dtype=float)

    def _integrate(self, conditional_risks: Floats) -> Risk:
        # R = ∫ R(α(x)|x) p(x) dx = Σ P(ω) ∫ R(α(x)|x) p(x|ω) dx
        by_class = conditional_risks.reshape(len(self.classes), self.draws)
        variance = self.priors**2 @ by_class.var(axis=1) / self.draws
        return Risk(float(self.priors @ by_class.mean(axis=1)), float(np.sqrt(variance)))


def _log_density(density: Density, x: Floats) -> Floats:
    logs = (getattr(density, "logpmf", None) or density.logpdf)(x)
    # A distribution of one variable gives a value for each feature, as if they were independent.
    return np.asarray(np.reshape(logs, (len(x), -1)).sum(axis=1))


def _loss_matrix(
    loss: Mapping[Any, float | Mapping[Any, float]], classes: list[Hashable]
) -> Floats:
    rows = []
    for action, row in loss.items():
        by_class = row if isinstance(row, Mapping) else dict.fromkeys(classes, row)
        if lacking := [label for label in classes if label not in by_class]:
            raise ValueError(f"the action {action!r} has no loss for the class {lacking[0]!r}")
        rows.append([by_class[label] for label in classes])
    return np.array(rows, float)
