"""Which of a plant's fields or columns are measurements, and which of their values are none."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

MAX_FIELDS = 20_000
"""Of one message or one table, whether they are used or not."""

TIME_NAMES = ("time", "timestamp", "datetime", "ts", "date")
"""Fields that hold the time unless another is configured, best first."""

_BLANKS = frozenset(
    {"", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", r"\n"}
)
"""How people and programs write that there is no value, in lower case."""

_YEAR_2001, _YEAR_2100 = 1e9, 4.1e9
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|#")
_BOOKKEEPING = {
    "a time": re.compile(
        r"time|date|date time|(.* )?(time ?stamp|ts|epoch|uptime)( (s|ms|us|ns|utc))?|.+ at"
    ),
    "an id": re.compile(r"id .+|udi|serial|(.* )?(id|uid|uuid|guid|serial (no|nr|number))"),
    "a counter": re.compile(
        r"index|idx|row|f ?cnt|unnamed \d+|(.* )?(#|seq|sequence|counter)"
        r"|(row|line|seq|sequence|record|sample|reading|message|msg|frame) (no|nr|num|number)"
    ),
}


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _BLANKS)


@lru_cache(maxsize=4096)
def bookkeeping(name: str) -> str | None:
    """What a name says its field is, if that is no measurement.

    >>> [bookkeeping(name) for name in ("deviceId", "meta.seq", "sent_at", "cycle_time", "NO")]
    ['an id', 'a counter', 'a time', None, None]
    """
    name = name.partition(" [")[0]  # without its unit
    last = words(name.rpartition(".")[2] or name)
    return next((kind for kind, names in _BOOKKEEPING.items() if names.fullmatch(last)), None)


def words(name: str) -> str:
    """
    >>> words("deviceID"), words("Mote-ID")
    ('device id', 'mote id')
    """
    return " ".join(_WORD.findall(name)).lower()


def matches(name: str, patterns: Sequence[str]) -> bool:
    """Only `*` is special. A pattern covers what is nested under it, and any unit in brackets.

    >>> [matches("Torque [Nm]", [it]) for it in ("torque [nm]", "torque", "torque [kNm]")]
    [True, True, False]
    >>> matches("motor.rpm", ["motor"])
    True
    """
    return any(_compiled(pattern).fullmatch(name) for pattern in patterns)


@lru_cache(maxsize=2048)
def _compiled(pattern: str) -> re.Pattern[str]:
    literal = ".*".join(map(re.escape, pattern.strip().split("*")))
    return re.compile(literal + r"(\..*| \[.*\])?", re.IGNORECASE | re.DOTALL)


def running_count(values: NDArray[np.float64]) -> str | None:
    """What a field's successive values say it is, if that is no measurement.

    >>> running_count(np.arange(50.0)), running_count(1.8e12 + np.arange(50.0) ** 2)
    ('a counter', 'a time')
    """
    steps = np.diff(values)
    if (steps < 0).any() or not steps.any():
        return None
    if any(_YEAR_2001 * unit < values[0] < _YEAR_2100 * unit for unit in (1, 1e3, 1e6, 1e9)):
        return "a time"
    even = np.mean(steps == np.median(steps)) >= 0.9
    return "a counter" if even and steps.all() and not (values % 1).any() else None
