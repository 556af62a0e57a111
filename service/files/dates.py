"""Dates that are not ISO 8601, as spreadsheets write them."""

from collections.abc import Sequence
from datetime import datetime

from bayestream.service.files.block import UnreadableFile
from bayestream.service.intake.refusal import quoted

_DATES = (
    *("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%y", "%d/%m/%y"),
    *("%m/%d/%y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)
_CLOCKS = (" %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %H.%M.%S", " %I:%M:%S %p", " %I:%M %p", "")


def date_pattern(cells: Sequence[str]) -> str | None:
    """The `strptime` pattern that reads the most cells, if it reads most of them.

    >>> date_pattern(["1/2/2027 9:30", "1/13/2027 9:30"])
    '%m/%d/%Y %H:%M'
    """
    cells = [cell for cell in dict.fromkeys(cells) if cell]
    if not cells:
        return None
    tried = (cells[0], cells[len(cells) // 2], cells[-1])
    patterns = (date + clock for date in _DATES for clock in _CLOCKS)
    counts = {
        pattern: sum(_fits(cell, pattern) for cell in cells)
        for pattern in patterns
        if any(_fits(cell, pattern) for cell in tried)
    }
    most = max(counts.values(), default=0)
    best = [pattern for pattern, count in counts.items() if count == most > len(cells) / 2]
    # "May" is a month's name both in full and for short.
    if len({pattern.replace("%B", "%b") for pattern in best}) > 1:
        raise UnreadableFile(
            f"{quoted(cells[0])} could have the day or the month first: say which, with "
            f'--time-format "{best[0]}" or "{best[1]}"'
        )
    return best[0] if best else None


def _fits(cell: str, pattern: str) -> bool:
    try:
        datetime.strptime(cell, pattern)
    except ValueError:
        return False
    return True
