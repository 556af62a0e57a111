"""What has happened on each stream, and how good its decisions turned out to be."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayestream.core.compiled import compiled
from bayestream.service.journal import NO_LABEL
from bayestream.service.learner.arrays import Table
from bayestream.service.learner.recent.rows import ACTION, NOVEL, PROBABILITIES
from bayestream.service.learner.roster import ZERO_ONE
from bayestream.service.learner.sustaining import NO_ACTION, sustain

RECENT_LABELS = 200  # the span of `recent_loss`

_COUNTS = ("readings", "retries", "novel", "labels", "corrections", "unmatched_labels", "alarms")

TALLY = np.dtype(
    [
        *((name, "<i8") for name in _COUNTS),
        ("last_time", "<i8"),
        ("first_clock", "<i8"),
        ("last_clock", "<i8"),
        ("period_readings", "<i8"),  # that period labels were for
        ("period_covered", "<i8"),  # those of them that had not been thinned out
        ("scored", "<i8"),
        ("loss", "<f8"),  # sums over the scored decisions
        ("errors", "<f8"),
        ("brier", "<f8"),
        ("recent_loss", "<f8"),
        ("usual", "<i4"),  # the most frequent action
        ("sustained", "<i4"),
        ("candidate", "<i4"),  # to be sustained next
        ("run", "<i4"),  # readings in a row that have called for the candidate
        ("lead", "<i4"),  # of the candidate over the others in a falling run
        ("alarming", "?"),
    ]
)


@dataclass(frozen=True, slots=True)
class Tally:
    """One stream's figures. Scores are of the decisions made before the labels came."""

    model: str
    readings: int
    retries: int
    novel: int
    labels: int  # readings that have a label, stated or assumed
    corrections: int
    unmatched_labels: int
    alarms: int  # times that the sustained action has risen
    last_time: int  # µs, of the latest reading
    first_clock: int  # µs, when the first reading came
    last_clock: int  # µs, when the latest did
    scored: int
    alarming: bool
    actions: dict[str, int]
    sustained_action: str | None
    loss: float | None
    error: float | None
    brier: float | None
    recent_loss: float | None
    coverage: float | None  # the share of period-labelled readings that had not been thinned out


def describe(tally: np.void, counts: list[int], model: str, actions: tuple[str, ...]) -> Tally:
    figures: dict[str, Any] = dict(zip(TALLY.names or (), tally.item(), strict=True))
    scored, in_periods, sustained = (figures[k] for k in ("scored", "period_readings", "sustained"))
    return Tally(
        model,
        **{
            key: figures[key]
            for key in (*_COUNTS, "last_time", "first_clock", "last_clock", "scored", "alarming")
        },
        actions={action: count for action, count in zip(actions, counts, strict=False) if count},
        sustained_action=None if sustained == NO_ACTION else actions[sustained],
        loss=figures["loss"] / scored if scored else None,
        error=figures["errors"] / scored if scored else None,
        brier=max(figures["brier"] / scored, 0.0) if scored else None,
        recent_loss=figures["recent_loss"] if scored else None,
        coverage=figures["period_covered"] / in_periods if in_periods else None,
    )


def forget_actions(tallies: Table, counts: NDArray[np.int64], streams: slice | list[int]) -> None:
    """Starts afresh all that depends on the list of actions."""
    for name in ("scored", "loss", "errors", "brier", "recent_loss", "usual", "run", "alarming"):
        tallies[name][streams] = 0
    tallies["sustained"][streams] = NO_ACTION
    counts[streams] = 0


@compiled
def count_decisions(
    decided: NDArray[np.int32],
    rows: Table,
    memos: NDArray[np.float32],
    tallies: Table,
    action_counts: NDArray[np.int64],
    tables: NDArray[np.int32],
    severities: NDArray[np.float64],
    rise: int,
    clear: int,
) -> tuple[NDArray[np.int32], NDArray[np.bool_], NDArray[np.bool_]]:
    """Returns the sustained action at each decision, whether it is new, and if it is an alarm."""
    sustained, switched = np.empty(len(decided), np.int32), np.zeros(len(decided), np.bool_)
    alarming = switched.copy()
    for at, index in enumerate(decided):
        row, table = rows[index], tables[at]
        tally, counts = tallies[row["stream"]], action_counts[row["stream"]]
        tally["last_time"], tally["last_clock"] = row["time"], row["clock"]
        tally["first_clock"] = tally["first_clock"] or row["clock"]
        tally["novel"] += memos[row["memo"] + NOVEL] != 0
        action = int(memos[row["memo"] + ACTION])
        if action != NO_ACTION:
            counts[action] += 1
            if counts[action] > counts[tally["usual"]]:
                tally["usual"] = action
            ranked = table != ZERO_ONE and severities[table].any()
            ranks = severities[table] if ranked else severities.ravel()[:0]
            switched[at] = sustain(tally, action, ranks, rise, clear)
        sustained[at], alarming[at] = tally["sustained"], tally["alarming"]
    return sustained, switched, alarming


@compiled
def score_labels(
    steps: Table,
    sign: int,
    memos: NDArray[np.float32],
    tallies: Table,
    models: Table,
    losses: NDArray[np.float64],
) -> None:
    """Scores each labelled step's remembered decision, or with a sign of −1 takes that back."""
    for step in steps:
        tally, label, table = tallies[step["stream"]], step["label"], models[step["model"]]["table"]
        if label == NO_LABEL:
            continue
        tally["labels"] += sign
        action = int(memos[step["memo"] + ACTION])
        if action == NO_ACTION:
            continue

        # Brier = Σ (P(ω|x) − [ω = label])² = Σ P(ω|x)² − 2 P(label|x) + 1
        first, brier, likeliest = step["memo"] + PROBABILITIES, 1.0, 0
        for known in range(step["classes"]):
            probability = np.float64(memos[first + known])
            brier += probability * (probability - 2 * (known == label))
            if probability > memos[first + likeliest]:
                likeliest = known
        loss = np.float64(action != label) if table == ZERO_ONE else losses[table, action, label]

        tally["scored"] += sign
        tally["loss"] += sign * loss
        tally["errors"] += sign * (likeliest != label)
        tally["brier"] += sign * brier
        if sign > 0:
            span = min(tally["scored"], RECENT_LABELS)
            tally["recent_loss"] += (loss - tally["recent_loss"]) / span
