import re
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from bayestream.schemas.config import Config
from bayestream.service.dead_letters import dead_letter
from bayestream.service.journal import Source
from bayestream.service.monitor import Monitor
from tests.browser import program
from tests.fetching import fetch
from tests.service.monitor.support import Watched, readings, two_classes

RULES = Path(__file__).parents[3] / "deploy" / "alerts.yml"


@pytest.fixture
def watched():
    watched = Watched()
    with watched.monitor:
        yield watched


@pytest.fixture
def let_pass(monkeypatch):
    passed = []
    for module in ("", ".server", ".metrics"):
        target = f"bayestream.service.monitor{module}.monotonic"
        monkeypatch.setattr(target, lambda: time.monotonic() + sum(passed))
    return passed.append


def get(monitor, path):
    return fetch(f"http://{monitor.address}{path}")


def checks(monitor):
    return get(monitor, "/livez")[0], get(monitor, "/readyz")[0]


def samples(monitor):
    families = text_string_to_metric_families(get(monitor, "/metrics")[1])
    return {
        (sample.name.removeprefix("bayestream_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_a_worker_is_alive_but_not_ready_until_it_runs(watched):
    watched.monitor.beat("waiting_for_broker")
    assert checks(watched.monitor) == (200, 503)
    assert get(watched.monitor, "/readyz")[1] == "waiting for broker\n"

    watched.monitor.beat("running")
    assert checks(watched.monitor) == (200, 200)


def test_a_loop_that_has_stopped_fails_both_checks(watched, let_pass):
    let_pass(61)
    assert checks(watched.monitor) == (503, 503)

    watched.monitor.beat("running")
    assert checks(watched.monitor) == (200, 200)


def test_work_that_waits_with_no_commit_is_a_stall(watched, let_pass):
    monitor = watched.monitor
    let_pass(3600)
    monitor.beat("running")
    monitor.lag(5, 0)
    assert checks(monitor) == (200, 200)

    let_pass(61)
    monitor.beat("running")
    monitor.lag(9, 0)
    assert checks(monitor) == (200, 503)

    monitor.committed(0.01)
    assert checks(monitor) == (200, 200)


def test_a_retention_gap_is_told_everywhere_for_an_hour(watched, let_pass):
    watched.monitor.gap(Source("observations", 3), 120)
    watched.settle()

    told = "retention deleted 120 unread records of observations partition 3"
    assert get(watched.monitor, "/readyz") == (503, f"{told}\n")
    assert told in watched.fleet.overview().notice
    assert samples(watched.monitor)["retention_gap",] == 1

    let_pass(3601)
    watched.monitor.beat("running")
    assert checks(watched.monitor) == (200, 200)
    assert samples(watched.monitor)["lost_records_total",] == 120
    assert samples(watched.monitor)["retention_gap",] == 0


def test_metrics_count_what_happened(watched):
    watched.send({"stream": "gone", "features": {"x": 1}}, seconds_ago=3600)
    watched.send(*two_classes("calm"), *two_classes("failing"), *readings("failing", 20, None, 8))
    watched.monitor.rejected([dead_letter("malformed", "not JSON", Source("in", 0), 0, b"{")])
    watched.monitor.committed(0.25)
    watched.monitor.restored(2)
    watched.monitor.lag(7, 3)
    watched.settle()

    found = samples(watched.monitor)
    assert sum(value for key, value in found.items() if key[0] == "decisions_total") == 1221
    assert (found["streams", "converged"], found["streams", "warming_up"]) == (2, 1)
    assert (found["alarming_streams",], found["silent_streams",]) == (1, 1)
    assert (found["rejected_total", "malformed"], found["rejected_total", "limit"]) == (1, 0)
    assert (found["lag_records", "input"], found["lag_records", "journal"]) == (7, 3)
    assert (found["commit_seconds_sum",], found["restore_seconds_count",]) == (0.25, 1)

    watched.monitor.disown(0)
    assert samples(watched.monitor)["streams", "converged"] == 0


def test_no_message_adds_a_series(watched):
    before = samples(watched.monitor).keys()
    watched.send(*(message for n in range(50) for message in readings(f'"}} {n}\n', 2, f"c{n}")))
    watched.settle()

    assert samples(watched.monitor).keys() == before


def test_workers_on_one_host_each_find_a_port(watched):
    port = int(watched.monitor.address.removeprefix("127.0.0.1:"))
    config = Config.model_validate({"monitor": {"port": port}})
    with ExitStack() as stack:
        others = [stack.enter_context(Monitor(config, name)) for name in "ab"]

        assert len({monitor.address for monitor in (watched.monitor, *others)}) == 3
        assert [get(monitor, "/readyz")[1] for monitor in others] == ["starting\n"] * 2


def promtool(*arguments, stdin=None):
    command = [program("promtool"), *arguments]
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def test_promtool_accepts_the_metrics(watched):
    promtool("check", "metrics", stdin=get(watched.monitor, "/metrics")[1])


def test_the_alert_rules_fire_when_they_should():
    promtool("check", "rules", RULES)
    promtool("test", "rules", Path(__file__).with_name("alerts_test.yml"))


def test_the_alert_rules_use_metrics_that_exist(watched):
    used = set(re.findall(r"bayestream_(\w+)", RULES.read_text()))

    assert used
    assert used <= {name for name, *_ in samples(watched.monitor)}
