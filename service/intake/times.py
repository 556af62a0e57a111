"""Times as senders write them, to microseconds since 1970."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayestream.schemas.config.input import InputConfig
from bayestream.service.intake.fields import is_blank
from bayestream.service.intake.refusal import Refusal, Refusals, quoted

UNSTATED = -(2**63)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EARLIEST = (datetime(1, 1, 2, tzinfo=UTC) - _EPOCH) // _MICROSECOND
LATEST = (datetime(9999, 12, 31, 23, 59, 59, 999_999, tzinfo=UTC) - _EPOCH) // _MICROSECOND
_EXACT_SECONDS = 2**32  # below this, a float holds every microsecond
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MOST_SECONDS = 10**11  # the year 5138; as milliseconds, 1973
_NUMBER = re.compile(r"[+-]?\d{1,30}(\.\d{0,30})?([eE][+-]?\d{1,2})?", re.ASCII)
_YEAR_FIRST = re.compile(r"^(\d{4})[/.-](\d\d?)[/.-](\d\d?)(?:([ T])(\d\d?)(?=:))?", re.ASCII)


def read_times(
    field: str, column: Sequence[Any], config: InputConfig, refusals: Refusals
) -> NDArray[np.int64]:
    """A column of times. Those that are absent or refused are UNSTATED."""
    for read_all in (_all_numbers, _all_iso):
        with suppress(TypeError, ValueError, OverflowError):
            return read_all(column, config)
    times = np.full(len(column), UNSTATED)
    for row, value in enumerate(column):
        try:
            if not is_blank(value):
                times[row] = read_time(value, config)
        except ValueError as error:
            refusals.setdefault(row, Refusal(f"{field}: {quoted(value)} {error}"))
    return times


def read_time(value: object, config: InputConfig) -> int:
    """
    >>> {read_time(value, InputConfig()) for value in ("2001-09-09T03:46:40+02:00", 1e9, 10**18)}
    {1000000000000000}
    """
    try:
        time = _read_text(value.strip(), config) if isinstance(value, str) else None
        if time is None:
            time = _read_number(value, config)
    except (ValueError, ArithmeticError):
        wanted = f"as {config.time_format!r}, " if config.time_format else ""
        raise ValueError(
            f"is not a time {wanted}in ISO 8601 or since 1970 (see [input] time_format)"
        ) from None
    if not _EARLIEST <= time <= LATEST:
        raise ValueError("is not between the years 1 and 9999 (see [input] time_unit)")
    return time


def write_times(times: NDArray[np.int64]) -> list[str]:
    texts: list[str] = np.datetime_as_string(times.astype("M8[us]"), timezone="UTC").tolist()
    return texts


def _read_text(text: str, config: InputConfig) -> int | None:
    """None if the text is a number."""
    if config.time_format:
        with suppress(ValueError, re.error):
            return _since_epoch(datetime.strptime(text, config.time_format), config)
    if _NUMBER.fullmatch(text):
        return None
    text = _YEAR_FIRST.sub(_padded, text.upper()).replace(" UTC", "Z")
    return _since_epoch(datetime.fromisoformat(text), config)


def _padded(date: re.Match[str]) -> str:
    hour = f"{date[4]}{date[5]:0>2}" if date[5] else ""
    return f"{date[1]}-{date[2]:0>2}-{date[3]:0>2}{hour}"


def _since_epoch(moment: datetime, config: InputConfig) -> int:
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=config.timezone or UTC)
    return (moment - _EPOCH) // _MICROSECOND


def _read_number(value: object, config: InputConfig) -> int:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError
    number = Decimal(str(value))
    return int(number * 10**6 // _per_second(abs(number), config))


def _per_second(size: Decimal | int, config: InputConfig) -> int:
    if config.time_unit:
        return _PER_SECOND[config.time_unit]
    return next((unit for unit in _PER_SECOND.values() if size < _MOST_SECONDS * unit), 10**9)


def _all_numbers(column: Sequence[Any], config: InputConfig) -> NDArray[np.int64]:
    """The common case of whole numbers in one unit, without Python for each."""
    if isinstance(column[0], str) and not config.time_format:
        column = list(map(int, map(str.strip, column)))
    if type(column[0]) is not int or set(map(type, column)) != {int}:
        raise TypeError
    least, most = min(column), max(column)
    unit = _per_second(most, config)
    if least < 0 or unit != _per_second(least, config) or most * 10**6 // unit > LATEST:
        raise ValueError
    numbers = np.array(column, np.int64)
    return numbers * (10**6 // unit) if unit <= 10**6 else numbers // (unit // 10**6)


def _all_iso(column: Sequence[Any], config: InputConfig) -> NDArray[np.int64]:
    """The common case of ISO 8601 throughout, without Python for each."""
    if config.time_format:
        raise ValueError
    moments = list(map(datetime.fromisoformat, column))
    if not all(map(attrgetter("tzinfo"), moments)):
        # Digits alone can pass for a date, and are a number.
        if config.timezone or "".join(column).count("-") != 2 * len(column):
            raise ValueError
        moments = list(map(datetime.fromisoformat, ("Z\n".join(column) + "Z").split("\n")))
    seconds = np.fromiter(map(datetime.timestamp, moments), np.float64, len(column))
    if np.abs(seconds).max() >= _EXACT_SECONDS or len(moments) != len(column):
        raise ValueError
    return np.rint(seconds * 1e6).astype(np.int64)
