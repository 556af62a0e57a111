"""How well the default model decides, beside river's GaussianNB and the textbook's Gaussian."""

import csv
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import typer
from rich.console import Console
from rich.table import Table
from river import datasets

from bayestream.schemas.config import Config
from bayestream.service.backtest import Backtest
from bayestream.service.files import read_events

COSTS = (20, 1000)
HEADINGS = ("error", "Brier", "error: last label", *(f"loss at {cost}" for cost in COSTS))
BUNDLED = (datasets.Shuttle, datasets.ImageSegments, datasets.Phishing, datasets.Bananas)


def bundled(folder: Path) -> Iterator[Path]:
    for source in BUNDLED:
        rows = [x | {"label": y} for x, y in source()]
        path = folder / f"{source.__name__}.csv"
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        yield path


def backtest(path: Path, delay: int, baselines: bool = False, **settings: Any) -> dict[str, Any]:
    config = Config(**settings)
    test = Backtest({"ours": config.learner()}, delay, baselines)
    for _ in test.run(read_events(path, config)):
        pass
    return test.summary()


def costly_misses(summary: dict[str, Any], cost: float) -> dict[str, dict[str, float]]:
    """Zero-one loss, except that missing the rarest class costs this much."""
    counts: dict[str, int] = {}
    for row in summary["confusion"].values():
        counts |= {label: counts.get(label, 0) + count for label, count in row.items()}
    rarest = min(counts, key=counts.__getitem__)
    return {
        action: {label: (cost if label == rarest else 1) * (action != label) for label in counts}
        for action in counts
    }


def measure(path: Path, delay: int) -> tuple[list[float], float]:
    """The ratios under `HEADINGS`, and the share of readings called novel."""
    ours = backtest(path, delay, baselines=True)
    theirs = {one["name"]: one for one in ours["baselines"]}
    naive, last = theirs["river GaussianNB"], theirs["last label"]
    ratios = [ours[key] / naive[key] for key in ("error", "brier")]
    ratios.append(last["error"] / naive["error"])
    for cost in COSTS:
        loss = costly_misses(ours, cost)
        auto, textbook = (
            backtest(path, delay, loss=loss, model={"family": family})["mean_loss"]
            for family in ("auto", "gaussian")
        )
        ratios.append(auto / textbook)
    return ratios, ours["novel"]


def report(title: str, paths: list[Path], delay: int) -> None:
    results = [measure(path, delay) for path in paths]
    table = Table("file", *HEADINGS, "novel", title=title)
    for path, (ratios, novel) in zip(paths, results, strict=True):
        table.add_row(path.stem, *(f"{ratio:.2f}" for ratio in ratios), f"{novel:.2%}")
    columns = np.transpose([ratios for ratios, _ in results])
    table.add_row("geometric mean", *(f"{geometric_mean(column):.3f}" for column in columns))
    Console(width=120).print(table)


def main(folder: Path, delay: int = 50) -> None:
    """Scores each CSV file in FOLDER, and the data sets that come with river.

    Error and Brier score are ratios to GaussianNB's. Loss is a ratio to that of
    family = "gaussian", when missing the rarest class costs 20 or 1,000 other mistakes.
    """
    if not (paths := sorted(folder.glob("*.csv"))):
        raise typer.BadParameter(f"{folder} holds no CSV file")
    report(str(folder), paths, delay)
    with TemporaryDirectory() as scratch:
        report("bundled with river", list(bundled(Path(scratch))), delay)


if __name__ == "__main__":
    typer.run(main)
