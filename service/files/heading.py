"""Where a delimited file's table starts, and what its columns are called."""

import csv
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from bayestream.schemas.config.input import InputConfig
from bayestream.service.files.block import UnreadableFile
from bayestream.service.files.numbers import is_number
from bayestream.service.intake.fields import MAX_FIELDS, is_blank

HEAD_ROWS = 200
"""The header is looked for among this many rows."""

_DELIMITERS = "\t;|, "  # the later, the likelier to be part of a cell
_SNIFFED_LINES, _SNIFFED_LENGTH = 15, 500
_TYPED_ROWS = 15  # show which columns hold numbers
_ROWS_OF_DATA = 3  # in a row, after which no header can come


class Heading(NamedTuple):
    names: list[str] | None  # None if there is no header
    width: int
    header: int | None  # its index
    body: int  # the index of the first row of data


def find_delimiter(texts: Sequence[str]) -> str:
    """Line by line, so that a title or a broken row is outvoted."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    votes: Counter[str] = Counter()
    filled = [text.strip(" ") for text in texts if text.strip()]
    for text in reversed(filled[-_SNIFFED_LINES:]):
        with suppress(csv.Error):
            votes[sniffer.sniff(text[:_SNIFFED_LENGTH], _DELIMITERS).delimiter] += 1
    return max(votes, key=votes.__getitem__, default=",")


def find_heading(rows: list[list[str]], lines: Sequence[int], config: InputConfig) -> Heading:
    """`rows` are the first that are not empty, and `lines` their numbers."""
    data = [row for row in rows if any(map(is_number, row))] or rows[1:]
    if not data:
        raise UnreadableFile("it has a header and no rows, or one line that is not JSON")
    widths = Counter(map(len, reversed(data)))
    width = max(widths, key=lambda width: (widths[width], width == len(rows[0])))
    if width > MAX_FIELDS:
        raise UnreadableFile(f"it has {width:,} columns, and the limit is {MAX_FIELDS:,}")
    data = [row for row in data if len(row) == width]

    if config.header is None:
        place = _find_header(rows, data, config.label or "label")
    elif config.header and config.header not in lines:
        raise UnreadableFile(f"--header is {config.header}, and that line holds no column names")
    else:
        place = lines.index(config.header) if config.header else None
    if place is None:
        return Heading(None, width, None, 0)
    names = _fit(rows[place], data)
    if names is None:
        raise UnreadableFile(
            f"line {lines[place]} names {len(rows[place])} columns, and the rows have {width} "
            "cells: see --delimiter and --header, and put quotes around cells that hold a comma"
        )
    units = len(rows) > place + 2 and _holds_units(rows[place + 1], data)
    return Heading(names, width, place, place + 1 + units)


def _find_header(rows: list[list[str]], data: list[list[str]], label: str) -> int | None:
    """The row that names the label, or else the fullest with words where others have numbers."""
    numeric = _numeric_columns(data)
    scores: dict[int, tuple[bool, int, int]] = {}
    misfit, in_a_row = None, 0
    for place, row in enumerate(rows):
        names = _fit(row, data)
        words = [at for at, cell in enumerate(names or row) if _is_word(cell)]
        over_numbers = len(numeric.intersection(words))
        has_label = label.casefold() in (cell.strip().casefold() for cell in names or ())
        if names is None:
            misfit = place if 2 * len(words) > len(row) and not in_a_row else misfit
        elif has_label or 2 * over_numbers > len(numeric) or not (numeric or scores):
            scores[place], in_a_row = (has_label, over_numbers, len(words)), 0
        elif (in_a_row := in_a_row + (not over_numbers and _is_full(row))) == _ROWS_OF_DATA:
            break
    return max(scores, key=scores.__getitem__, default=misfit)


def _numeric_columns(data: list[list[str]]) -> set[int]:
    return {
        column
        for column, cells in enumerate(zip(*data[-_TYPED_ROWS:], strict=True))
        if 2 * sum(map(is_number, cells)) > sum(not is_blank(cell) for cell in cells)
    }


def _holds_units(row: list[str], data: list[list[str]]) -> bool:
    """It has no number, and words only above the numbers, such as `°C, rpm`."""
    words = {column for column, cell in enumerate(row) if cell.strip()}
    units = {column for column in words if row[column].strip() == "-" or _is_word(row[column])}
    return len(words) > 1 and words == units and words <= _numeric_columns(data)


def _is_word(cell: str) -> bool:
    return bool(cell.strip()) and not is_blank(cell) and not is_number(cell)


def _is_full(row: list[str]) -> bool:
    """Unlike the notes above a table, which a spreadsheet pads with empty cells."""
    return len(row) < 3 or sum(bool(cell.strip()) for cell in row) > 2


def _fit(header: list[str], data: list[list[str]]) -> list[str] | None:
    """The header's names, one for each cell of a row, or None if they cannot be matched up."""
    width = len(data[0])
    names = [header[0].removeprefix("# "), *header[1:]]
    if header[0] == "#" and len(header) == width + 1:
        names = header[1:]
    if len(names) == 1 and len(names[0].split()) == width > 2:
        names = names[0].split()
    if len(names) >= width:
        return None if any(map(str.strip, names[width:])) else names[:width]
    if len(names) < 2 or len(names) + 1 < width:
        return None
    if not any(row[-1].strip() for row in data):
        return [*names, ""]
    # R writes a name before each row, and nothing above it.
    return ["", *names] if len({row[0] for row in data}) == len(data) else None
