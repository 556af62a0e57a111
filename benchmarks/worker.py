"""Our worker beside its peers, on one real broker."""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bayestream.service.learner import warm_up
from benchmarks import workloads
from benchmarks.embedded import OURS, measure, write_table
from benchmarks.ratios import Figures, alternate, print_ratio
from benchmarks.track import Track
from tests.broker import Broker

CLIENTS = ("kafka-python", "confluent-kafka")


def throughput(address: str, shape: str, count: int, repeats: int) -> None:
    records = workloads.records(shape, count)
    pairs = [
        ("kafka-python", "quix-tree-stored"),
        ("kafka-python", "quix-gaussian-nb"),
        ("confluent-kafka", "quix-tree"),
    ]
    # The two slow peers get fewer readings. That suits a tree, which slows as it grows.
    own = dict.fromkeys(("quix-tree-stored", "quix-gaussian-nb"), records[: count // 8])
    names = dict.fromkeys(name for pair in pairs for name in pair)
    runs = {name: partial(_rate, address, name, own.get(name, records)) for name in names}
    _print(f"{Path(shape).name}, one reading a record", alternate(runs, repeats), pairs)


def packs(address: str, shape: str, count: int, repeats: int) -> None:
    records = workloads.records(shape, 2 * count, pack=100)
    runs = {name: partial(_rate, address, name, records, 100) for name in (*CLIENTS, "bare-tree")}
    pairs = [(client, "bare-tree") for client in CLIENTS]
    _print(f"{Path(shape).name}, packs of 100", alternate(runs, repeats), pairs)


def streams(address: str, shape: str, count: int, repeats: int) -> None:
    records = {f"{n:,} streams": workloads.records(shape, 1_000_000, n) for n in (10_000, 8)}
    for client in CLIENTS:
        runs = {
            name: partial(_rate, address, client, own, 1, name) for name, own in records.items()
        }
        pairs = [("10,000 streams", "8 streams")]
        _print(f"{Path(shape).name}, {client}", alternate(runs, repeats), pairs)


def latency(address: str, shape: str, count: int, repeats: int) -> None:
    records = workloads.records(shape, 1600)

    def milliseconds(contender: str) -> float:
        with Track(address, contender) as track:
            return 1000 * track.latency(records, per_second=200)

    pairs = [(client, f"copy-{client}") for client in CLIENTS]
    runs = {name: partial(milliseconds, name) for pair in pairs for name in pair}
    _print(f"{Path(shape).name}, median ms at 200 a second", alternate(runs, repeats), pairs)


def idle(address: str, shape: str, count: int, repeats: int) -> None:
    for client in CLIENTS:
        with Track(address, client) as track:
            print(f"idle, {client}: {track.idle_share():.1%} of a core", flush=True)


def feed(address: str, shape: str, count: int, repeats: int) -> None:
    """The whole process, on a CSV file of the usual size and of ten times that."""
    with TemporaryDirectory() as folder:
        for rows in (count, 10 * count):
            path = write_table(Path(folder, "rows.csv"), shape, rows)
            for client in CLIENTS:
                command = [*OURS, "feed", path, "--bootstrap-server", address]
                seconds, _ = measure(command, BAYESTREAM_KAFKA__CLIENT=client)
                print(f"feed, {client}, {rows:,} rows: {rows / seconds:,.0f} a second", flush=True)


def _rate(
    address: str, contender: str, records: list[workloads.Record], pack: int = 1, memory: str = ""
) -> float:
    with Track(address, contender, pack) as track:
        rate = track.rate(records)
        if memory:
            print(f"{contender} holds {track.memory() / 2**20:,.0f} MiB with {memory}", flush=True)
        return rate


def _print(title: str, figures: Figures, pairs: list[tuple[str, str]]) -> None:
    for ours, theirs in pairs:
        print_ratio(title, figures, ours, theirs)


MEASURES = {each.__name__: each for each in (throughput, packs, streams, latency, idle, feed)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measures", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--shapes", nargs="+", default=["5x2", "16x6"], help="or CSV files")
    parser.add_argument("--readings", type=int, default=240_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    warm_up()
    with Broker() as broker:
        for name in options.measures:
            for shape in options.shapes if name in ("throughput", "packs") else options.shapes[:1]:
                MEASURES[name](broker.address, shape, options.readings, options.repeats)


if __name__ == "__main__":
    main()
