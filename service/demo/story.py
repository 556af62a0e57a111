"""Putting into words what the learner has noticed, from the fleet's rows alone."""

from collections.abc import Iterator
from datetime import UTC, datetime

from rich.text import Text

from bayestream.schemas.dashboard import StreamQuery, StreamRow
from bayestream.service.dashboard.fleet import Fleet
from bayestream.service.dashboard.terminal import STYLES, plain


class Story:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._before: dict[str, StreamRow] = {}
        self._rejected_until = datetime.fromtimestamp(0, UTC)

    def news(self) -> Iterator[Text]:
        """What has changed since the last call."""
        for row in self._fleet.page(StreamQuery(sort="stream")).rows:
            if before := self._before.get(row.stream):
                yield from _changes(before, row)
            self._before[row.stream] = row
        for letter in reversed(self._fleet.overview().rejected):
            if letter.time > self._rejected_until:
                self._rejected_until = letter.time
                yield plain(f"Set aside: {letter.reason}", "dim")


def _changes(before: StreamRow, row: StreamRow) -> Iterator[Text]:
    if row.alarming and not before.alarming:
        yield plain(f"{row.stream} is in alarm: {row.sustained_action}.", STYLES["alarming"])
    if before.alarming and not row.alarming:
        yield plain(f"{row.stream} is out of alarm: {row.sustained_action}.", STYLES["converged"])
    if row.status == before.status:
        return
    if row.status == "drifting":
        why = f" ({row.reason})" if row.reason else ""
        yield plain(f"{row.stream} is drifting{why}.", STYLES["drifting"])
    elif row.status == "converged":
        yield plain(f"{row.stream} has converged, on {row.learned:,} labels.", STYLES["converged"])
