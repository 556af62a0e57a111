"""Turning located events into the steps that the models take: decide this, learn that."""

import numpy as np
from numpy.typing import NDArray

from bayestream.core.compiled import compiled, inner
from bayestream.service.journal import NO_LABEL
from bayestream.service.learner.arrays import Table
from bayestream.service.learner.models import STEP, Outcome
from bayestream.service.learner.periods import label_at
from bayestream.service.learner.recent.rows import Match
from bayestream.service.learner.roster import FORGOTTEN

NO_EVENT = -1
NEVER = -1

INTENT = np.dtype(
    [
        ("row", "<i4"),  # among the recent readings
        ("event", "<i4"),  # that called for it, or NO_EVENT
        ("label", "<i4"),
        ("decide", "?"),
        ("assumed", "?"),
    ]
)


@compiled
def plan(
    arrivals: Table,
    counts: Table,
    rows: Table,
    labellings: Table,
    periods: Table,
    stream_models: NDArray[np.int32],
    models: Table,
    after: int,
) -> tuple[int, Table]:
    """Labels the readings, and returns how many arrivals it did and what they call for.

    It stops at a label that conflicts with its reading's, which must first be withdrawn.
    `after` is how long a reading waits to be assumed `unlabelled`, or NEVER.
    """
    used = counts[0]
    maturing = 0 if after == NEVER else used["rows"] - used["matured"]
    intents, count = np.empty(len(arrivals) + maturing, INTENT), 0
    for done, arrival in enumerate(arrivals):
        row, label, match = arrival["row"], arrival["label"], arrival["match"]
        if match == Match.NEW:
            if label == NO_LABEL and len(periods):
                label = label_at(periods, arrival["stream"], arrival["time"], arrival["clock"])
            labellings[row]["label"], used["planned"] = label, row + 1
            count += _intend(intents[count], row, labellings[row], arrival["event"], True)
        elif match == Match.FOUND or (match == Match.RETRY and _is_news(labellings[row], label)):
            if conflicts(labellings[row], label):
                return done, intents[:count]
            unlabelled = models[stream_models[arrival["stream"]]]["assumed"]
            otherwise = unlabelled if row < used["matured"] else NO_LABEL
            if _take(labellings[row], label, otherwise, match == Match.RETRY):
                count += _intend(intents[count], row, labellings[row], arrival["event"], False)

        while after != NEVER and _has_waited(used, rows, arrival["clock"] - after):
            row = used["matured"]
            used["matured"] += 1
            model = stream_models[rows[row]["stream"]]
            if labellings[row]["label"] == NO_LABEL and model != FORGOTTEN:
                _take(labellings[row], NO_LABEL, models[model]["assumed"], False)
                count += _intend(intents[count], row, labellings[row], NO_EVENT, False)
    return len(arrivals), intents[:count]


@inner
def conflicts(labelling: np.void, label: int) -> bool:
    """Whether the reading's label must be withdrawn before it can take this one."""
    if labelling["label"] != label:
        return bool(labelling["label"] != NO_LABEL)
    # An assumed label teaches nothing if the reading was novel, but a stated one does.
    taught = labelling["outcome"] == Outcome.LEARNED or labelling["outcome"] == Outcome.HELD
    return bool(labelling["assumed"] and not taught)


@compiled
def conflicting(labellings: Table, chosen: NDArray[np.intp], label: int) -> NDArray[np.bool_]:
    return np.array([conflicts(labellings[row], label) for row in chosen])


@compiled
def steps_for(intents: Table, rows: Table, stream_models: NDArray[np.int32]) -> Table:
    steps = np.zeros(len(intents), STEP)
    for at, intent in enumerate(intents):
        step, row = steps[at], rows[intent["row"]]
        step["stream"], step["model"] = row["stream"], stream_models[row["stream"]]
        step["start"], step["width"], step["tag"] = row["start"], row["width"], row["serial"]
        step["memo"], step["classes"] = row["memo"], row["classes"]
        step["decide"], step["label"] = intent["decide"], intent["label"]
        step["assumed"] = intent["assumed"]
    return steps


@inner
def _is_news(labelling: np.void, label: int) -> bool:
    """A retry that repeats its reading's label must not undo a correction."""
    return bool(label != NO_LABEL and label != labelling["sent"])


@inner
def _take(labelling: np.void, label: int, otherwise: int, by_retry: bool) -> bool:
    """Gives the reading a label that does not conflict, and says whether it is to be learned."""
    was_unlabelled = labelling["label"] == NO_LABEL
    labelling["label"] = otherwise if label == NO_LABEL else label
    labelling["assumed"] = labelling["label"] != label
    if by_retry:
        labelling["sent"] = label
    return bool(was_unlabelled and labelling["label"] != NO_LABEL)


@inner
def _has_waited(used: np.void, rows: Table, since: int) -> bool:
    return bool(used["matured"] < used["planned"] and rows[used["matured"]]["clock"] <= since)


@inner
def _intend(intent: np.void, row: int, labelling: np.void, event: int, decide: bool) -> int:
    intent["row"], intent["event"], intent["decide"] = row, event, decide
    intent["label"], intent["assumed"] = labelling["label"], labelling["assumed"]
    return 1
