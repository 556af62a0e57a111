import time
from urllib.parse import urlencode

import orjson
import pytest

from bayestream.service.dashboard.fleet import Fleet
from bayestream.service.errors import UserError
from bayestream.service.listening import listen
from bayestream.service.monitor import Monitor
from tests.fetching import fetch
from tests.service.monitor.support import Watched, readings, two_classes

ODD_NAME = "../a b/?#&ü"


@pytest.fixture(scope="module")
def plant():
    watched = Watched()
    watched.send(*readings("gone", 1), seconds_ago=3600)
    for stream in ("calm", "Failing", "moved"):
        watched.send(*two_classes(stream, 1000))
    watched.send(*readings("Failing", 20, None, 8), *readings("moved", 200, "ok", (-3, 0), 2))
    watched.send(*readings(ODD_NAME, 3))
    watched.settle()
    return watched


@pytest.fixture
def url(plant, serve):
    plant.settle()
    return serve(plant.fleet, "wall.example")


def ask(url, path, **parameters):
    status, text = fetch(f"{url}/api/{path}?{urlencode(parameters)}")
    return status, orjson.loads(text)


def names(url, **parameters):
    return [row["stream"] for row in ask(url, "streams", **parameters)[1]["rows"]]


def test_the_overview_counts_streams_by_condition(url):
    _, overview = ask(url, "overview")

    assert (overview["health"], overview["streams"]) == ("live", 5)
    assert overview["counts"] == {
        "warming_up": 2,
        "learning": 0,
        "converged": 2,
        "drifting": 1,
        "alarming": 1,
        "silent": 1,
    }


def test_streams_come_worst_first(url):
    assert names(url) == ["Failing", "moved", "gone", ODD_NAME, "calm"]


def test_streams_can_be_searched_sorted_and_paged(url):
    assert names(url, search="fAIL") == ["Failing"]
    assert names(url, only="silent") == ["gone"]
    assert names(url, sort="readings", descending=True, offset=1, limit=2) == ["Failing", "calm"]
    assert ask(url, "streams", limit=1)[1]["matching"] == 5


def test_a_stream_comes_with_its_model_and_the_reason_for_its_status(url):
    _, detail = ask(url, "stream", name="moved")

    assert "temp" in detail["summary"]["reason"]
    assert detail["model"]["features"] == ["temp", "vibration"]
    assert len(detail["decisions"]) == 8
    assert ask(url, "stream", name=ODD_NAME)[1]["summary"]["readings"] == 3


@pytest.mark.parametrize(
    ("path", "parameters", "status", "named"),
    [
        ("streams", {"limit": 10**6}, 400, "limit"),
        ("streams", {"sort": "colour"}, 400, "sort"),
        ("streams", {"serch": "a"}, 400, "serch"),
        ("stream", {"name": "absent"}, 404, "name"),
        ("curves", {"model": "calm"}, 400, "x"),
        ("curves", {"model": "calm", "x": "colour"}, 404, "x"),
        ("curves", {"model": "absent", "x": "temp"}, 404, "model"),
    ],
)
def test_a_bad_question_is_told_its_fault(url, path, parameters, status, named):
    answer = ask(url, path, **parameters)

    assert answer[0] == status
    assert answer[1]["error"].startswith(named)


def test_only_known_host_names_are_answered(url):
    hosts = {"localhost:1": 200, "[::1]:1": 200, "wall.example": 200, "other.example": 400}

    assert {host: fetch(f"{url}/api/overview", Host=host)[0] for host in hosts} == hosts


def test_nothing_can_be_changed(url):
    assert {fetch(f"{url}/api/streams", verb)[0] for verb in ("POST", "PUT", "DELETE")} == {405}


def test_a_port_in_use_is_one_clear_line():
    with listen("127.0.0.1", 0) as taken, pytest.raises(UserError, match="is in use"):
        listen(*taken.getsockname())


def test_a_restarted_dashboard_has_it_all_from_the_compacted_topic(plant):
    restarted = Fleet()
    restarted.absorb((key.encode(), value) for key, value in plant.topic.items())

    assert restarted.detail("moved").model == plant.fleet.detail("moved").model
    assert restarted.overview().counts == plant.fleet.overview().counts


def test_records_that_cannot_be_read_are_skipped(caplog):
    fleet = Fleet()
    fleet.absorb([(None, b"x"), (b"\xff", None), (b"stream/a", b"{"), (b"model/a", b"7")])

    assert (fleet.overview().streams, fleet.model("a")) == (0, None)
    assert len(caplog.records) == 1


def test_health_follows_the_broker_and_the_workers(monkeypatch):
    watched = Watched()
    fleet = watched.fleet
    watched.send(*readings("pump", 3))

    def seen():
        detail = fleet.detail("pump")
        return fleet.overview().health, detail and detail.summary.stale

    assert seen() == ("loading", None)
    fleet.absorb([])
    assert seen() == ("waiting", None)
    watched.settle()
    assert seen() == ("live", False)
    fleet.absorb([], caught_up=False, connected=False)
    assert seen() == ("broker_away", True)

    fleet.absorb([])
    monkeypatch.setattr("bayestream.service.dashboard.workers.time", lambda: time.time() + 11)
    assert seen() == ("stale", True)

    successor = Monitor(watched.config, "worker-2")
    successor.beat("running")
    fleet.absorb(successor.due(0))
    assert seen() == ("degraded", True)
    successor.own(0, watched.learner)
    fleet.absorb(successor.due(2))
    assert seen() == ("live", False)
    assert [worker.lost for worker in fleet.overview().workers] == [True, False]
