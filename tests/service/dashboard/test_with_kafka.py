"""The commands themselves, with a real broker between them."""

import re
import subprocess
from contextlib import ExitStack

import orjson
import pytest
from playwright.sync_api import expect

from bayestream.service.demo import plant
from bayestream.service.journal import shard_of
from tests.broker import Broker
from tests.broker.application import PATIENCE, PROGRAM, Application, until
from tests.fetching import fetch
from tests.service.monitor.support import readings

PATIENT = {"timeout": 1000 * PATIENCE}


@pytest.fixture
def start():
    """Starts a command on an application. It ends with the test."""
    with ExitStack() as stack:

        def start(application, command, *flags):
            arguments = [*PROGRAM, command, application.write_config(), *flags]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            process = stack.enter_context(subprocess.Popen(arguments, text=True, **pipes))
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def application(broker):
    with Application(broker, plant.CONFIG.read_text()) as application:
        yield application


def url_of(dashboard):
    return re.search(r"http://\S+", dashboard.stderr.readline())[0]


@pytest.mark.browser
def test_a_stream_warms_up_converges_and_drifts_under_two_workers(application, start, page):
    def send(*messages):
        application.send(messages, partition=0)

    workers = [application.start(), application.start()]
    dashboard = start(application, "dashboard", "--port", "0")
    page.goto(url_of(dashboard))
    shards_of_each = page.locator("#workers td:nth-child(4)")
    expect(shards_of_each).to_have_text(["1", "1"], **PATIENT)
    for address in page.locator("#workers td:nth-child(3)").all_inner_texts():
        until(lambda address=address: fetch(f"http://{address}/readyz") == (200, "ok\n"))

    elsewhere = next(name for name in plant.PUMPS if shard_of(name, 2) != shard_of("fan", 2))
    send(*readings("fan", 3), *readings(elsewhere, 3), {"stream": "fan", "features": 7})
    rows = page.locator("#streams tbody tr")
    expect(rows).to_contain_text(["warming up"] * 2, **PATIENT)
    expect(page.locator("#rejected")).to_contain_text("features", **PATIENT)

    send(*readings("fan", 5000, seed=1))
    expect(rows.filter(has_text="fan")).to_contain_text("converged", **PATIENT)

    send(*readings("fan", 200, centre=(0, 3), seed=2))
    expect(rows.first).to_contain_text(re.compile(r"fandrifting.*vibration"), **PATIENT)
    expect(page.locator("#estimate .ytitle")).to_have_text("mean of vibration", **PATIENT)

    application.await_decisions(5206)
    assert [worker.stop() for worker in workers] == [0, 0]
    dashboard.terminate()
    assert dashboard.wait() == 0
    page.goto(url_of(start(application, "dashboard", "--port", "0")))
    expect(page.get_by_role("alert")).to_contain_text("No worker has reported since", **PATIENT)
    expect(page.locator("#heading")).to_contain_text("labels 5,203", **PATIENT)
    expect(page.locator("#estimate .js-fill")).to_be_visible(**PATIENT)


def test_watch_shows_the_simulated_plant(application, start):
    def watched():
        return re.findall(r"(?:pump|tank)-\d", start(application, "watch").communicate()[0])

    with application.working():
        assert start(application, "simulate", "--seconds", "2").wait() == 0
        application.await_decisions(200)

    assert sorted(watched()) == [*plant.PUMPS, plant.TANK]


@pytest.mark.usefixtures("broker")  # which skips the test where none can be run
def test_the_dashboard_outlives_its_broker(start):
    with Broker() as own, Application(own) as application:
        url = url_of(start(application, "dashboard", "--port", "0"))

        def await_health(health):
            until(lambda: orjson.loads(fetch(f"{url}/api/overview")[1])["health"] == health, health)

        await_health("waiting")
        own.kill()
        await_health("broker_away")
        watch = start(application, "watch")
        assert watch.communicate()[1].splitlines()[-1].startswith("error: no Kafka broker answers")
        own.start()
        await_health("waiting")
