"""Choosing the readings that stay when there is no room for all, and closing the gaps."""

import numpy as np
from numpy.typing import NDArray

from bayestream.core.compiled import compiled
from bayestream.service.learner.arrays import Table

WHOLE_SHARE = 1 / 2  # of the cap, for the newest readings, which all stay
THINNED_SHARE = 1 / 4  # for the older ones; the rest is room to grow

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # its fractional part, of 2⁶⁴
_NOVEL_FAVOUR = 2.0**-40
_LABELLED_DISFAVOUR = 4.0  # it has taught its lesson, and waits only for a correction


def survivors(
    rows: Table,
    sizes: NDArray[np.int64],
    novel: NDArray[np.bool_],
    labelled: NDArray[np.bool_],
    cap: int,
) -> NDArray[np.intp]:
    """The rows to keep, in order."""
    newer = np.cumsum(sizes[::-1])
    old = len(rows) - int(np.searchsorted(newer, cap * WHOLE_SHARE, side="right"))
    scores = _scores(rows[:old])
    scores[novel[:old]] *= _NOVEL_FAVOUR
    scores[labelled[:old]] *= _LABELLED_DISFAVOUR
    best = np.argsort(scores, kind="stable")
    kept = best[: np.searchsorted(np.cumsum(sizes[best]), cap * THINNED_SHARE, side="right")]
    return np.concatenate([np.sort(kept), np.arange(old, len(rows))])


def _scores(rows: Table) -> NDArray[np.float64]:
    """Lower stays. Any cut-off leaves each stream about as many readings, evenly spaced."""
    streams, ordinals = rows["stream"], rows["ordinal"]
    first = np.full(streams.max(initial=0) + 1, np.iinfo(np.int64).max)
    last = np.zeros_like(first)
    np.minimum.at(first, streams, ordinals)
    np.maximum.at(last, streams, ordinals)
    # Multiples of the golden ratio, mod 1, fall below any bound at nearly equal intervals.
    spread = (ordinals.astype(np.uint64) * _GOLDEN_RATIO) / 2.0**64
    scores: NDArray[np.float64] = spread * (last[streams] - first[streams] + 1)
    return scores


@compiled
def close_up(
    kept: NDArray[np.intp],
    counts: Table,
    rows: Table,
    labellings: Table,
    values: NDArray[np.float64],
    memos: NDArray[np.float32],
) -> None:
    """Moves the kept rows to the front in place, since copies would take several times the cap."""
    used, value_end, memo_end = counts[0], 0, 0
    for place, row in enumerate(kept):
        start, memo, width = rows[row]["start"], rows[row]["memo"], rows[row]["width"]
        length = (rows[row + 1]["memo"] if row + 1 < used["rows"] else used["memos"]) - memo
        for at in range(width):
            values[value_end + at] = values[start + at]
        for at in range(length):
            memos[memo_end + at] = memos[memo + at]
        rows[place], labellings[place] = rows[row], labellings[row]
        rows[place]["start"], rows[place]["memo"] = value_end, memo_end
        value_end += width
        memo_end += length
    used["rows"] = used["planned"] = len(kept)
    used["values"], used["memos"] = value_end, memo_end
