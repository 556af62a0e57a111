"""BayesClassifier beside river's GaussianNB one at a time, and scikit-learn's in batches."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any

import pandas as pd
import typer
from river import naive_bayes
from sklearn.naive_bayes import GaussianNB

from bayestream import BayesClassifier
from benchmarks.ratios import alternate, print_ratio
from benchmarks.workloads import Row, rows

BATCH = 100


def one_at_a_time(build: Callable[[], Any], readings: Sequence[Row]) -> float:
    model, start = build(), time.process_time()
    for x, y in readings:
        model.predict_proba_one(x)
        model.learn_one(x, y)
    return len(readings) / (time.process_time() - start)


def ours_in_batches(batches: Sequence[tuple[Any, Any]]) -> float:
    model, start = BayesClassifier(), time.process_time()
    for X, y in batches:
        model.learn_many(X, y)
        model.predict_proba_many(X)
    return len(batches) * BATCH / (time.process_time() - start)


def theirs_in_batches(batches: Sequence[tuple[Any, Any]], classes: list[str]) -> float:
    model, start = GaussianNB(), time.process_time()
    for at, (X, y) in enumerate(batches):
        model.partial_fit(X, y, None if at else classes)
        model.predict_proba(X)
    return len(batches) * BATCH / (time.process_time() - start)


def main(
    shapes: Annotated[
        list[str] | None, typer.Argument(help="Features x classes, as in 5x2, or CSV files.")
    ] = None,
    count: int = 20_000,
    repeats: int = 5,
) -> None:
    """Each figure is readings predicted and learned in a second of CPU time."""
    for shape in shapes or ["5x2", "16x6"]:
        readings = list(rows(shape, count))
        one_at_a_time(BayesClassifier, readings[:BATCH])  # loads the kernels
        runs = {
            "ours": partial(one_at_a_time, BayesClassifier, readings),
            "river": partial(one_at_a_time, naive_bayes.GaussianNB, readings),
        }
        print_ratio(f"{shape}, one at a time", alternate(runs, repeats), *runs)

        table, labels = pd.DataFrame(x for x, _ in readings), pd.Series(y for _, y in readings)
        starts = range(0, count - BATCH + 1, BATCH)
        frames = [(table[at : at + BATCH], labels[at : at + BATCH]) for at in starts]
        arrays = [(X.to_numpy(), y.to_numpy(str)) for X, y in frames]
        for kind, batches in {"data frames": frames, "arrays": arrays}.items():
            runs = {
                "ours": partial(ours_in_batches, batches),
                "scikit-learn": partial(theirs_in_batches, batches, sorted(set(labels))),
            }
            print_ratio(f"{shape}, {kind} of {BATCH}", alternate(runs, repeats), *runs)


if __name__ == "__main__":
    typer.run(main)
