"""Steady alarms: an action is sustained only once it has been called for in a row."""

import numpy as np
from numpy.typing import NDArray

from bayestream.core.compiled import inner

NO_ACTION = -1


@inner
def sustain(
    tally: np.void, action: int, severities: NDArray[np.float64], rise: int, clear: int
) -> bool:
    """Takes a stream's next action, and says whether its sustained action has changed.

    `severities` is 0 for an action that raises no alarm. Where there are none, as under
    zero-one loss, every action but the stream's usual one is an alarm.
    """
    held, asked = tally["sustained"], _severity(tally, action, severities)
    level = 0.0 if held == NO_ACTION else _severity(tally, held, severities)
    if action == held:
        tally["run"], tally["alarming"] = 0, level > 0
        return False

    # Readings that flap between two actions, both above or both below it, still make one run.
    # A rise is to the least that all of them asked for, and a fall to what most of them did.
    candidate = tally["candidate"]
    pending = _severity(tally, candidate, severities)
    agrees = (asked - level) * (pending - level) > 0 and asked != pending
    if tally["run"] == 0 or not (agrees or action == candidate):
        tally["run"], tally["candidate"], tally["lead"] = 0, action, 1
    elif asked < level:
        _vote(tally, action)
    elif asked < pending:
        tally["candidate"] = action
    tally["run"] += 1

    first_and_calm = held == NO_ACTION and asked == 0
    if tally["run"] < (clear if asked < level else rise) and not first_and_calm:
        return False
    tally["sustained"], tally["run"] = tally["candidate"], 0
    tally["alarms"] += asked > level
    tally["alarming"] = _severity(tally, tally["sustained"], severities) > 0
    return True


@inner
def _vote(tally: np.void, action: int) -> None:
    """Boyer and Moore's vote: an action that has a majority ends as the candidate."""
    if tally["lead"] == 0:
        tally["candidate"] = action
    tally["lead"] += 1 if action == tally["candidate"] else -1


@inner
def _severity(tally: np.void, action: int, severities: NDArray[np.float64]) -> float:
    if len(severities):
        return float(severities[action])
    return 0.0 if action == tally["usual"] else 1.0
