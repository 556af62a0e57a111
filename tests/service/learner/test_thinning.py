"""Past the memory cap, recent readings are thinned and not dropped."""

import numpy as np
import pytest

from bayestream.service.state import checkpoint
from tests.support import START, Driver

CAP = 2**20
WEEK = 7 * 86_400


def stored_bytes(driver):
    parts = driver.learner.snapshot()
    return sum(len(part) for name, part in parts.items() if name.startswith("recent/"))


def test_a_period_label_a_week_late_still_teaches_every_stream():
    driver = Driver(model={"family": "gaussian"}, labels={"memory": CAP})
    streams, seconds = [f"s{number}" for number in range(200)], 400
    for second in range(seconds):
        message = {"time": START + second, "features": {"x": second}}
        driver.send([message | {"stream": stream} for stream in streams])
        driver.output.clear()
    assert stored_bytes(driver) <= CAP
    driver.restart()

    driver.now += WEEK
    driver.send(*({"stream": s, "from": START, "to": START + 199, "label": "ok"} for s in streams))
    for stream in streams:
        posterior = driver.posterior("ok", stream)
        assert posterior["n"] >= 4
        assert posterior["parameters"]["x"]["ml"] == pytest.approx(100, abs=25)
        assert driver.learner.tally(stream).coverage == pytest.approx(posterior["n"] / 200, rel=0.3)
    assert sum("a period label reached" in note for note in driver.notes) == len(streams)


def test_novel_readings_and_slow_streams_outlast_a_flood():
    driver = Driver(model={"family": "gaussian"}, labels={"memory": CAP // 8})
    noise = np.random.default_rng(0).normal(size=20_000)
    driver.send([{"features": {"x": x}, "label": "ok"} for x in noise[:100]])
    driver.send({"id": "odd", "features": {"x": 1e3}})
    driver.send([{"stream": "slow", "id": str(at), "features": {"x": at}} for at in range(20)])
    driver.send([{"features": {"x": x}} for x in noise])

    driver.send({"id": "odd", "label": "fault"})
    driver.send([{"stream": "slow", "id": str(at), "label": "ok"} for at in range(20)])
    assert (driver.posterior("fault")["n"], driver.posterior("ok", "slow")["n"]) == (1, 20)


def test_a_label_does_not_fall_to_an_older_reading_with_its_id():
    driver = Driver(model={"family": "gaussian"}, labels={"memory": CAP // 64})
    noise = np.random.default_rng(1).normal(size=5000)
    driver.send([{"features": {"x": x}, "label": "ok"} for x in noise[:50]])
    driver.send({"id": "reused", "features": {"x": 1e3}}, {"id": "reused", "features": {"x": 0}})
    driver.send([{"features": {"x": x}} for x in noise])
    driver.send({"id": "reused", "label": "fault"})
    assert len(driver.learner.close().rejected) == 1


def test_a_checkpoint_does_not_write_waiting_readings_again():
    driver = Driver()
    pack = [{"id": str(at), "features": dict.fromkeys("abcde", at)} for at in range(40_000)]
    driver.send(pack)
    _, before = checkpoint.split(driver.learner.snapshot())
    driver.send({"id": "7", "label": "ok"}, {"features": {"a": 1}})
    _, after = checkpoint.split(driver.learner.snapshot())
    fresh = sum(len(chunk) for key, chunk in after.items() if key not in before)
    assert fresh < 4 * checkpoint.CHUNK_BYTES < sum(map(len, after.values())) / 2
