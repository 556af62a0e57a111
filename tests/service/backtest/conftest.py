import json

import numpy as np
import orjson
import pytest
from typer.testing import CliRunner

from bayestream.service.cli import app


@pytest.fixture
def backtest(tmp_path, monkeypatch):
    """Runs the command on messages, in a folder of its own, and returns what it prints."""
    monkeypatch.chdir(tmp_path)

    def run(messages, *flags, config=None):
        lines = (orjson.dumps(one, option=orjson.OPT_SERIALIZE_NUMPY) for one in messages)
        (tmp_path / "plant.jsonl").write_bytes(b"\n".join(lines))
        if config is not None:
            (tmp_path / "plant.toml").write_text(config)
            flags = "--config", "plant.toml", *flags
        arguments = ["backtest", "plant.jsonl", *map(str, flags)]
        printed = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
        if "--json" not in flags:
            return printed
        # The last digits of a sum depend on where the batches end.
        return json.loads(printed, parse_float=lambda number: round(float(number), 11))

    return run


@pytest.fixture
def plant():
    """Two streams, whose three classes overlap and first come in different orders."""
    random = np.random.default_rng(0)
    labels = ["ok", "leak", *random.choice(["ok", "fault", "leak"], 598, p=[0.6, 0.3, 0.1])]
    centres = {"ok": (0, 0), "fault": (2, 1), "leak": (0, 3)}
    return [
        {
            "stream": "ab"[at % 2],
            "features": dict(zip(("temp", "flow"), random.normal(centres[label]), strict=True)),
            "label": str(label),
        }
        for at, label in enumerate(labels)
    ]
