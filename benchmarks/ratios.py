"""Measuring side by side."""

from collections.abc import Callable, Mapping
from statistics import median

Figures = dict[str, list[float]]


def alternate(runs: Mapping[str, Callable[[], float]], repeats: int) -> Figures:
    """Takes turns, so that a change in the machine's load falls on all alike."""
    figures: Figures = {name: [] for name in runs}
    for _ in range(repeats):
        for name, run in runs.items():
            figures[name].append(run())
    return figures


def print_ratio(title: str, figures: Figures, ours: str, theirs: str) -> None:
    """The medians, and the median ratio with its least and greatest."""
    ratios = [one / other for one, other in zip(figures[ours], figures[theirs], strict=True)]
    print(
        f"{title}: {ours} {median(figures[ours]):,.1f}, {theirs} {median(figures[theirs]):,.1f}: "
        f"{median(ratios):.2f}× ({min(ratios):.2f}–{max(ratios):.2f})",
        flush=True,
    )
