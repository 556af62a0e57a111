"""Messages in our own form, validated a field at a time: readings, labels and periods."""

from collections.abc import Callable, Iterator
from itertools import chain, repeat
from operator import is_, not_
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from bayestream.schemas.observation import FIELDS, Label, Text, Value
from bayestream.service.intake.columns import Columns, encode
from bayestream.service.intake.hints import numbers_outside_features, unknown_shape
from bayestream.service.intake.refusal import (
    Refusal,
    explain_fault,
    not_a_number,
    quoted,
    too_many_features,
)
from bayestream.service.intake.times import UNSTATED
from bayestream.service.journal import NO_LABEL, Kind

Message = dict[str, Any]
Validator = Callable[[list[Any]], list[Any]]

_TEXTS: Validator = TypeAdapter(list[Text | None]).validator.validate_python
_LABELS: Validator = TypeAdapter(list[Label | None]).validator.validate_python
_VALUES: Validator = TypeAdapter(list[Value | None]).validator.validate_python
_NO_FEATURES: Message = {}
_EXACT_BELOW = 2**53  # the parser reads a whole number past 64 bits as a float


def fill(
    columns: Columns, messages: list[Message], fields: set[str], arrived: NDArray[np.int64]
) -> None:
    """`fields` are those that any message has, and `arrived` is the time of those with none."""

    def column(field: str, otherwise: object = None) -> list[Any]:
        return list(map(dict.get, messages, repeat(field), repeat(otherwise)))

    if "stream" in fields:
        columns.set_streams(_valid_names(columns, "stream", column("stream"), _TEXTS))
    if "id" in fields:
        ids = _valid_names(columns, "id", column("id", ""), _TEXTS)
        columns.ids = ids if all(ids) else [each or "" for each in ids]
    if "label" in fields:
        columns.set_labels(_valid_names(columns, "label", column("label"), _LABELS))
    if "time" in fields:
        columns.set_times(columns.read_times("time", column("time")), arrived)
    else:
        columns.rows["time"] = arrived
    _set_features(columns, column("features"))
    if "from" in fields or "to" in fields:
        _set_periods(columns, column("from"), column("to"))
    if columns.rows["kind"].any():
        _check_labels(columns, messages, fields)


def _valid(column: list[Any], validate: Validator) -> tuple[list[Any], dict[int, ErrorDetails]]:
    """The column with None in place of each fault, and the faults by their place."""
    try:
        return validate(column), {}
    except ValidationError as error:
        details = error.errors(include_url=False, include_context=False)
    faults = {int(fault["loc"][0]): fault for fault in reversed(details)}
    return validate([None if at in faults else each for at, each in enumerate(column)]), faults


def _valid_names(columns: Columns, field: str, column: list[Any], validate: Validator) -> list[Any]:
    names, faults = _valid(column, validate)
    for row, fault in faults.items():
        columns.refusals.setdefault(row, explain_fault(field, fault))
    if names != column and float in set(map(type, column)):
        for row, value in enumerate(column):
            if type(value) is float and abs(value) >= _EXACT_BELOW:
                reason = f"{field}: the number is too long to be exact, so send it as text"
                columns.refusals.setdefault(row, Refusal(reason))
            elif type(value) is float and value.is_integer():
                names[row] = str(int(value))  # in JSON, 7.0 is 7
    return names


def _set_features(columns: Columns, features: list[Any]) -> None:
    if set(map(type, features)) != {dict} or max(map(len, features)) > columns.most_features:
        columns.rows["kind"] = _flags(map(is_, features, repeat(None)))  # READING or LABEL
        features = _usable(columns, features)
    codes, layouts = _layouts(features)
    values, faults = _valid(list(chain.from_iterable(map(dict.values, features))), _VALUES)
    columns.set_features(codes, layouts, np.fromiter(values, np.float64, len(values)))
    if faults:
        places = sorted(faults)
        for place, (row, name) in zip(places, columns.locate(places), strict=True):
            columns.refusals.setdefault(row, not_a_number(name, faults[place]["input"]))


def _usable(columns: Columns, features: list[Any]) -> list[Message]:
    usable = [_NO_FEATURES if each is None else each for each in features]
    if set(map(type, usable)) == {dict} and max(map(len, usable)) <= columns.most_features:
        return usable
    for row, each in enumerate(usable):
        if type(each) is not dict:
            refusal = Refusal(f"features: {quoted(each)} is not an object of names and numbers")
        elif len(each) > columns.most_features:
            refusal = too_many_features(len(each), columns.most_features)
        else:
            continue
        columns.refusals.setdefault(row, refusal)
        usable[row] = _NO_FEATURES
    return usable


def _layouts(features: list[Message]) -> tuple[NDArray[np.intp], list[tuple[str, ...]]]:
    first = list(features[0])
    # No dict repeats a name, so this holds only if each has the first one's names, in order.
    if list(chain.from_iterable(features)) == first * len(features):
        return np.zeros(len(features), np.intp), [tuple(first)]
    return encode(list(map(tuple, features)))


def _set_periods(columns: Columns, starts: list[Any], ends: list[Any]) -> None:
    rows = columns.rows
    start, end = columns.read_times("from", starts), columns.read_times("to", ends)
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


def _flags(truths: Iterator[bool]) -> NDArray[np.bool_]:
    return np.fromiter(truths, np.bool_)
