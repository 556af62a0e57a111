"""How the sustained action met each episode: a stream's unbroken run of one class."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayestream.core.compiled import compiled
from bayestream.service.backtest.scorecard import NONE, Ints
from bayestream.service.learner.arrays import Table, with_room

_STREAM = np.dtype(
    [
        ("truth", "i8"),
        ("since", "i8"),  # the time of the episode's first reading
        ("length", "i8"),  # its readings so far
        ("caught", "?"),
        ("alarming", "?"),
    ]
)
_COUNTS = ("readings", "alarmed", "raised", "episodes", "caught")
_DELAYS = ("rows", "seconds")  # summed over the episodes that were caught
_CLASS = np.dtype([(name, "f8") for name in (*_COUNTS, *_DELAYS)])


class Alarms:
    def __init__(self) -> None:
        self._streams = np.zeros(0, _STREAM)
        self._classes = np.zeros(0, _CLASS)  # NONE counts in the first
        self._timed = True

    def add(self, readings: Table, truth: Ints, alarming: NDArray[np.bool_]) -> None:
        self._streams = with_room(self._streams, int(readings["stream"].max()) + 1)
        self._classes = with_room(self._classes, int(truth.max()) - NONE + 1)
        self._timed &= bool(readings["stated"].all())
        _follow(readings, truth, alarming, self._streams, self._classes)

    def summary(self, normal: list[int]) -> dict[str, Any]:
        labelled = self._classes[1:]
        calm, faults = labelled[normal], np.delete(labelled, normal)
        caught = int(faults["caught"].sum())
        delay = {unit: float(faults[unit].sum()) / caught if caught else None for unit in _DELAYS}
        return {
            "raised": int(self._classes["raised"].sum()),
            "false": int(calm["raised"].sum()),
            "standing": float(calm["alarmed"].sum() / max(calm["readings"].sum(), 1)),
            "episodes": int(faults["episodes"].sum()),
            "detected": caught,
            "delay_rows": delay["rows"],
            "delay_seconds": delay["seconds"] if self._timed else None,
        }


@compiled
def _follow(
    readings: Table, truth: Ints, alarming: NDArray[np.bool_], streams: Table, classes: Table
) -> None:
    for at, reading in enumerate(readings):
        stream, counts = streams[reading["stream"]], classes[truth[at] - NONE]
        if stream["length"] == 0 or stream["truth"] != truth[at]:
            stream["truth"], stream["since"] = truth[at], reading["time"]
            stream["length"], stream["caught"] = 0, False
            counts["episodes"] += 1
        if alarming[at] and not stream["caught"]:
            stream["caught"] = True
            counts["caught"] += 1
            counts["rows"] += stream["length"]
            counts["seconds"] += (reading["time"] - stream["since"]) / 1e6
        counts["readings"] += 1
        counts["alarmed"] += alarming[at]
        counts["raised"] += alarming[at] and not stream["alarming"]
        stream["alarming"] = alarming[at]
        stream["length"] += 1
