import tomllib

import orjson
import pytest
from typer.testing import CliRunner

from bayestream.service import starter
from bayestream.service.cli import app
from bayestream.service.errors import UserError
from bayestream.service.files import read_events
from bayestream.service.settings import load_config
from tests.broker.application import Application

ROWS = range(1, 41)


@pytest.fixture
def init(tmp_path):
    def init(content, *flags):
        """The configuration, and how many readings it takes from the file."""
        if isinstance(path := content, str | list):
            lines = content if isinstance(content, str) else "\n".join(map(as_json, content))
            (path := tmp_path / "sample").write_text(lines)
        result = CliRunner().invoke(app, ["init", str(path), *flags], catch_exceptions=False)
        (config := tmp_path / "plant.toml").write_bytes(result.stdout_bytes)
        batches = list(read_events(path, load_config(config)))
        assert not any(rejected for _, rejected in batches)
        return tomllib.loads(result.stdout), sum(len(events) for events, _ in batches)

    return init


def as_json(message):
    return orjson.dumps(message).decode()


def state(n):
    return "fault" if n % 9 == 0 else "ok"


def test_a_table(init):
    rows = [
        f"{n % 28 + 1:02}.01.2027 10:00;p{n % 2};{n};{-999 if n == 7 else n % 5},0;{state(n)}\n"
        for n in ROWS
    ]
    config, readings = init("Date;Device;n;temp;Status\n" + "".join(rows))
    assert readings == 40
    assert config["input"] == {
        "features": ["temp"],
        "stream": "Device",
        "time": "Date",
        "time_format": "%d.%m.%Y %H:%M",
        "label": "Status",
        "missing": [-999],
    }
    assert config["loss"] == {"fault": {"fault": 0, "ok": 1}, "ok": {"fault": 1, "ok": 0}}


def test_flags_replace_guesses(init):
    rows = "".join(f"{n % 7}.5,{n % 3},{state(n)},{n % 2}\n" for n in ROWS)
    config, _ = init("a,b,state,y\n" + rows, "--label", "y", "--ignore", "b", "--missing", "0.5")
    assert config["input"] == {"label": "y", "features": ["a"], "ignore": ["b"], "missing": [0.5]}


def test_nested_json_with_a_counter_that_only_a_sample_shows(init):
    messages = [
        {"id": f"p{n % 2}", "k": n, "sent_at": 1_798_884_000 + n, "motor": {"rpm": n * n % 13 / 2}}
        for n in ROWS
    ]
    config, readings = init(messages)
    assert readings == 40
    assert config == {
        "input": {"format": "json", "features": ["motor.rpm"], "stream": "id", "time": "sent_at"}
    }


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ({"features": {"x": 1}}, None),
        ([{"bn": "p:", "n": "x", "v": 1}], {"format": "senml"}),
        ({"metrics": [{"name": "m", "fields": {"x": 1}}]}, {"format": "telegraf"}),
        (
            {"name": "m", "tags": {"topic": "p"}, "fields": {"x": 1}},
            {"format": "telegraf", "stream": "topic"},
        ),
    ],
)
def test_the_format_of_messages(init, message, expected):
    config, readings = init([message] * 3)
    assert (config.get("input"), readings) == (expected, 3)


def test_names_stay_text(init):
    names = ['a"\n[kafka]\\', "b\x1b[31m\x7f", "ü.c"]
    config, _ = init([dict.fromkeys(names, 1.5) | {"label": name} for name in names])
    assert config["input"]["features"] == names
    assert sorted(config["loss"]) == names
    assert config.keys() == {"input", "loss"}


@pytest.mark.parametrize(("content", "message"), [("", "empty"), ("{\n", "no readings.*not JSON")])
def test_a_sample_with_no_readings(init, content, message):
    with pytest.raises(UserError, match=message):
        init(content)


@pytest.mark.parametrize(
    ("name", "label", "features"),
    [
        ("datatraining.txt", "Occupancy", 5),
        ("Occupancy_Estimation.csv", "Room_Occupancy_Count", 16),
        ("skab_valve1_0.csv", "anomaly", 8),
        ("ai4i2020.csv", "Machine failure", 5),
        ("sensor_readings_4.data", "column_5", 4),
        ("singlehop_indoor_moteid1_data.txt", "Label", 2),
    ],
)
def test_public_files(init, public_data, name, label, features):
    config, _ = init(public_data / "as-published" / name)
    assert (config["input"]["label"], len(config["input"]["features"])) == (label, features)
    assert "missing" not in config["input"]


def test_a_topic_with_the_stream_in_its_keys(broker):
    with Application(broker) as application:
        application.create("in", partitions=2)
        messages = [{"temp": n * n % 13 / 2, "state": state(n)} for n in ROWS]
        application.send(messages, key=lambda message: f"p{int(message['temp']) % 2}")
        config = tomllib.loads(starter.for_topic(None, application.config))
    assert config["kafka"] == {"bootstrap_server": broker.address, "input": application.topic("in")}
    assert config["input"] == {
        "format": "json",
        "features": ["temp"],
        "label": "state",
        "stream": "@key",
    }
