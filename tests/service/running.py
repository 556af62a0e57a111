"""The embedded run, in this process or in its own."""

import subprocess
import sys
from typing import NamedTuple

import numpy as np
import orjson

from bayestream.schemas.config import Config
from bayestream.service import embedded
from bayestream.service.state.folder import StateFolder

HEADER = "a,b,label\n"


class Outcome(NamedTuple):
    code: int
    decisions: list
    posteriors: list
    letters: list


def rows(count, seed=0):
    random = np.random.default_rng(seed)
    faults = random.integers(2, size=count)
    values = random.normal(size=(count, 2)) + 3 * faults[:, None]
    return [
        f"{a:.4f},{b:.4f},{'fault' if fault else 'ok'}\n"
        for (a, b), fault in zip(values, faults, strict=True)
    ]


def run(capfd, path, state=None, **config):
    code = embedded.run(Config.model_validate(config), path, state)
    out, err = capfd.readouterr()
    messages = list(map(orjson.loads, out.splitlines()))
    return Outcome(
        code,
        [message for message in messages if message["type"] == "decision"],
        [message for message in messages if message["type"] == "posterior"],
        [orjson.loads(line) for line in err.splitlines() if line.startswith("{")],
    )


def learned(state):
    """Each class's count and mean of `a`, as the folder holds them."""
    with StateFolder(state) as folder:
        models = folder.load().models
    posteriors = [models.posterior(0, label) for label in models.modelled(0)]
    return {
        each["class"]: (each["n"], round(each["parameters"]["a"]["ml"], 9)) for each in posteriors
    }


def counted(lines):
    """What `learned` must give for these rows."""
    cells = [line.strip().split(",") for line in lines]
    values = {row[2]: [float(each[0]) for each in cells if each[2] == row[2]] for row in cells[:50]}
    return {label: (len(each), round(float(np.mean(each)), 9)) for label, each in values.items()}


def start(*arguments, **streams):
    command = [sys.executable, "-m", "bayestream.service", "run", *map(str, arguments)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, **pipes | streams)
