"""The fleet in a terminal. Rich reads markup in strings, so every cell is a `Text`."""

from datetime import datetime

from rich.box import SIMPLE_HEAD
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from bayestream.schemas.dashboard import Condition, Overview, StreamPage, StreamRow

STYLES: dict[Condition, str] = {
    "alarming": "bold red",
    "drifting": "bold yellow",
    "silent": "dim",
    "warming_up": "magenta",
    "learning": "blue",
    "converged": "green",
}
_NAME_WIDTH = 32


def plain(text: str, style: str = "") -> Text:
    r"""Text from outside, with nothing left in it that a terminal would obey.

    >>> print(plain("[red]pump\x1b[2J\n").plain)
    [red]pump\x1b[2J\n
    """
    return Text("".join(each if each.isprintable() else ascii(each)[1:-1] for each in text), style)


def name(text: str, style: str = "") -> Text:
    cut = plain(text, style)
    cut.truncate(_NAME_WIDTH, overflow="ellipsis")
    return cut


def table(left: list[str], right: list[str]) -> Table:
    columns = [Column(label, no_wrap=True) for label in left]
    columns += [Column(label, no_wrap=True, justify="right") for label in right]
    return Table(*columns, box=SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def fleet_view(overview: Overview, page: StreamPage) -> Group:
    workers = sum(not worker.lost for worker in overview.workers)
    totals = Text(
        f"streams {overview.streams:,} · workers {workers} · "
        f"{overview.rate:,.0f} readings/s · lag {overview.lag:,}"
    )
    if overview.delay >= 3:
        totals.append(f" · rows up to {overview.delay:.0f} s behind")
    counts = Text(" · ").join(
        Text(f"{overview.counts[key]:,} {key.replace('_', ' ')}", style)
        for key, style in STYLES.items()
        if overview.counts[key]
    )
    notice = [plain(overview.notice, "bold white on red")] if overview.notice else []
    hidden = page.matching - len(page.rows)
    more = [Text(f"and {hidden:,} more", "dim")] if hidden else []
    return Group(*notice, totals, counts, Text(), stream_table(page, overview.time), *more)


def stream_table(page: StreamPage, now: datetime) -> Table:
    streams = table(["stream", "status", "action"], ["learned", "rate/s", "novel", "loss", "seen"])
    for row in page.rows:
        streams.add_row(
            name(row.stream),
            _status(row),
            name(row.sustained_action or "–", STYLES["alarming"] if row.alarming else ""),
            f"{row.learned:,}",
            "–" if row.rate is None else f"{row.rate:,.{0 if row.rate >= 10 else 2}f}",
            f"{row.novel / (row.readings or 1):.1%}",
            "–" if row.recent_loss is None else f"{row.recent_loss:,.2f}",
            _ago((now - row.last_seen).total_seconds()) if row.last_seen else "–",
            style="dim" if row.stale else None,
        )
    return streams


def _status(row: StreamRow) -> Text:
    status = Text(row.status.replace("_", " "), STYLES[row.status])
    return status.append(" silent" * row.silent + " stale" * row.stale, "dim")


def _ago(seconds: float) -> str:
    for length, unit in ((86400, "d"), (3600, "h"), (60, "min"), (1, "s")):
        if seconds >= 3 * length:
            return f"{seconds // length:.0f} {unit}"
    return "now"
