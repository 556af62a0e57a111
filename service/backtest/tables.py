"""A backtest's summary as tables of text, for the terminal and the report."""

from collections.abc import Sequence
from typing import Any, NamedTuple

Summary = dict[str, Any]

_SCORES = {
    "error": ("error", ".2%"),
    "brier": ("Brier", ".4f"),
    "log_loss": ("log loss", ".3f"),
    "calibration": ("calibration", ".3f"),
    "mean_loss": ("mean loss", "#.4g"),
}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    best: Sequence[tuple[int, int]] = ()  # the row and column of each lowest score


def headline(summary: Summary) -> str:
    delay = summary["label_delay"]
    counts = {
        "rows decided": summary["rows"],
        "scored": summary["scored"],
        "retries": summary["retries"],
        "rejected": summary["rejected"],
        "labels without a reading": summary["unmatched_labels"],
    }
    listed = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    late = f"{delay:,} row{'s' * (delay > 1)} late" if delay else "at once"
    undecided = summary["undecided"] or 0
    caveat = (
        f". {undecided:.0%} of the rows came before two classes had a model, so had no action; "
        "they are scored as if the one of least risk had been taken"
    )
    return f"{listed}; labels {late}" + caveat * (undecided >= 0.01)


def tables(summary: Summary) -> list[Table]:
    ours = [summary, *summary["others"]]
    return [_scores([*ours, *summary["baselines"]]), _alarms(ours), *map(_confusion, ours)]


def _scores(contenders: list[Summary]) -> Table:
    rows = [
        [one["name"], *(_shown(one.get(key), form) for key, (_, form) in _SCORES.items())]
        for one in contenders
    ]
    best = []
    for column, key in enumerate(_SCORES, 1):
        scores = {row: one[key] for row, one in enumerate(contenders) if one.get(key) is not None}
        if len(scores) > 1:
            best += [(row, column) for row in scores if scores[row] == min(scores.values())]
    return Table("Scores (lower is better)", ["", *(n for n, _ in _SCORES.values())], rows, best)


def _alarms(ours: list[Summary]) -> Table:
    rows = []
    for one in ours:
        alarms = one["alarms"]
        delay = _shown(alarms["delay_rows"], ",.1f", " rows")
        if alarms["delay_seconds"] is not None:
            delay += f", {alarms['delay_seconds']:,.1f} s"
        shares = (_shown(one[key], ".2%") for key in ("novel", "undecided"))
        counts = (f"{alarms[key]:,}" for key in ("raised", "false"))
        caught = f"{alarms['detected']:,} of {alarms['episodes']:,}"
        standing = _shown(alarms["standing"], ".2%")
        rows.append([one["name"], *shares, *counts, standing, caught, delay])
    header = [
        "",
        "novel",
        "no action",
        "alarms",
        "false",
        "on when normal",
        "detected",
        "mean delay",
    ]
    normal = " or ".join(ours[0]["alarms"]["normal"]) or "no class"
    return Table(f"Alarms, with {normal} as normal", header, rows)


def _confusion(one: Summary) -> Table:
    confusion = one["confusion"]
    classes = sorted({label for row in confusion.values() for label in row})
    rows = [
        [action, *(f"{row.get(label, 0):,}" for label in classes)]
        for action, row in confusion.items()
    ]
    return Table(f"Actions by true class: {one['name']}", ["action", *classes], rows)


def _shown(value: float | None, form: str, unit: str = "") -> str:
    return "–" if value is None else format(value, form) + unit
