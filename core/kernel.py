"""The one loop that decides and learns: it walks a mixed batch of readings in order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayestream.core import convergence
from bayestream.core.compiled import compiled, inner
from bayestream.core.convergence import Progress, Thresholds
from bayestream.core.decision import (
    MIN_RISK,
    NOVEL,
    Counts,
    Policy,
    choose,
    class_posteriors,
    class_priors,
)
from bayestream.core.drift import follow, restart
from bayestream.core.record import Bools, Floats, Ints, Record, Singles, axes, viewer
from bayestream.core.updater import (
    DESCRIBE,
    LEARN,
    SCORE,
    UNLEARN,
    Outcome,
    Reading,
    invoke,
    load,
)

STEP = np.dtype(
    [
        ("model", "i4"),
        ("start", "i8"),
        ("width", "i4"),
        ("classes", "i4"),
        ("memo", "i8"),
        ("label", "i4"),
        ("decide", "?"),
        ("assumed", "?"),
        ("tag", "i8"),
        ("stream", "i4"),
    ]
)
"""What to do with `values[start : start + width]`: decide it, learn it as `label`, or both.

A `stream` of −1 marks a reading outside time, such as a point of a plot.
"""
RESULT = np.dtype(
    [
        ("learned", "i8"),
        ("unseen", "u8"),
        ("action", "i4"),
        ("reason", "i1"),
        ("novel", "?"),
        ("outcome", "i1"),
        ("changed", "?"),
    ]
)
Rows = NDArray[Any]

QUIET, EVERY_LESSON, PEEK = range(3)
"""Whether to stop only at a change of status, or after each lesson; or to leave no trace."""
RECALLED = 1024
"""The lessons of a class whose order is kept, so that a faded one can be undone exactly."""
_LEARNED, _SKIPPED, _REFUSED = Outcome.LEARNED.value, Outcome.SKIPPED.value, Outcome.REFUSED.value


class Ledger(Record):
    """What a model keeps whatever its families. The updaters' states follow it in memory."""

    counts: Counts
    progress: Progress
    lessons: Ints = axes("classes")
    """All there have been, undone or not."""
    tags: Ints = axes("classes", "recalled")


class Terms(Record):
    """A model's settings. Models with the same settings and shape share them."""

    policy: Policy
    thresholds: Thresholds
    memo: int
    """The numbers per class that a decision leaves for its lesson, after the probabilities."""
    counts_unlabelled: bool
    updater: Ints = axes("classes")
    operations: Ints = axes("updaters", 4)
    settings: Ints = axes("updaters")
    offset: Ints = axes("updaters")
    """From the ledger to the updater's state."""
    retention: Floats = axes("updaters")


_ledger, _terms, _reading = viewer(Ledger), viewer(Terms), viewer(Reading)


@compiled
def run(
    directory: Ints,
    steps: Rows,
    values: Floats,
    memo: Singles,
    results: Rows,
    table: Floats,
    first: int,
    mode: int,
) -> int:
    """Takes steps until one has news for the caller, and returns its index, or their number.

    Row 0 of `directory` holds the address of a `Reading` and the column of `table` where the risks
    start, after the probabilities. Row m + 1 holds the addresses of model m's ledger and terms.
    """
    reading, split = _reading(directory[0, 0]), directory[0, 1]
    reading.live = mode != PEEK
    for i in range(first, len(steps)):
        step, result = steps[i], results[i]
        at, terms = directory[step["model"] + 1, 0], _terms(directory[step["model"] + 1, 1])
        in_range = _load(at, values[step["start"] : step["start"] + step["width"]], reading)
        reading.tag, reading.classes = step["tag"], step["classes"]
        reading.timely = step["stream"] >= 0
        notes = memo[step["memo"] :]
        result["learned"], result["action"] = _ledger(at).counts.total, -1
        if step["decide"]:
            _decide(at, terms, reading, result, table[i, :split], table[i, split:])
            _remember(at, terms, reading, result, table[i], notes)
        if step["label"] < 0:
            continue
        reading.label, reading.releases, reading.expelled = step["label"], 0, False
        if step["assumed"] and notes[0]:
            result["outcome"] = _SKIPPED
            continue
        _recall(at, terms, reading, notes)
        result["outcome"], result["changed"] = _teach(at, terms, reading, in_range)
        if result["changed"] or reading.releases or mode == EVERY_LESSON:
            return i
    return len(steps)


@inner
def _load(at: int, values: Floats, reading: Reading) -> bool:
    return load(reading, values, _ledger(at).progress.mean.shape[1])


@inner
def _call(at: int, terms: Terms, updater: int, operation: int, reading: Reading) -> int:
    state, settings = at + terms.offset[updater], terms.settings[updater]
    outcome: int = invoke(terms.operations[updater, operation], state, settings, reading)
    return outcome


@inner
def _decide(
    at: int, terms: Terms, reading: Reading, result: Any, chances: Floats, risks: Floats
) -> None:
    policy, classes = terms.policy, reading.classes
    class_priors(_ledger(at).counts, policy, classes, reading.prior)
    reading.surprise, reading.usable, reading.explained = policy.surprise, False, False
    reading.effective = reading.doubt = 0.0
    for c in range(classes):
        reading.modelled[c] = False
        reading.effective += _ledger(at).progress.effective[c]
    for updater in range(len(terms.offset)):
        for c in range(classes):
            reading.covered[c] = terms.updater[c] == updater
        _call(at, terms, updater, SCORE, reading)
    reason = class_posteriors(reading, chances)
    result["reason"], result["novel"] = reason, reason == NOVEL
    result["action"] = choose(policy, reading, reason, chances, risks)
    for c in range(classes):
        if policy.listed[c] and not reading.modelled[c]:
            result["unseen"] |= np.uint64(1) << np.uint64(c)


@inner
def _remember(
    at: int, terms: Terms, reading: Reading, result: Any, chances: Floats, notes: Singles
) -> None:
    """Notes are: novel, action, the probabilities, the reading's weight in P(ω|D), and the rest."""
    classes, counts = reading.classes, _ledger(at).counts
    notes[0], notes[1] = result["novel"], result["action"]
    for c in range(classes):
        notes[2 + c] = chances[c]
    if not (terms.memo and classes):
        return
    shared_out = terms.counts_unlabelled and reading.live and result["reason"] == MIN_RISK
    counts.decided += shared_out
    counts.unlabelled += shared_out
    for c in range(classes):
        notes[2 + classes + c] = counts.decided**2 * chances[c] if shared_out else 0.0
        counts.shares[c] += notes[2 + classes + c]
        for row in range(terms.memo - 1):
            notes[2 + (2 + row) * classes + c] = reading.memo[row, c]


@inner
def _recall(at: int, terms: Terms, reading: Reading, notes: Singles) -> None:
    classes, counts, shared_out = reading.classes, _ledger(at).counts, False
    for c in range(classes if terms.memo else 0):
        share = notes[2 + classes + c]
        shared_out |= share > 0
        counts.shares[c] = max(counts.shares[c] - share, 0.0)
        for row in range(terms.memo - 1):
            reading.memo[row, c] = notes[2 + (2 + row) * classes + c]
    counts.unlabelled = max(counts.unlabelled - shared_out, 0.0)
    if terms.memo:
        class_priors(counts, terms.policy, classes, reading.prior)


@inner
def _teach(at: int, terms: Terms, reading: Reading, in_range: bool) -> tuple[int, bool]:
    """Returns the outcome, and whether the class's status has changed."""
    ledger, c = _ledger(at), reading.label
    counts, progress = ledger.counts, ledger.progress
    outcome = _call(at, terms, terms.updater[c], LEARN, reading) if in_range else _REFUSED
    if outcome == _REFUSED:
        counts.refused[c] += 1
        return outcome, False
    learned = reading.releases + (outcome == _LEARNED) - reading.expelled
    counts.learned[c] += learned
    counts.total += learned
    counts.held[c] += 1 - learned
    if ledger.tags.shape[1]:
        ledger.tags[c, ledger.lessons[c] % RECALLED] = reading.tag
    ledger.lessons[c] += 1
    if reading.expelled:
        restart(progress.drift, c)
    moved = follow(progress.drift, reading, terms.thresholds.settle)
    if moved or convergence.review_due(progress, terms.thresholds, c, counts.learned[c]):
        moved |= _review(at, terms, reading)
    return outcome, moved


@inner
def _review(at: int, terms: Terms, reading: Reading) -> bool:
    progress, c, summary = _ledger(at).progress, reading.label, reading.summary
    n = _ledger(at).counts.learned[c]
    summary.whole, summary.intervals = False, convergence.mark_due(progress, c, n)
    convergence.measure_correlation(progress, c, summary)
    _call(at, terms, terms.updater[c], DESCRIBE, reading)
    if summary.intervals:
        convergence.mark(progress, c, n, summary)
    return convergence.review(progress, terms.thresholds, c, n, summary)


@compiled
def describe(
    directory: Ints, model: int, label: int, classes: int, whole: bool
) -> tuple[int, int, int, int, int, float, float, float, float, int]:
    """Fills the reading's summary. Returns what `Standing` names."""
    reading = _reading(directory[0, 0])
    at, terms = directory[model + 1, 0], _terms(directory[model + 1, 1])
    counts, progress, summary = _ledger(at).counts, _ledger(at).progress, reading.summary
    reading.label, summary.whole, summary.intervals = label, whole, True
    convergence.measure_correlation(progress, label, summary)
    _call(at, terms, terms.updater[label], DESCRIBE, reading)
    class_priors(counts, terms.policy, classes, reading.prior)
    time, width, widest = convergence.worst(summary)
    n, held, refused = counts.learned[label], counts.held[label], counts.refused[label]
    status, gain = progress.status[label], progress.gain[label]
    return summary.size, n, held, refused, status, reading.prior[label], time, width, gain, widest


@compiled
def unlearn(directory: Ints, model: int, label: int, rows: Floats, tags: Ints, held: Bools) -> None:
    """Undoes lessons, and reviews the class's status."""
    reading = _reading(directory[0, 0])
    at, terms = directory[model + 1, 0], _terms(directory[model + 1, 1])
    ledger, updater = _ledger(at), terms.updater[label]
    counts, reading.label = ledger.counts, label
    for i in range(len(rows)):
        _load(at, rows[i], reading)
        reading.tag = tags[i]
        reading.weight = (
            0.0 if held[i] else terms.retention[updater] ** _age(ledger, label, tags[i])
        )
        if _call(at, terms, updater, UNLEARN, reading) != _LEARNED:
            counts.held[label] = max(counts.held[label] - 1, 0)
        elif counts.learned[label]:
            counts.learned[label] -= 1
            counts.total -= 1
    _review(at, terms, reading)


@inner
def _age(ledger: Ledger, c: int, tag: int) -> float:
    """The lessons of the class since this one: exact if it is recalled, or else at their pace."""
    tags, lessons = ledger.tags[c], ledger.lessons[c]
    recalled = min(lessons, len(tags))
    if recalled == 0:
        return 0.0
    for age in range(recalled):
        if tags[(lessons - 1 - age) % RECALLED] == tag:
            return float(age)
    newest, oldest = tags[(lessons - 1) % RECALLED], tags[(lessons - recalled) % RECALLED]
    return float(max((recalled - 1) * (newest - tag) / max(newest - oldest, 1), recalled))
