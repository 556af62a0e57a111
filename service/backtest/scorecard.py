"""One set of rules that scores every contender."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

NONE = -1
NO_ACTION = "(none)"
LEAST_PROBABILITY = 1e-15  # in the log loss, as in river's
CURVE_POINTS = 256
CONFIDENCE_BINS = 10
MEASURES = ("error", "brier", "log_loss", "mean_loss")


class Loss(NamedTuple):
    """A loss table, or with no actions zero-one loss."""

    actions: tuple[str, ...] = ()
    worst: tuple[float, ...] = ()  # by action: what any class costs that is not `listed`
    listed: tuple[tuple[str, tuple[float, ...]], ...] = ()

    def matrix(self, classes: Sequence[str]) -> Floats:
        """λ(α|ω) by action and class."""
        if not self.actions:
            return 1 - np.eye(len(classes))
        listed = dict(self.listed)
        return np.array([listed.get(name, self.worst) for name in classes]).T


@dataclass(frozen=True, slots=True)
class Cases:
    """Decided readings, and what to judge them by."""

    rows: Ints  # in their batch
    model: NDArray[np.int32]
    truth: Ints  # in `classes`, or NONE
    loss: Ints  # in `losses`
    classes: list[str]
    losses: list[Loss]


@dataclass(frozen=True, slots=True)
class Answers:
    """What a contender made of each case, before its label came."""

    probabilities: Floats  # by case and class; all 0 where it had none to give
    likeliest: Ints  # or NONE
    action: Ints | None = None  # NONE where it took none; None if it gives only probabilities


class Scorecard:
    def __init__(self) -> None:
        self.rows = self.undecided = 0
        self.confusion: Counter[tuple[str, str]] = Counter()  # by action and class
        self._classes: dict[Loss, Counter[str]] = {}
        self._span = 1  # rows to a point of the curve, which doubles as they come
        self._curve = np.zeros((1 + len(MEASURES), CURVE_POINTS))  # counts, then sums
        self._reliability = np.zeros((3, CONFIDENCE_BINS))  # counts, confidence, hits

    @property
    def scored(self) -> int:
        return int(self._curve[0].sum())

    def add(self, cases: Cases, answers: Answers) -> None:
        first, self.rows = self.rows, self.rows + len(cases.rows)
        taken = answers.likeliest if answers.action is None else answers.action
        self.undecided += int(np.count_nonzero(taken == NONE))
        if not len(labelled := np.flatnonzero(cases.truth != NONE)):
            return
        truth, probabilities = cases.truth[labelled], answers.probabilities[labelled]
        hits = answers.likeliest[labelled] == truth
        given = probabilities[np.arange(len(truth)), truth]
        # Brier = Σ (P(ω|x) − [ω = label])² = Σ P(ω|x)² − 2 P(label|x) + 1
        brier = np.einsum("ij,ij->i", probabilities, probabilities) - 2 * given + 1
        log_loss = -np.log(np.maximum(given, LEAST_PROBABILITY))
        losses = np.empty(len(cases.rows))
        for number in np.unique(cases.loss[labelled]).tolist():
            own = labelled[cases.loss[labelled] == number]
            losses[own] = self._charge(cases.losses[number], cases, answers, own)
        self._extend_curve(first + labelled, [~hits, brier, log_loss, losses[labelled]])
        self._calibrate(probabilities, answers.likeliest[labelled], hits)

    def summary(self) -> dict[str, Any]:
        count, confidence, hits = self._reliability
        confusion: dict[str, dict[str, int]] = {}
        for (action, label), cases in sorted(self.confusion.items()):
            confusion.setdefault(action, {})[label] = cases
        means = np.asarray(self._curve[1:].sum(axis=1) / self.scored).tolist()
        return {
            "rows": self.rows,
            "scored": self.scored,
            **dict(zip(MEASURES, means, strict=True)),
            "calibration": float(np.abs(hits - confidence).sum() / count.sum())
            if count.any()
            else None,
            "undecided": self.undecided / self.rows,
            "confusion": confusion,
        }

    def class_counts(self) -> Counter[str]:
        return sum(self._classes.values(), Counter())

    def best_constant(self) -> dict[str, Any]:
        """The scores of one action and one set of probabilities for all, chosen in hindsight."""
        loss, actions = 0.0, set()
        for table, counts in self._classes.items():
            totals = table.matrix(list(counts)) @ list(counts.values())
            loss += float(totals.min())
            actions.add((table.actions or list(counts))[totals.argmin()])
        shares = np.array(list(self.class_counts().values())) / self.scored
        return {
            "name": f"always {' or '.join(sorted(actions))}",
            "error": float(1 - shares.max()),
            "brier": float(1 - shares @ shares),
            "log_loss": float(shares @ np.log(1 / shares)),
            "mean_loss": loss / self.scored,
        }

    def curves(self) -> dict[str, list[float]]:
        """Each measure's mean over all the rows so far, at evenly spaced rows."""
        points = np.flatnonzero(self._curve[0])
        counts, *sums = self._curve.cumsum(axis=1)[:, points]
        means = {
            name: (total / counts).tolist() for name, total in zip(MEASURES, sums, strict=True)
        }
        return {"rows": np.minimum((points + 1) * self._span, self.rows).tolist(), **means}

    def reliability(self) -> dict[str, list[float]]:
        count, confidence, hits = self._reliability[:, self._reliability[0] > 0]
        return {
            "count": count.tolist(),
            "confidence": (confidence / count).tolist(),
            "accuracy": (hits / count).tolist(),
        }

    def _charge(self, loss: Loss, cases: Cases, answers: Answers, own: Ints) -> Floats:
        matrix, truth, classes = loss.matrix(cases.classes), cases.truth[own], cases.classes
        actions = np.full(len(own), NONE) if answers.action is None else answers.action[own]
        idle = actions == NONE
        actions[idle] = _forced(loss, matrix, answers, own[idle])

        names = [*(loss.actions or classes), NO_ACTION]
        counts = np.bincount(actions % len(names) * len(classes) + truth)
        seen = self._classes.setdefault(loss, Counter())
        for cell in np.flatnonzero(counts).tolist():
            action, label = divmod(cell, len(classes))
            self.confusion[names[action], classes[label]] += int(counts[cell])
            seen[classes[label]] += int(counts[cell])
        return np.where(actions == NONE, 1.0, matrix[actions, truth])

    def _extend_curve(self, positions: Ints, measures: list[NDArray[Any]]) -> None:
        while positions[-1] >= self._span * CURVE_POINTS:
            halved = self._curve[:, ::2] + self._curve[:, 1::2]
            self._curve = np.hstack([halved, np.zeros_like(halved)])
            self._span *= 2
        points = positions // self._span
        self._curve += [np.bincount(points, each, CURVE_POINTS) for each in (None, *measures)]

    def _calibrate(self, probabilities: Floats, likeliest: Ints, hits: NDArray[np.bool_]) -> None:
        answered = np.flatnonzero(likeliest != NONE)
        confidence = probabilities[answered, likeliest[answered]]
        bins = np.minimum(confidence * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(int)
        weights = None, confidence, hits[answered]
        self._reliability += [np.bincount(bins, each, CONFIDENCE_BINS) for each in weights]


def _forced(loss: Loss, matrix: Floats, answers: Answers, idle: Ints) -> Ints:
    """Abstaining is not free: it counts as the action that the probabilities call for.

    With no probabilities, that is the action whose worst loss is smallest, and under zero-one
    loss a wrong answer.
    """
    likeliest = answers.likeliest[idle]
    if not loss.actions:
        return likeliest
    least_risk = (answers.probabilities[idle] @ matrix.T).argmin(axis=1)
    return np.where(likeliest == NONE, np.argmin(loss.worst), least_risk)
