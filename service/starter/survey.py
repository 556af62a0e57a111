"""What a sample holds, once it can be read."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from bayestream.service.errors import UserError
from bayestream.service.files.block import Batch
from bayestream.service.journal import Kind

MOST_VALUES = 5_000_000  # a rare fault may come late, so the sample is long

_SENTINELS = (-200, -99, -999, -999.9, -999.25, -9999, -32768, 9999, 32767, 65535)


@dataclass
class Survey:
    readings: int = 0
    rejected: int = 0
    first_fault: str = ""
    classes: Counter[str] = field(default_factory=Counter)
    streams: set[str] = field(default_factory=set)
    sentinels: list[float] = field(default_factory=list)


def survey(batches: Iterable[Batch]) -> Survey:
    found, seen = Survey(), 0
    columns: dict[str, list[NDArray[np.float64]]] = {}
    for events, rejected in batches:
        rows = events.rows
        found.readings += int(np.count_nonzero(rows["kind"] == Kind.READING))
        found.rejected += len(rejected)
        found.first_fault = found.first_fault or (rejected[0].reason if rejected else "")
        found.classes.update(events.labels[code] for code in rows["label"].tolist() if code >= 0)
        found.streams.update(events.streams)
        for code, layout in enumerate(events.layouts[:100]):
            starts = rows["start"][rows["layout"] == code]
            for place, name in enumerate(layout):
                columns.setdefault(name, []).append(events.values[starts + place])
        if (seen := seen + len(events.values) + len(events) + len(rejected)) > MOST_VALUES:
            break
    if not found.readings:
        raise UserError(f"the sample has no readings. {found.first_fault}".strip())
    features = [np.concatenate(parts) for parts in columns.values()]
    found.sentinels = [
        value for value in _SENTINELS if any(_stands_apart(value, each) for each in features)
    ]
    return found


def _stands_apart(sentinel: float, values: NDArray[np.float64]) -> bool:
    """It occurs, beyond the range of the real values and far from the nearest of them."""
    real = values[np.isfinite(values) & ~np.isin(values, _SENTINELS)]
    if sentinel not in values or not len(real):
        return sentinel in values
    low, high = float(real.min()), float(real.max())
    return max(low - sentinel, sentinel - high) > abs(sentinel) / 2
