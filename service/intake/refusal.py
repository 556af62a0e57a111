"""Why a message is set aside, in words that name the field and the cause."""

from pydantic import ValidationError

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
    text = "null" if value is None else repr(value)
    return text if len(text) <= _QUOTED_LENGTH else text[:_QUOTED_LENGTH] + "…"


def too_long(field: str) -> Refusal:
    return Refusal(f"{field}: longer than the limit of {MAX_NAME_LENGTH} characters", "limit")


def not_a_number(feature: str, value: object) -> Refusal:
    return Refusal(f"feature {quoted(feature)}: {quoted(value)} is not a finite number")


def explain(error: ValidationError) -> Refusal:
    fault = error.errors(include_url=False, include_context=False)[0]
    place, cause = fault["loc"], fault["msg"].removeprefix("Value error, ")
    if not place:
        return Refusal(cause)
    if fault["type"] == "string_too_long":
        return too_long(str(place[0]))
    if place[0] == "features" and len(place) > 1:
        return not_a_number(str(place[1]), fault["input"])
    seen = "" if fault["type"] == "missing" else f", not {quoted(fault['input'])}"
    return Refusal(f"{place[0]}: {cause[0].lower()}{cause[1:]}{seen}")
