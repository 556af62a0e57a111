"""Whether each class has learned enough, and how its posterior has narrowed."""

import math

from bayestream.core.compiled import inner
from bayestream.core.drift import Drift, correlation_time, set_limit
from bayestream.core.record import Floats, Ints, Record, axes
from bayestream.core.updater import MEAN, SD, Summary

STATUSES = ("warming_up", "learning", "converged", "drifting")
WARMING_UP, LEARNING, CONVERGED, DRIFTING = range(4)
MARKS = 20
_FIRST_RATIO = 1.25
_SLACK = 1.25
"""A converged class stays so until it is this far past the tolerance, lest the status flap."""


class Thresholds(Record):
    warm_up: int
    tolerance: float
    drift: float
    settle: int


class Progress(Record):
    drift: Drift
    status: Ints = axes("classes")
    reviewed: Ints = axes("classes")
    """n at the last review."""
    effective: Floats = axes("classes")
    """n/τ at the last review."""
    gain: Floats = axes("classes")
    """KL(new ‖ old) per label, smoothed over the last few reviews."""
    mean: Floats = axes("classes", "features")
    """θ's posterior mean at the last review, as `sd` is its sd."""
    sd: Floats = axes("classes", "features")
    marks: Ints = axes("classes")
    thinnings: Ints = axes("classes")
    marked: Ints = axes("classes", MARKS)
    """n at each mark."""
    history: Floats = axes("classes", MARKS, "features", 4)
    """θ's mean, interval and ML estimate at each mark. All zero for a feature not yet seen."""


@inner
def review_due(progress: Progress, thresholds: Thresholds, c: int, n: int) -> bool:
    return bool(n - progress.reviewed[c] > min(n // 16, 127) or n == thresholds.warm_up)


@inner
def mark_due(progress: Progress, c: int, n: int) -> bool:
    marks = progress.marks[c]
    ratio = math.exp(math.log(_FIRST_RATIO) * (1 << progress.thinnings[c]))
    return bool(n >= (ratio * progress.marked[c, marks - 1] if marks else 1.0))


@inner
def measure_correlation(progress: Progress, c: int, summary: Summary) -> None:
    for j in range(progress.mean.shape[1]):
        summary.correlation_time[j] = correlation_time(progress.drift, c, j)


@inner
def worst(summary: Summary) -> tuple[float, float, int]:
    """The greatest τ, the greatest width allowing for τ, and the place of the latter's feature."""
    time, width, place = 1.0, 0.0, 0
    for a in range(summary.size):
        own = summary.correlation_time[summary.columns[a]]
        time = max(time, own)
        if summary.width[a] * math.sqrt(own) > width:
            width, place = summary.width[a] * math.sqrt(own), a
    return time, width, place


@inner
def review(progress: Progress, thresholds: Thresholds, c: int, n: int, summary: Summary) -> bool:
    """Takes in a fresh summary. Returns whether the status has changed."""
    _measure_gain(progress, c, n, summary)
    for a in range(summary.size):
        j = summary.columns[a]
        set_limit(progress.drift, c, j, summary.correlation_time[j], thresholds.drift)
    time, width, _ = worst(summary)
    before, progress.effective[c] = progress.status[c], n / time
    tolerance = thresholds.tolerance * (_SLACK if before == CONVERGED else 1.0)
    if progress.drift.unsettled[c]:
        progress.status[c] = DRIFTING
    elif n < thresholds.warm_up or summary.size == 0:
        progress.status[c] = WARMING_UP
    else:
        progress.status[c] = CONVERGED if width <= tolerance else LEARNING
    return bool(progress.status[c] != before)


@inner
def _measure_gain(progress: Progress, c: int, n: int, summary: Summary) -> None:
    labels, divergence = n - progress.reviewed[c], 0.0
    for a in range(summary.size):
        j, mean, sd = summary.columns[a], summary.theta[a, MEAN], summary.theta[a, SD]
        if sd > 0 and progress.sd[c, j] > 0:
            # KL(N(μ, σ²) ‖ N(m, s²)) = (σ²/s² + (μ − m)²/s² − 1)/2 − ln σ/s
            ratio, shift = sd / progress.sd[c, j], (mean - progress.mean[c, j]) / progress.sd[c, j]
            ratio = min(max(ratio, 1e-6), 1e6)
            divergence += (ratio**2 + min(shift**2, 1e12) - 1) / 2 - math.log(ratio)
        progress.mean[c, j], progress.sd[c, j] = mean, sd
    if labels > 0:
        progress.gain[c] += (max(divergence, 0.0) / labels - progress.gain[c]) / 2
    progress.reviewed[c] = n


@inner
def mark(progress: Progress, c: int, n: int, summary: Summary) -> None:
    """Adds the summary to the history. When that is full, every other mark goes."""
    history, marked = progress.history[c], progress.marked[c]
    if progress.marks[c] == MARKS:
        for m in range(MARKS):
            marked[m] = marked[2 * m] if 2 * m < MARKS else 0
            for j in range(history.shape[1]):
                for k in range(4):
                    history[m, j, k] = history[2 * m, j, k] if 2 * m < MARKS else 0.0
        progress.marks[c] = MARKS // 2
        progress.thinnings[c] += 1
    m = progress.marks[c]
    marked[m] = n
    for a in range(summary.size):
        for k in range(4):
            history[m, summary.columns[a], k] = summary.theta[a, k]
    progress.marks[c] += 1
