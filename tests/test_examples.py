import os
import re
import subprocess
import sys
from pathlib import Path

import orjson
import pytest

from tests.broker.application import Application, until
from tests.fetching import fetch

EXAMPLES = Path(__file__).parents[1] / "examples"
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def output(*command, folder=None):
    return subprocess.check_output(command, cwd=folder, env=ENVIRONMENT, text=True)


def test_the_textbooks_examples_match_their_formulas():
    printed = output("python", EXAMPLES / "textbook" / "check.py")
    assert f"{32 / 17:.7f}" in printed
    assert "8.8524590" in printed


def test_the_swap_makes_fewer_mistakes_and_adds_decisions():
    printed = output("python", EXAMPLES / "river_swap.py")
    theirs, ours = (100 - float(score) for score in re.findall(r"Accuracy: ([\d.]+)%", printed))
    assert ours < theirs / 2
    assert re.findall(r"12 A: (\w+)", printed) == ["run", "inspect", "stop"]


@pytest.fixture(scope="module")
def valve(tmp_path_factory):
    folder = tmp_path_factory.mktemp("valve")
    return folder, output(EXAMPLES / "valve" / "learn.sh", folder=folder)


def test_the_valves_backtest_costs_less_than_always_inspecting(valve):
    folder, printed = valve
    ours, constant = (
        float(re.search(rf"^{name} .* (\S+)$", printed, re.M)[1])
        for name in ("valve.toml", "always inspect")
    )
    assert ours < constant == 2
    assert "Backtest of history.csv" in (folder / "report.html").read_text("utf-8")


def test_the_valves_model_starts_warm_on_kafka_and_shows_on_the_dashboard(valve, broker):
    folder, log = valve[0], valve[0] / "serve.log"
    with Application(broker) as application, log.open("w") as errors:
        settings = {f"BAYESTREAM_KAFKA__{k.upper()}": str(v) for k, v in application.kafka.items()}
        serving = subprocess.Popen(
            [EXAMPLES / "valve" / "serve.sh", broker.address, "0"],
            cwd=folder,
            env=ENVIRONMENT | settings | {"RATE": "5000", "BAYESTREAM_MONITOR__PORT": "0"},
            stderr=errors,
        )
        try:
            url = until(lambda: re.search(r"dashboard: (\S+?)/?\n", log.read_text()))[1]

            def readings():
                page = orjson.loads(fetch(f"{url}/api/streams")[1])
                return [stream["readings"] for stream in page["rows"]]

            until(lambda: readings() == [6000], "the day's readings on the dashboard")
            application.await_decisions(6000)
        finally:
            serving.terminate()
            serving.wait(60)
            print(log.read_text(), file=sys.stderr)
        first = application.messages("decision")[0]
    assert first["reason"] == "min_risk"
    assert first["learned"] > 5900
