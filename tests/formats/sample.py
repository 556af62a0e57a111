"""Writes a sample of the present format. Run it once for each new version."""

import json
import subprocess
import sys
from pathlib import Path
from shutil import make_archive
from tempfile import TemporaryDirectory

import numpy as np

from bayestream.schemas.shard import Checkpoint, Cursor
from bayestream.schemas.state import FORMAT_VERSION, Manifest
from bayestream.service import journal
from bayestream.service.kafka import archive
from tests.support import START, events

CONFIG = """
[loss]
run = {ok = 0, fault = 100}
stop = {ok = 20, fault = 0}
inspect = 2

[streams."pump-*"]
group = "pumps"

[streams.full.model]
family = "gaussian"
half_life = 50

[streams.known.model]
family = "gaussian"
covariance = "known"
features = ["x", "y"]
noise_covariance = [[1, 0], [0, 1]]

[streams.uniform.model]
family = "uniform"
theta = [0, 20]

[streams.grid.model]
family = "grid"
likelihood = "rayleigh"
theta = [0, 20]
"""
STREAMS = ("pump-1", "pump-2", "full", "known", "uniform", "grid")


def messages():
    """On each stream, 60 readings of which the last has no label, and two labels that wait."""
    random = np.random.default_rng(0)
    for stream in STREAMS:
        for at in range(60):
            x, y = random.normal(6 + 3 * (at % 3 == 0), 1, 2).round(3).tolist()
            label = None if at == 59 else "ok" if at % 3 else "fault"
            reading = {"id": str(at), "time": START + at, "features": {"x": x, "y": y}}
            yield {"stream": stream, **reading, "label": label}
        yield {"stream": stream, "id": "early", "label": "fault"}
        yield {"stream": stream, "from": START + 100, "to": START + 200, "label": "ok"}


def bayestream(folder, *arguments):
    command = [sys.executable, "-m", "bayestream.service", *arguments]
    return subprocess.check_output(command, cwd=folder, text=True)


def write(folder):
    (folder / "config.toml").write_text(CONFIG)
    (folder / "input.jsonl").write_text("".join(f"{json.dumps(m)}\n" for m in messages()))
    bayestream(folder, "run", "config.toml", "--input", "input.jsonl", "--state", "state")
    bayestream(folder, "state", "export", "export", "--state", "state")
    (folder / "posteriors.jsonl").write_text(
        bayestream(folder, "state", "show", "--state", "state")
    )

    entries = [events(*messages()), journal.Tick(1), journal.Command("reset", "gone")]
    for at, entry in enumerate(entries):
        (folder / f"journal-{at}").write_bytes(*journal.encode(entry))
    manifest = Manifest.model_validate_json((folder / "state/manifest.json").read_text())
    cursor = Cursor(offset=3, shards=1, topic_ids={"journal": "id"}, routing="0")
    (folder / "checkpoint").write_bytes(
        archive.encode(Checkpoint(cursor=cursor, manifest=manifest))
    )


if __name__ == "__main__":
    target = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
    if target.with_suffix(".zip").exists():
        sys.exit(f"{target}.zip exists. A changed format needs a new version, and a migration.")
    with TemporaryDirectory() as scratch:
        write(Path(scratch))
        make_archive(target, "zip", scratch)
