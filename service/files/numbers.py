"""A table's cells as numbers, however a spreadsheet or a person wrote them."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, TypeAdapter, ValidationError

from bayestream.service.files.block import UnreadableFile
from bayestream.service.intake.fields import is_blank
from bayestream.service.intake.refusal import quoted

_all_floats = TypeAdapter(Annotated[list[float], Field(fail_fast=True)]).validator.validate_python

_SWITCHES = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0, "yes": 1.0, "no": 0.0}
_TYPOGRAPHY = str.maketrans("−\u00a0\u202f\u2009’", "-   '")
_ACCOUNTANTS_MINUS = re.compile(r"\((\d.*)\)|(\d.*)-")
_DECISIVE_VOTES = 20
_OTHER = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{other} ']\d{{3}})+)([{mark}]\d*)?(e[+-]?\d+)?"
        r"|[+-]?inf(inity)?",
        re.ASCII,
    )
    for mark, other in _OTHER.items()
}


def read_number(cell: str, decimal: str) -> float | None:
    """NaN if the cell is blank, and None if it is no number.

    >>> [read_number(cell, ",") for cell in ("1.234,5", "−0,5", "TRUE", "N/A", "1.5")]
    [1234.5, -0.5, 1.0, nan, None]
    """
    text = cell.translate(_TYPOGRAPHY).strip().lower()
    if negative := _ACCOUNTANTS_MINUS.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    if _NUMBER[decimal].fullmatch(text):
        return float(re.sub(f"[{_OTHER[decimal]} ']", "", text).replace(",", "."))
    return math.nan if is_blank(text) else _SWITCHES.get(text)


@lru_cache(maxsize=4096)
def is_number(cell: str) -> bool:
    return not is_blank(cell) and any(read_number(cell, mark) is not None for mark in _OTHER)


def read_numbers(cells: Sequence[str], decimal: str) -> tuple[NDArray[np.float64], list[int]]:
    """A column's values, and the rows that hold no number."""
    joined = "\0".join(cells)
    # pydantic would read 1_000, and under a decimal comma 1.000 must not pass for 1.
    if "_" not in joined and _OTHER[decimal] not in joined:
        plain = cells if decimal == "." else [cell.replace(",", ".") for cell in cells]
        with suppress(ValidationError):
            return np.fromiter(_all_floats(plain), np.float64, len(plain)), []
        with suppress(ValidationError):
            return np.array(_all_floats([cell or "nan" for cell in plain])), []
    known = {cell: read_number(cell, decimal) for cell in set(cells)}
    values = list(map(known.__getitem__, cells))
    return np.array(values, np.float64), [row for row, value in enumerate(values) if value is None]


def decimal_mark(cells: Iterable[str], usual: str | None) -> str | None:
    """The mark that cells with a point or a comma show, or None if none is a number.

    `usual` settles a doubt such as 1.234, when it is the only mark to be seen.
    """
    votes = dict.fromkeys(_OTHER, 0)
    doubts = {}
    for cell in cells:
        fitting = [mark for mark in _OTHER if read_number(cell, mark) is not None]
        if len(fitting) == 1:
            votes[fitting[0]] += 1
            if votes[fitting[0]] == _DECISIVE_VOTES:
                break
        elif fitting and not is_blank(cell):
            doubts["." if "." in cell else ","] = cell
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    if doubts.keys() - {usual}:
        raise UnreadableFile(
            f"{quoted(doubts.popitem()[1])} could have a decimal mark or a thousands separator: "
            "give the decimal mark with --decimal . or --decimal ,"
        )
    return usual if doubts else None
