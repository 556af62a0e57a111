"""The time that the models alone take per labelled reading, and their cost in a large fleet."""

import resource
import time

import numpy as np
import typer

from bayestream.schemas.config import LearnerConfig
from bayestream.service.learner.models import Models

CHUNK = 500
FAMILIES = {
    "auto": {},
    "auto, skewed data": {},  # on Gaussian data, most of its members soon rest
    "gaussian": {"family": "gaussian"},
    "exponential": {"family": "grid", "likelihood": "exponential", "theta": [0, 100]},
    "uniform": {"family": "uniform", "theta": [0, 100]},
}
CASES = [
    *(("auto", *shape, missing) for shape in [(5, 2), (16, 6), (128, 6)] for missing in (0, 0.1)),
    *(("auto, skewed data", *shape, 0) for shape in [(5, 2), (16, 6), (128, 6)]),
    *((family, *shape, 0) for family in list(FAMILIES)[2:] for shape in [(5, 2), (16, 6)]),
]


def sample(count: int, features: int, classes: int, missing: float = 0) -> tuple[np.ndarray, ...]:
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=count)
    rows = rng.normal(rng.normal(20, 0.5, (classes, features))[labels])
    rows[rng.random(rows.shape) < missing] = np.nan
    return rows, labels


def opened(models: Models, name: str, features: int, classes: int) -> int:
    model = models.open(name, name)
    for label in range(classes):
        models.admit(model, [f"x{j}" for j in range(features)], str(label))
    return model


def per_reading(family: str, features: int, classes: int, missing: float, count: int) -> float:
    """The median over chunks, in µs."""
    models = Models(LearnerConfig(model=FAMILIES[family]))
    model, (rows, labels) = (
        opened(models, "s", features, classes),
        sample(count, features, classes, missing),
    )
    if "skewed" in family:
        rows = np.exp(rows)
    seconds = []
    for first in range(0, count - CHUNK + 1, CHUNK):
        chunk = rows[first : first + CHUNK], labels[first : first + CHUNK].tolist()
        start = time.process_time()
        models.learn(model, *chunk)
        seconds.append(time.process_time() - start)
    return float(np.median(seconds)) / CHUNK * 1e6


def fleet(size: int) -> None:
    def peak() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    def lap(step: str) -> None:
        laps.append(time.process_time())
        print(f"{size:,} models of 5 x 2, {step}: {laps[-1] - laps[-2]:.2f} s")

    config, (rows, labels) = LearnerConfig(), sample(100, 5, 2)
    models, before, laps = Models(config), peak(), [time.process_time()]
    for number in range(size):
        opened(models, str(number), 5, 2)
    lap("open")
    for model in range(size):
        models.learn(model, rows + model, labels.tolist())
    lap(f"learn 100 readings each, in {peak() - before:.0f} MiB")
    parts = models.snapshot()
    lap(f"snapshot of {sum(map(len, parts.values())) / 2**20:.0f} MiB")
    Models.restore(config, parts)
    lap("restore")
    for model in range(size):
        models.posterior(model, 0)
    lap("a posterior each")


def main(count: int = 20_000, models: int = 10_000) -> None:
    Models.warm_up()
    fleet(models)
    for family, features, classes, missing in CASES:
        micros = per_reading(family, features, classes, missing, count)
        print(f"{family}, {features} x {classes}, {missing:.0%} missing: {micros:.1f} µs a reading")


if __name__ == "__main__":
    typer.run(main)
