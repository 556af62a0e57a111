"""What each feature costs from bytes in to bytes out, at a usual size and at ten times that."""

import argparse
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bayestream.schemas.config import Config
from bayestream.service.intake import Intake, Records
from bayestream.service.journal import Source
from bayestream.service.learner import Learner, warm_up
from bayestream.service.publisher import Publisher
from benchmarks import workloads

BATCH = 5000
DELAY = 1000

Message = dict[str, Any]
Rewrite = Callable[[list[Message]], Iterator[object]]


def late_labels(messages: list[Message]) -> Iterator[object]:
    labels = [{key: message[key] for key in ("stream", "id", "label")} for message in messages]
    for at, message in enumerate(messages):
        yield message | {"label": None}
        if at >= DELAY:
            yield labels[at - DELAY]
    yield from labels[-DELAY:]


def corrections(messages: list[Message]) -> Iterator[object]:
    for at, message in enumerate(messages):
        yield message
        if at % 100 == 99:
            yield {"stream": message["stream"], "id": message["id"], "label": "c0"}


def missing_features(messages: list[Message]) -> Iterator[object]:
    random = np.random.default_rng(0)
    for message in messages:
        kept = {name: x for name, x in message["features"].items() if random.random() > 0.1}
        yield message | {"features": kept}


def senml(messages: list[Message]) -> Iterator[object]:
    for at, message in enumerate(messages):
        first, *rest = ({"n": name, "v": x} for name, x in message["features"].items())
        base = {"bn": f"{message['stream']}/", "bt": 1_700_000_000 + at}
        yield [base | first, *rest, {"n": "label", "vs": message["label"]}]


GRID = {"family": "grid", "likelihood": "rayleigh", "theta": [0, 100]}
CASES: dict[str, tuple[str, Rewrite, Message]] = {
    "labels inline": ("5x2", iter, {}),
    "labels late": ("5x2", late_labels, {}),
    "1% of labels sent again, half changed": ("5x2", corrections, {}),
    "10% of features missing": ("5x2", missing_features, {}),
    "SenML": ("5x2", senml, {"input": {"format": "senml", "label": "label"}}),
    "gaussian": ("5x2", iter, {"model": {"family": "gaussian"}}),
    "uniform": ("5x2", iter, {"model": {"family": "uniform", "theta": [0, 100]}}),
    "grid": ("5x2", iter, {"model": GRID}),
    "16x6": ("16x6", iter, {}),
    "16x6, 10% of features missing": ("16x6", missing_features, {}),
}


def microseconds(shape: str, rewrite: Rewrite, settings: Message, count: int) -> float:
    config = Config.model_validate(settings)
    values = list(map(workloads.as_json, rewrite([*workloads.messages(shape, count)])))
    intake, learner = Intake(config), Learner(config.learner())
    publisher, decided = Publisher(learner, config.output), 0
    start = time.process_time()
    for first in range(0, len(values), BATCH):
        own = values[first : first + BATCH]
        records = Records(own, [None] * len(own), range(first, first + len(own)), [0] * len(own))
        report = learner.apply(intake.take(Source("benchmark", 0), records, 1)[0])
        publisher.records(report)
        publisher.due(time.monotonic())
        decided += len(report.decisions)
    return (time.process_time() - start) / decided * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readings", type=int, default=30_000)
    count = parser.parse_args().readings
    warm_up()
    print(f"µs a reading, with {count:,} readings and with {10 * count:,}")
    for name, case in CASES.items():
        usual, large = (microseconds(*case, size) for size in (count, 10 * count))
        print(f"{name:40}{usual:8.1f}{large:8.1f}", flush=True)


if __name__ == "__main__":
    main()
