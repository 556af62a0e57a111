"""`bayestream state`, on a folder and on Kafka."""

import json
import subprocess
import sys

import pytest

from tests.broker.application import Application

READINGS = "stream,x,label\na,1,ok\na,3,ok\na,9,fault\nb,5,ok\n"


def bayestream(*arguments, fails=False):
    command = [sys.executable, "-m", "bayestream.service", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert bool(done.returncode) == fails, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr if fails else [json.loads(line) for line in done.stdout.splitlines()]


def learned(*where):
    return {model["stream"]: model["learned"] for model in bayestream("state", "list", *where)}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "readings.csv").write_text(READINGS)
    bayestream("run", "--input", tmp_path / "readings.csv", "--state", tmp_path / "state")
    return "--state", tmp_path / "state"


def test_show_gives_each_posterior(folder):
    posteriors = bayestream("state", "show", "--stream", "a", *folder)
    assert {p["class"]: p["parameters"]["x"]["ml"] for p in posteriors} == {"ok": 2, "fault": 9}
    assert "no model for 'c'" in bayestream("state", "show", "--stream", "c", *folder, fails=True)


def test_nothing_is_destroyed_without_confirmation(folder, tmp_path):
    export = tmp_path / "models"
    bayestream("state", "export", export, *folder)
    for command in (["export", export], ["import", export], ["reset", "--all"]):
        assert "--yes" in bayestream("state", *command, *folder, fails=True)
    assert learned(*folder) == {"a": 3, "b": 1}

    bayestream("state", "reset", "--stream", "a", "--yes", *folder)
    assert learned(*folder) == {"b": 1}
    bayestream("state", "import", export, "--stream", "a", "--as", "c", *folder)
    assert learned(*folder) == {"b": 1, "c": 3}


def test_a_file_is_read_again_only_once_every_model_has_been_reset(folder, tmp_path):
    for chosen, expected in [(["--stream", "a"], {"b": 1}), (["--all"], {"a": 3, "b": 1})]:
        bayestream("state", "reset", *chosen, "--yes", *folder)
        bayestream("run", "--input", tmp_path / "readings.csv", *folder)
        assert learned(*folder) == expected


def test_an_import_that_cannot_be_used_is_refused(folder, tmp_path):
    export, config = tmp_path / "models", tmp_path / "uniform.toml"
    bayestream("state", "export", export, *folder)
    config.write_text('[model]\nfamily = "uniform"\ntheta = [0, 10]\n')
    elsewhere = "--state", tmp_path / "other", "--config", config
    assert "family" in bayestream("state", "import", export, *elsewhere, fails=True)
    export.write_bytes(export.read_bytes()[:-1])
    assert "damaged" in bayestream("state", "import", export, *folder, fails=True)


def test_commands_reach_a_running_worker_through_the_journal(broker, folder, tmp_path):
    export, reading = tmp_path / "models", {"stream": "a", "features": {"x": 2}, "label": "ok"}
    bayestream("state", "export", export, *folder)
    with Application(broker) as app:
        kafka = "--config", app.write_config()
        assert "no state" in bayestream("state", "list", *kafka, fails=True)
        bayestream("state", "import", export, *kafka)
        with app.working():
            app.send([reading])
            app.await_decisions(1)
            assert learned(*kafka) == {"a": 4, "b": 1}
            bayestream("state", "reset", "--stream", "a", "--yes", *kafka)
            app.send([reading])
            app.await_decisions(2)
        assert [decision["learned"] for decision in app.messages("decision")] == [3, 0]

        bayestream("state", "export", export, "--yes", *kafka)
    bayestream("state", "import", export, "--state", tmp_path / "copy")
    assert learned("--state", tmp_path / "copy") == {"a": 1, "b": 1}
