"""Taking the labels off readings, to send them by id some rows later."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from bayestream.service.journal import EVENT, NO_LABEL, Events, Kind


class Delayed(NamedTuple):
    events: Events
    reading: NDArray[np.intp]  # for each event that is a reading, its row in the batch


class LabelDelay:
    """Row i's label comes straight after row i + `rows` has been decided."""

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._count = 0
        self._waiting = np.zeros(0, EVENT)
        self._waiting_ids = np.zeros(0, object)

    def apply(self, readings: Events) -> Delayed:
        count = len(readings)
        if not self._rows:
            return Delayed(readings, np.arange(count))
        ids = np.fromiter(self._ids(readings), object, count)
        queue = _joined(self._waiting, readings.rows)
        queue_ids = np.concatenate([self._waiting_ids, ids])
        due = max(0, len(queue) - self._rows)
        self._waiting, self._waiting_ids = queue[due:], queue_ids[due:]

        sent = np.flatnonzero(queue["label"][:due] != NO_LABEL)
        rows = _joined(readings.rows, queue.take(sent))
        rows["label"][:count] = NO_LABEL
        labels = rows[count:]
        labels["kind"], labels["layout"], labels["start"] = Kind.LABEL, len(readings.layouts), 0

        order = np.concatenate([np.arange(count), sent + count - due]).argsort(kind="stable")
        all_ids = np.concatenate([ids, queue_ids[sent]])[order].tolist()
        layouts = [*readings.layouts, ()]
        return Delayed(
            replace(readings, rows=rows.take(order), ids=all_ids, layouts=layouts), order
        )

    def _ids(self, readings: Events) -> list[str]:
        """A file's own ids may repeat. These do so only for a retry, which must stay one."""
        first, self._count = self._count, self._count + len(readings)
        ids = list(map(str, range(first, self._count)))
        if any(readings.ids):
            rows = readings.rows
            times = np.where(rows["stated"], rows["time"], 0).tolist()
            for row, (own, layout, start) in enumerate(
                zip(readings.ids, rows["layout"].tolist(), rows["start"].tolist(), strict=True)
            ):
                if own:
                    values = readings.values[start : start + len(readings.layouts[layout])]
                    ids[row] = f"{own} {times[row]} {xxh3_64_hexdigest(values.tobytes())}"
        return ids


def _joined(first: NDArray[np.void], second: NDArray[np.void]) -> NDArray[np.void]:
    # As bytes, because NumPy copies records field by field.
    return np.concatenate([first.view(np.uint8), second.view(np.uint8)]).view(EVENT)
