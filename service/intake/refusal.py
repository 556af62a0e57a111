"""Why a message is set aside, in words that name the field and the cause."""

import reprlib

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from bayestream.schemas.names import MAX_NAME_LENGTH
from bayestream.schemas.rejected import Fault

_QUOTED_LENGTH = 60


class Refusal(Exception):
    """The sender's fault: it costs one message, and the work goes on."""

    def __init__(self, reason: str, kind: Fault = "invalid") -> None:
        super().__init__(reason)
        self.reason = reason
        self.kind = kind


Refusals = dict[int, Refusal]
"""By row. A row's first fault is the one that is reported."""


def quoted(value: object) -> str:
    """A sender's value, made short and safe for a terminal.

    >>> print(quoted("warm\\x1b"), quoted(None))
    'warm\\x1b' null
    """
    if isinstance(value, str):
        text = repr(value[:_QUOTED_LENGTH])
    else:
        text = "null" if value is None else reprlib.repr(value)
    return text if len(text) <= _QUOTED_LENGTH else text[:_QUOTED_LENGTH] + "…"


def too_long(field: str) -> Refusal:
    return Refusal(f"{field}: longer than the limit of {MAX_NAME_LENGTH} characters", "limit")


def not_a_number(feature: str, value: object) -> Refusal:
    return Refusal(f"feature {quoted(feature)}: {quoted(value)} is not a finite number")


def not_an_object(message: object) -> Refusal:
    return Refusal(f"the message is {quoted(message)}, not a JSON object")


def too_many_features(count: int, most: int) -> Refusal:
    return Refusal(f"features: {count} is more than [limits] features, {most}", "limit")


def explain(error: ValidationError) -> Refusal:
    fault = error.errors(include_url=False, include_context=False)[0]
    if not fault["loc"]:
        return Refusal(fault["msg"].removeprefix("Value error, "))
    return explain_fault(str(fault["loc"][0]), fault)


def explain_fault(field: str, fault: ErrorDetails) -> Refusal:
    if fault["type"] == "string_too_long":
        return too_long(field)
    seen = "" if fault["type"] == "missing" else f", not {quoted(fault['input'])}"
    return Refusal(f"{field}: {fault['msg'][0].lower()}{fault['msg'][1:]}{seen}")
