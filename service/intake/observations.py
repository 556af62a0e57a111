"""Messages in our own form, to columns: which are readings, labels and periods."""

from collections.abc import Callable
from itertools import chain, repeat
from operator import is_, not_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayestream.schemas.observation import FIELDS
from bayestream.service.intake.columns import Columns, encode
from bayestream.service.intake.hints import numbers_outside_features, unknown_shape
from bayestream.service.intake.refusal import Refusal, quoted
from bayestream.service.intake.times import UNSTATED
from bayestream.service.journal import NO_LABEL, Kind

Message = dict[str, Any]

_NO_FEATURES: dict[str, float] = {}


def fill(
    columns: Columns, messages: list[Message], fields: set[str], arrived: NDArray[np.int64]
) -> None:
    """`fields` are those that any message has, and `arrived` is the time of those with none."""

    def column(field: str, otherwise: object = None) -> list[Any]:
        return list(map(dict.get, messages, repeat(field), repeat(otherwise)))

    if "stream" in fields:
        columns.set_streams(column("stream"))
    if "id" in fields:
        ids = column("id", "")
        columns.ids = ids if all(ids) else [each or "" for each in ids]
    if "label" in fields:
        columns.set_labels(column("label"))
    if "time" in fields:
        columns.set_times(columns.read_times("time", column("time")), arrived)
    else:
        columns.rows["time"] = arrived

    features = column("features")
    if not all(features):
        columns.rows["kind"] = _flags(map(is_, features, repeat(None)))  # READING or LABEL
        features = [each or _NO_FEATURES for each in features]
    values = np.fromiter(chain.from_iterable(map(dict.values, features)), np.float64)
    columns.set_features(*_layouts(features), values)

    if "from" in fields or "to" in fields:
        _set_periods(columns, column)
    if columns.rows["kind"].any():
        _check_labels(columns, messages, fields)


def _layouts(features: list[Message]) -> tuple[NDArray[np.intp], list[tuple[str, ...]]]:
    first = list(features[0])
    # No dict repeats a name, so this holds only if each has the first one's names, in order.
    if list(chain.from_iterable(features)) == first * len(features):
        return np.zeros(len(features), np.intp), [tuple(first)]
    return encode(list(map(tuple, features)))


def _set_periods(columns: Columns, column: Callable[[str], list[Any]]) -> None:
    rows = columns.rows
    start, end = (columns.read_times(field, column(field)) for field in ("from", "to"))
    period = (start != UNSTATED) | (end != UNSTATED)
    for faulty, reason in (
        (rows["kind"] == Kind.READING, "features: a label for a period has none"),
        (start == UNSTATED, "from: a period needs both `from` and `to`"),
        (end == UNSTATED, "to: a period needs both `from` and `to`"),
        (end < start, "to: the period ends before it starts"),
    ):
        for row in np.flatnonzero(period & faulty).tolist():
            columns.refusals.setdefault(row, Refusal(reason))
    rows["kind"][period] = Kind.PERIOD
    rows["stated"][period] = True
    rows["time"][period], rows["until"][period] = start[period], end[period]
    for row in np.flatnonzero(period).tolist():
        columns.ids[row] = ""


def _check_labels(columns: Columns, messages: list[Message], fields: set[str]) -> None:
    """Whatever has no features must be a whole label, or an explicit retraction."""
    kinds = columns.rows["kind"]
    doubtful = columns.rows["label"] == NO_LABEL
    doubtful |= (kinds == Kind.LABEL) & _flags(map(not_, columns.ids))
    if not fields <= FIELDS:
        doubtful |= ~_flags(map(FIELDS.issuperset, messages))
    for row in np.flatnonzero(doubtful & (kinds != Kind.READING)).tolist():
        addressed = kinds[row] == Kind.PERIOD or bool(columns.ids[row])
        if reason := _label_fault(messages[row], addressed, columns.rows["label"][row]):
            columns.refusals.setdefault(row, Refusal(reason))


def _label_fault(message: Message, addressed: bool, label: int) -> str | None:
    if "label" not in message or numbers_outside_features(message):
        return unknown_shape(message)
    if not addressed:
        return "id: a label without features needs an `id`, or `from` and `to`"
    if label == NO_LABEL and message["label"] is not None:
        return f"label: {quoted(message['label'])} is no class; null retracts a label"
    return None


def _flags(truths: "map[bool]") -> NDArray[np.bool_]:
    return np.fromiter(truths, np.bool_)
