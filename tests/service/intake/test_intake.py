import base64
import logging

import jsonschema
import numpy as np
import orjson
import pytest

from bayestream.schemas.catalogue import json_schemas
from bayestream.schemas.config import Config
from bayestream.service import journal
from bayestream.service.intake import Intake, Records
from bayestream.service.journal import NO_LABEL, Kind
from tests.service.intake.taking import ARRIVAL, SOURCE, accepted, plain, refused, take, take_events

GOOD = {"features": {"x": 1.0}}
NOON, ONE = "2027-01-02T12:00:00.000000Z", "2027-01-02T13:00:00.000000Z"
EVERY_KIND = [
    {"stream": "p", "id": "r1", "time": NOON, "features": {"a": 1.5, "b": None}, "label": "ok"},
    {"stream": "p", "id": "r1", "label": "fault"},
    {"stream": "p", "id": "r1", "label": None},
    {"stream": "q", "from": NOON, "to": ONE, "label": "fault"},
    {"stream": "q", "from": NOON, "to": ONE, "label": None},
    {"stream": "q", "features": {}},
]


def test_readings_labels_periods_and_retractions_alone_or_in_a_pack():
    events, _ = take_events(*EVERY_KIND)
    reading, label, period = Kind
    assert events.rows["kind"].tolist() == [reading, label, label, period, period, reading]
    assert events.rows["label"].tolist() == [0, 1, NO_LABEL, 1, NO_LABEL, NO_LABEL]
    assert accepted(*EVERY_KIND) == accepted(EVERY_KIND) == EVERY_KIND


def test_the_published_schema_describes_them():
    schema = json_schemas()["observation"]
    for value in (*EVERY_KIND, EVERY_KIND):
        jsonschema.validate(value, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"features": {"x": {}}}, schema)


def test_events_carry_their_origin_and_the_records_time():
    events, _ = take_events(GOOD, [GOOD, 7, GOOD], [])
    assert events.source == SOURCE
    assert events.streams == ["default"]
    assert events.rows[["offset", "item"]].tolist() == [(100, 0), (101, 0), (101, 2)]
    assert set(events.rows[["time", "clock", "stated"]].tolist()) == {
        (ARRIVAL * 1000, ARRIVAL * 1000 + 7, False)
    }


@pytest.mark.parametrize("timestamp", [-1, 2**62])
def test_a_record_with_no_usable_timestamp_is_dated_now(timestamp):
    records = Records([orjson.dumps(GOOD)], [None], [0], [timestamp])
    events, _ = Intake(Config()).take(SOURCE, records, now=5)
    assert events.rows["time"].tolist() == [5]


def test_broken_records_cost_only_themselves_and_keep_their_bytes():
    taken, rejected = take(GOOD, b"{", b"\xff\xfe", None, b"7", GOOD)
    assert len(taken) == 2
    assert [letter.origin.offset for letter in rejected] == [101, 102, 103, 104]
    assert [letter.original for letter in rejected] == ["{", "//4=", "", "7"]
    assert base64.b64decode(rejected[1].original) == b"\xff\xfe"
    assert "null" in rejected[2].reason
    assert "not a JSON object" in rejected[3].reason


def test_two_broken_records_never_join_into_a_valid_one():
    halves = b'{"stream": "p"', b'"features": {"x": 1}}', b'{"features": {}}, {"features": {}}'
    taken, rejected = take(*halves)
    assert (len(taken), len(rejected)) == (0, 3)


def test_a_bad_reading_in_a_pack_is_one_dead_letter_with_its_own_bytes():
    items = [b'{"id": %d, "features": {"x": 1}}' % number for number in range(100)]
    items[41] = bad = b'{"stream": "p",  "features": {"x": 1e999}}'
    taken, (letter,) = take(b"[%b]" % b" ,\n".join(items))
    assert [message["id"] for message in taken] == [str(n) for n in range(100) if n != 41]
    assert (letter.original, letter.stream) == (bad.decode(), "p")
    assert "item 41" in letter.reason


@pytest.mark.parametrize("value", [b"1e999", b"-Infinity", b'"warm"', b"{}", b"[1]", b"9" * 400])
def test_a_feature_that_is_no_finite_number_is_named(value):
    assert "'temp'" in refused(b'{"features": {"x": 1, "temp": %b, "y": 2}}' % value).reason


def test_features_as_text_booleans_null_and_nan():
    (message,) = accepted(b'{"features": {"a": "21.5", "b": true, "c": null, "d": NaN}}')
    assert message["features"] == {"a": 21.5, "b": 1.0, "c": None, "d": None}


def test_features_in_any_order_keep_their_names():
    sent = [{"a": 1.0, "b": 2.0}, {"b": 3.0, "a": 4.0}, {"a": 5.0}, {"b": 6.0}]
    taken = accepted(*({"features": features} for features in sent))
    assert [message["features"] for message in taken] == sent


def test_spellings_of_a_label():
    labels = [1, "1", 1.0, 0, False, True, "None", "", float("nan")]
    values = [b'{"features": {}, "label": NaN}'] + [GOOD | {"label": each} for each in labels[:-1]]
    found = [message.get("label") for message in accepted(*values)]
    assert found == [None, "1", "1", "1", "0", "false", "true", "None", None]


def test_a_label_takes_the_letter_case_of_the_configuration():
    loss = {"run": {"ok": 0, "a": 1, "A": 2}, "stop": 1}
    taken = accepted(*(GOOD | {"label": label} for label in ("OK", "a", "A", "New")), loss=loss)
    assert [message["label"] for message in taken] == ["ok", "a", "A", "New"]


def test_numbers_as_ids_and_streams_become_text():
    taken = accepted(GOOD | {"id": 0.0, "stream": 7}, GOOD | {"id": None, "stream": None})
    assert [(each["stream"], each.get("id")) for each in taken] == [("7", "0"), ("default", None)]


@pytest.mark.parametrize(
    ("message", "start"),
    [
        ({}, "features:"),
        ({"id": "r1"}, "features:"),
        ({"features": [1, 2]}, "features:"),
        ({"features": {"": 1}}, "features:"),
        ({"label": "ok"}, "id:"),
        ({"label": None}, "id:"),
        ({"id": "r1", "label": ""}, "label:"),
        ({"id": "r1", "label": ["ok"]}, "label:"),
        ({"from": NOON, "label": "ok"}, "to:"),
        ({"to": NOON, "label": "ok"}, "from:"),
        ({"from": ONE, "to": NOON, "label": "ok"}, "to:"),
        ({"from": "soon", "to": NOON, "label": "ok"}, "from:"),
        ({"from": NOON, "to": ONE}, "features:"),
        (GOOD | {"from": NOON, "to": ONE, "label": "ok"}, "features:"),
        (GOOD | {"time": "yesterday"}, "time:"),
        (GOOD | {"stream": {"name": "p"}}, "stream:"),
        (GOOD | {"id": True}, "id:"),
        (b'{"id": 123456789012345678901234567890, "features": {}}', "id:"),
    ],
)
def test_the_reason_starts_with_the_field(message, start):
    assert refused(message).reason.startswith(start)


@pytest.mark.parametrize(
    ("message", "form"),
    [
        ({"temp": 71.2}, "json"),
        ({"id": 1, "temp": 71.2, "label": "ok"}, "json"),
        ({"name": "pump", "fields": {"temp": 71.2}}, "telegraf"),
        ([{"n": "temp", "v": 71.2}], "senml"),
    ],
)
def test_another_shape_is_told_the_setting_that_reads_it(message, form):
    assert f'format = "{form}"' in refused(message).reason
    assert len(accepted(message, input={"format": form})) == 1


@pytest.mark.parametrize(
    ("value", "seems"),
    [
        (bytes.fromhex("00 0000002a 0c70756d702d37"), "schema id 42"),
        (bytes.fromhex("c301 0102030405060708 02"), "Avro"),
        (b"Obj\x01\x04\x14avro.codec", "Avro"),
        (b"\x0a\x06pump-7\x11" + np.float64(71.2).tobytes(), "Protobuf"),
        (b"\x0cpump-7" + np.float64(71.2).tobytes(), "Avro"),
    ],
)
def test_binary_says_what_it_seems_to_be(value, seems):
    letter = refused(value)
    assert letter.kind == "malformed"
    assert seems in letter.reason


def test_other_fields_are_ignored_and_named_once(caplog):
    caplog.set_level(logging.INFO)
    message = GOOD | {"lable": "ok", "site": {"hall": 4}}
    assert accepted(message, message) == [GOOD | {"stream": "default"}] * 2
    assert caplog.text.count("'lable'") == 1


def test_sentinels_are_missing():
    (message,) = accepted({"features": {"a": -999, "b": -99}}, input={"missing": [-999, -200]})
    assert message["features"] == {"a": None, "b": -99}


def nested(depth):
    return b'{"features": {}, "more": %b}' % (b"[" * (depth - 1) + b"]" * (depth - 1))


@pytest.mark.parametrize("form", ["bayestream", "json"])
@pytest.mark.parametrize(
    ("sized", "most", "named"),
    [
        (lambda size: orjson.dumps(GOOD).ljust(size), 2000, "message_bytes"),
        (nested, 4, "nesting"),
        (lambda size: [GOOD] * size, 5, "readings_per_record"),
        (lambda size: {"features": dict.fromkeys("abcdef"[:size], 1)}, 3, "[limits] features"),
        (lambda size: {"features": {"x" * size: 1}}, 256, "256 characters"),
        (lambda size: GOOD | {"stream": "x" * size}, 256, "256 characters"),
        (lambda size: GOOD | {"id": "x" * size}, 256, "256 characters"),
        (lambda size: GOOD | {"label": "x" * size}, 256, "256 characters"),
    ],
)
def test_each_limit_is_exact_and_named(sized, most, named, form):
    limits = {"message_bytes": 2000, "nesting": 4, "readings_per_record": 5, "features": 3}
    settings = {"limits": limits, "input": {"format": form}}
    assert accepted(sized(most), **settings)
    letter = refused(sized(most + 1), **settings)
    assert letter.kind == "limit"
    assert named in letter.reason


@pytest.mark.parametrize("depth", [300, 1020, 100_000])
def test_nesting_past_the_parsers_own_limits(depth):
    assert "nesting" in refused(nested(depth)).reason
    deep = b"[" * depth + b"]" * depth
    for field in (b"time", b"label", b"features"):
        assert refused(b'[{"features": {}, "%b": %b}]' % (field, deep))


def test_every_event_fits_a_journal_record():
    def widest(filler):
        names = {f"{number:04}".ljust(256, filler): 1 for number in range(1024)}
        return {"features": names} | dict.fromkeys(("stream", "id", "label"), "\x01" * 256)

    events, (letter,) = take_events(widest("€"), widest("\x01"), limits={"features": 1024})
    assert letter.kind == "limit"
    assert letter.truncated
    (record,) = journal.encode(events)
    assert len(record) <= journal.MAX_ENTRY_BYTES


def test_shards_follow_the_model_and_keep_the_order():
    streams = [f"{kind}-{number}" for number in range(20) for kind in ("pump", "tank")]
    sent = [{"stream": name, "features": {name: float(n)}} for n, name in enumerate(streams * 2)]
    intake = Intake(Config(streams={"pump-*": {"group": "pumps"}}))

    def shard(message):
        return journal.shard_of("pumps" if "pump" in message["stream"] else message["stream"], 4)

    found = {number: plain(part) for number, part in intake.by_shard(take_events(*sent)[0], 4)}
    assert found == {n: [message for message in sent if shard(message) == n] for n in range(4)}
    assert list(intake.by_shard(take_events(b"{")[0], 4)) == []
