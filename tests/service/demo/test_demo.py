import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from itertools import islice

import orjson
import pytest

from bayestream.service.dashboard.fleet import Fleet
from bayestream.service.demo import plant, shuttle
from bayestream.service.demo.rig import Rig
from bayestream.service.demo.scene import MOMENTS_A_SECOND
from bayestream.service.demo.story import Story
from tests.fetching import fetch

DEMO = [sys.executable, "-m", "bayestream.service", "demo", "--port", "0"]


def play(scene, seconds):
    """Without waiting: the fleet at the end, and each line of the story with its time."""
    ample = scene.config.monitor.model_copy(update={"time_share": 1})
    rig = Rig(scene.config.model_copy(update={"monitor": ample}), Fleet())
    story, told = Story(rig.fleet), []
    for tick, moment in enumerate(islice(scene.moments, seconds * MOMENTS_A_SECOND)):
        rig.take(moment.records(), tick / MOMENTS_A_SECOND)
        if tick % 5 == 0:
            told += [(tick / MOMENTS_A_SECOND, line.plain) for line in story.news()]
    return rig.fleet, told


@pytest.mark.parametrize("seed", range(3))
def test_the_plant_tells_its_story_in_a_minute(seed):
    _, told = play(plant.scene(seed), 60)

    def when(words):
        return next(second for second, line in told if words in line)

    assert all(when(f"{stream} has converged") < 32 for stream in (*plant.PUMPS, plant.TANK))
    assert 27 <= when("temperature_c") < 29
    assert 30 < when("pump-2 is in alarm") < 32
    assert 38 < when("pump-2 is out of alarm") < 50
    assert 45 < when("pump-3 is drifting") < 55
    assert {line.split()[0] for _, line in told if "alarm" in line} == {"pump-2"}
    assert {line.split()[0] for _, line in told if "drifting" in line} == {"pump-3"}


def test_the_shuttle_data_are_replayed_whole():
    fleet, _ = play(shuttle.scene(), 65)

    summary = fleet.detail("shuttle").summary
    assert summary.readings == 49_097
    assert summary.error < 0.02


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_without_a_terminal_it_prints_lines_and_serves_until_stopped(stop):
    with subprocess.Popen(DEMO, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as demo:
        try:
            url = re.search(r"http://\S+", demo.stdout.readline())[0]
            next(line for line in demo.stdout if "last decision" in line)
            overview = orjson.loads(fetch(f"{url}/api/overview")[1])
        finally:
            demo.send_signal(stop)
        printed, errors = demo.communicate()

    assert (overview["health"], overview["streams"]) == ("live", 5)
    assert demo.returncode == 0
    assert "\x1b" not in printed
    assert "Traceback" not in errors


def test_in_a_terminal_it_draws_and_gives_the_cursor_back():
    ours, its = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
    with subprocess.Popen([*DEMO, "--seconds", "3"], stdout=its, env=environment) as demo:
        os.close(its)
        drawn = b""
        with os.fdopen(ours, "rb", buffering=0) as screen, suppress(OSError):
            while chunk := screen.read(2**16):
                drawn += chunk

    assert demo.returncode == 0
    assert "━".encode() in drawn
    assert drawn.rindex(b"\x1b[?25h") > drawn.rindex(b"\x1b[?25l")
