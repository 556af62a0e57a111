"""The commands that need no Kafka, whole processes, beside river's GaussianNB doing the same."""

import argparse
import csv
import os
import subprocess
import sys
import time
from collections import deque
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import orjson

from benchmarks import workloads
from benchmarks.ratios import alternate, print_ratio

OURS = [str(Path(sys.executable).with_name("bayestream"))]
RIVER = [sys.executable, "-m", "benchmarks.embedded", "--as-river"]
LABEL_DELAY = 50


def river_run(path: str) -> None:
    from river.naive_bayes import GaussianNB

    from benchmarks.peers import decide_and_learn

    model = GaussianNB()
    with Path(path).open(newline="") as file:
        for row in csv.DictReader(file):
            reading = {"stream": "default", "id": None, "label": row.pop("label")}
            reading["features"] = {name: float(value) for name, value in row.items()}
            sys.stdout.buffer.write(orjson.dumps(decide_and_learn(model, reading)) + b"\n")


def river_backtest(path: str) -> None:
    from river.naive_bayes import GaussianNB

    model, waiting, errors, brier = GaussianNB(), deque(), 0, 0.0
    with Path(path).open(newline="") as file:
        for row in csv.DictReader(file):
            label = row.pop("label")
            features = {name: float(value) for name, value in row.items()}
            chances = model.predict_proba_one(features)
            errors += max(chances, key=chances.get, default=None) != label
            brier += sum(p * p for p in chances.values()) - 2 * chances.get(label, 0) + 1
            waiting.append((features, label))
            if len(waiting) > LABEL_DELAY:
                model.learn_one(*waiting.popleft())
    print(errors, brier)


def measure(command: Sequence[object], **environment: str) -> tuple[float, int]:
    """Seconds, and peak bytes of memory."""
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | environment,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def write_table(path: Path, shape: str, count: int) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        for at, (features, label) in enumerate(workloads.rows(shape, count)):
            if at == 0:
                writer.writerow([*features, "label"])
            writer.writerow([*features.values(), label])
    return path


def start_up(folder: Path, repeats: int) -> None:
    first = [*OURS, "run", "--input", write_table(folder / "one.csv", "5x2", 1)]
    compiling, _ = measure(first, NUMBA_CACHE_DIR=str(folder / "empty"))
    print(f"the first decision, with compilation: {compiling:.1f} s")
    for name, command in {"the first decision": first, "--help": [*OURS, "--help"]}.items():
        print(f"{name}: {median(measure(command)[0] for _ in range(2 * repeats + 1)):.2f} s")


def against_river(folder: Path, shape: str, count: int, repeats: int) -> None:
    path = write_table(folder / "rows.csv", shape, count)
    jobs = {
        "run": ["run", "--input", path],
        "backtest": ["backtest", path, "--label-delay", LABEL_DELAY, "--json"],
    }
    for job, arguments in jobs.items():
        commands = {"bayestream": [*OURS, *arguments], "GaussianNB": [*RIVER, job, path]}
        runs = {name: partial(_rate, command, count) for name, command in commands.items()}
        print_ratio(f"{Path(shape).name}, {job}", alternate(runs, repeats), *commands)


def memory(folder: Path, count: int) -> None:
    for rows in (count, 10 * count):
        path = write_table(folder / "rows.csv", "5x2", rows)
        for job in (["run", "--input", path], ["backtest", path, "--json"]):
            print(f"{job[0]}, {rows:,} rows: {measure([*OURS, *job])[1] / 2**20:,.0f} MiB")


def _rate(command: Sequence[object], count: int) -> float:
    return count / measure(command)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="*", default=["5x2", "16x6"], help="or CSV files")
    parser.add_argument("--readings", type=int, default=500_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--as-river", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_river:
        job, path = options.as_river
        return {"run": river_run, "backtest": river_backtest}[job](path)
    with TemporaryDirectory() as name:
        start_up(Path(name), options.repeats)
        for shape in options.shapes:
            against_river(Path(name), shape, options.readings, options.repeats)
        return memory(Path(name), options.readings)


if __name__ == "__main__":
    main()
