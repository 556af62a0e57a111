import csv
import gzip
import logging
import tracemalloc

import numpy as np
import orjson
import pytest
from arro3.core import Array, DataType, Table
from arro3.io import write_parquet
from hypothesis import given, settings
from hypothesis import strategies as st

from bayestream.schemas.config import Config
from bayestream.service.errors import UserError
from bayestream.service.files import lines, read_events
from tests.service.intake.taking import plain

CLEAN = """\
time,stream,temp,flow,label
2027-01-13 10:00:00,pump,-1.5,1200.25,ok
2027-01-14 10:00:00,Kühler,0.25,900,fault
2027-01-15 10:00:00,pump,,1000.5,ok
2027-01-16 10:00:00,pump,3,1100,
"""
EXPECTED = [
    {
        "stream": stream,
        "time": f"2027-01-{day}T10:00:00.000000Z",
        "features": {"temp": temp, "flow": flow},
    }
    | ({"label": label} if label else {})
    for day, stream, temp, flow, label in [
        (13, "pump", -1.5, 1200.25, "ok"),
        (14, "Kühler", 0.25, 900, "fault"),
        (15, "pump", None, 1000.5, "ok"),
        (16, "pump", 3, 1100, None),
    ]
]
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
JSON_LINES = "".join(orjson.dumps(message).decode() + "\n" for message in EXPECTED)


def read_path(path, **settings):
    batches = list(read_events(path, Config(input=settings)))
    taken = [message for events, _ in batches for message in plain(events)]
    return taken, [letter for _, letters in batches for letter in letters]


@pytest.fixture
def read(tmp_path):
    def read(content, **settings):
        path = tmp_path / "data"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_path(path, **settings)

    return read


@pytest.fixture(params=[7, lines.CHUNK_BYTES])
def any_chunks(request, monkeypatch):
    monkeypatch.setattr(lines, "CHUNK_BYTES", request.param)


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


def features(taken):
    return [message["features"] for message in taken]


SAVED = {
    "clean": CLEAN,
    "no last line break": CLEAN.rstrip(),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "thousands": EUROPEAN.replace("1200", "1.200").replace("1100", "1.100"),
    "quoted thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "all quoted": each_line(CLEAN, lambda line: '"' + line.replace(",", '","') + '"'),
    "trailing delimiters": each_line(CLEAN, lambda line: line + ","),
    "title": "Pump report, January\nInterval,60\n\n" + CLEAN,
    "padded title": "Report;;;;\nInterval;60;;;\n;;;;\n" + EUROPEAN,
    "Excel's hint": "sep=;\n" + EUROPEAN,
    "units": f"{HEADER}\n,,°C,l/min,\n{BODY}",
    "empty rows": "\n" + CLEAN.replace("ok\n", "ok\n\n,,,,\n") + "\n \n",
    "comments": "# exported\n" + CLEAN + "# end\n",
    "two files joined": CLEAN.replace("fault\n", f"fault\n\ufeff{HEADER}\n"),
    "roles in capitals": CLEAN.replace("time,stream", "Time,STREAM").replace("label", "Label"),
    "a label in capitals": CLEAN.replace("1000.5,ok", "1000.5,OK"),
    "NA": CLEAN.replace(",,", ",#N/A,").replace(",\n", ",NULL\n"),
    "typographic minus": CLEAN.replace("-1.5", "−1.5"),
    "accountant's minus": CLEAN.replace("-1.5", "(1.5)"),
    "month first": CLEAN.replace("2027-01-", "1/").replace(" 10:00:00", "/2027 10:00"),
    "date and time apart": CLEAN.replace("time", "date,time").replace(" 10", ",10"),
    "pandas' index": f",{HEADER}\n" + each_line(BODY, lambda line: f"{line[8:10]},{line}"),
    "R's row names": f"{HEADER}\n" + each_line(BODY, lambda line: f'"{line[8:10]}",{line}'),
    "notes over two lines": f"note,{HEADER}\n" + each_line(BODY, lambda line: f'"a,\nb",{line}'),
    "JSON Lines": JSON_LINES,
    "JSON Lines from Windows": ("\n" + JSON_LINES).replace("\n", "\r\n\r\n").encode("utf-16"),
    "a JSON array": orjson.dumps(EXPECTED, option=orjson.OPT_INDENT_2),
    "indented objects": b"\n".join(orjson.dumps(m, option=orjson.OPT_INDENT_2) for m in EXPECTED),
}


@pytest.mark.usefixtures("any_chunks")
@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(read, form):
    assert read(SAVED[form]) == (EXPECTED, [])


def test_parquet(tmp_path):
    times = np.array([message["time"][:-1] for message in EXPECTED], "M8[us]")
    columns = {
        "time": Array.from_numpy(times.astype(np.int64)).cast(DataType.timestamp("us")),
        "stream": Array([message["stream"] for message in EXPECTED], DataType.string()),
        "temp": Array([-1.5, 0.25, None, 3.0], DataType.float32()),
        "flow": Array([1200.25, 900.0, 1000.5, 1100.0], DataType.float64()),
        "label": Array([message.get("label") for message in EXPECTED], DataType.string()),
    }
    write_parquet(Table.from_pydict(columns), path := tmp_path / "data")
    assert read_path(path) == (EXPECTED, [])
    for damaged in (whole := path.read_bytes())[:-20], whole[:-40] + whole[-8:]:
        path.write_bytes(damaged)
        with pytest.raises(UserError, match="Parquet"):
            read_path(path)


@pytest.mark.usefixtures("any_chunks")
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"warm,2,ok", "feature 'a': 'warm'"),
        (b"1,1e999,ok", "feature 'b'"),
        (b"1,1_0,ok", "feature 'b'"),
        (b"1,2", "2 cells, not 3"),
        (b"1,2,5,ok", "4 cells, not 3"),
        (b'1,"2,ok', "never closed"),
        (b"1,2,k\xfchl", "--encoding"),
        (b"1,2," + b"x" * 300, "256 characters"),
    ],
)
@pytest.mark.parametrize("before", [0, 1500])
def test_a_bad_row_costs_only_itself_and_names_its_true_line(read, row, cause, before):
    good = b"1.5,2,ok\n"
    taken, (letter,) = read(
        b"Title\n\na,b,label\n" + good * before + b"\n" + row + b"\n" + good * 5
    )
    assert features(taken) == [{"a": 1.5, "b": 2}] * (before + 5)
    assert letter.origin.line == before + 5
    assert cause in letter.reason
    assert letter.encoding == "base64" or letter.original.encode() == row


def test_json_lines_name_their_true_lines(read):
    good = '{"features": {"x": 1}}\n'
    taken, rejected = read(f"oops\n{good}\n{{\nnull\n7\n{good}[\n{good}{good}{{\n")
    assert len(taken) == 4
    assert [letter.origin.line for letter in rejected] == [1, 4, 5, 6, 8, 11]


@pytest.mark.parametrize(
    ("content", "message", "settings", "expected"),
    [
        ("a;b\n1.234;2\n", "--decimal", {"decimal": ","}, {"a": 1234, "b": 2}),
        ("a\tb\n1,234\t2\n", "--decimal", {"decimal": ","}, {"a": 1.234, "b": 2}),
        ("date,a\n01/02/2027,1\n", "--time-format", {"time_format": "%d/%m/%Y"}, {"a": 1}),
        ("°C,b\n1,2\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, {"°C": 1, "b": 2}),
        ("a,a,b\n1,2,3\n", "two columns", {"ignore": "a"}, {"b": 3}),
        ("a,b\n1,2,3,4\n", "--header", {"header": 0}, {f"column_{n}": n for n in range(1, 5)}),
        ("seq,name\n1,x\n", "--feature", {"features": "seq"}, {"seq": 1}),
    ],
)
def test_a_doubt_names_the_flag_that_settles_it(read, content, message, settings, expected):
    with pytest.raises(UserError, match=message):
        read(content)
    assert features(read(content, **settings)[0]) == [expected]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\x03\x04rest", "save the sheet as CSV"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (HEADER, "a header and no rows"),
        pytest.param("1," * 30_000, "the limit is 20,000", id="wide"),
    ],
)
def test_what_cannot_be_read_says_why(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


def test_a_wrong_label_column_is_told_the_right_one(read):
    with pytest.raises(UserError, match="did you mean 'label'"):
        read(CLEAN, label="lable")


def test_settings_with_a_label_also_read_a_file_of_features_alone(read):
    settings = {"label": "state", "features": ["a", "b"]}
    assert features(read("seq,a,b\n1,2,3\n", **settings)[0]) == [{"a": 2, "b": 3}]
    with pytest.raises(UserError, match="no column 'state'"):
        read("a,b,status\n2,3,ok\n", **settings)


def test_ids_may_repeat_between_streams(read):
    taken, _ = read("stream,id,x\n" + "".join(f"p{n % 10},{n // 10},0.5\n" for n in range(50)))
    assert taken[-1]["id"] == "4"


def test_only_measurements_become_features_and_the_rest_is_explained(read, caplog):
    caplog.set_level(logging.INFO)
    rows = [
        f"{n},{1.8e9 + n * n},7,M{n},{n * n % 11},{n % 2},{n % 3},{n % 2}\n" for n in range(1, 30)
    ]
    taken, _ = read("n,stamp,id,model,temp,valve,label,other\n" + "".join(rows))
    assert taken[0] == {"stream": "default", "features": {"temp": 1, "valve": 1}, "label": "1"}
    assert "features: 'temp', 'valve'" in caplog.text
    for name in ("n", "stamp", "id", "model", "other"):
        assert f"left out '{name}': " in caplog.text


def test_what_only_shows_after_the_sample(read):
    later = "1,5;2;checked\n" * 30 + "1;warm;\n"
    taken, rejected = read("a;late;note\n" + "1;;\n" * 70_000 + later)
    assert taken[-1]["features"] == {"a": 1.5, "late": 2}
    assert [letter.origin.line for letter in rejected] == [70_032]


def test_a_table_without_a_header_loses_no_row(read):
    taken, _ = read("1.5 2  ok\n 2.5 3 bad\n")
    assert [message["label"] for message in taken] == ["ok", "bad"]
    taken, _ = read("1.5,2,0\n2.5,3,1\n", label="last")
    assert taken[0] == {"stream": "default", "features": {"column_1": 1.5, "column_2": 2}} | {
        "label": "0"
    }


def test_tables_of_labels(read):
    assert read("id,label,note\nr1,ok,\nr2,fault,\n")[0][1] == {
        "stream": "default",
        "id": "r2",
        "label": "fault",
    }
    start, end = EXPECTED[0]["time"], EXPECTED[1]["time"]
    assert read(f"stream,from,to,label,ticket\np,{start},{end},fault,7\n")[0] == [
        {"stream": "p", "from": start, "to": end, "label": "fault"}
    ]


def test_a_replayed_files_clock_is_its_own_time_but_never_the_future(tmp_path):
    (path := tmp_path / "data").write_text("time,x\n2020-01-01,1\n,2\n2999-01-01,3\n")
    ((events, _),) = read_events(path, Config())
    past, unstated, future = events.rows["clock"].tolist()
    assert (past, unstated, future) == (1_577_836_800 * 10**6, 0, 0)


def test_an_endless_line_is_set_aside_without_being_held(tmp_path):
    (path := tmp_path / "data").write_text(JSON_LINES + "x" * 20_000_000 + "\n" + JSON_LINES)
    tracemalloc.start()
    batches = list(read_events(path, Config(limits={"message_bytes": 1000})))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert sum(len(events) for events, _ in batches) == 8
    assert [letter.kind for _, letters in batches for letter in letters] == ["limit"]
    assert peak < 5_000_000


PIECES = [b"1", b"2.5", b"a", b"label", b"time", b"id", b",", b",", b";", b"\t", b" ", b'"', b"#"]
PIECES += [b"\n", b"\n", b"\n1,2\n", b"\r", b"{", b"[", b"\0", b"\xff", b"\xff\xfe", b"\x1f\x8b"]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(pieces=st.lists(st.sampled_from(PIECES), max_size=25))
def test_any_file_is_read_or_refused(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any"
    path.write_bytes(content := b"".join(pieces))
    try:
        taken, rejected = read_path(path)
    except UserError as error:
        message = str(error)
    else:
        assert len(taken) + len(rejected) <= len(content.splitlines()) + content.count(b"[")
        return
    assert message.startswith(str(path))
    assert message.isprintable()


@pytest.mark.parametrize(
    ("name", "label", "clean", "count"),
    [
        ("datatest.txt", "Occupancy", "occupancy.csv", 2665),
        ("datatraining.txt", "Occupancy", "occupancy.csv", 8143),
        ("datatest2.txt", "occupancy", "occupancy.csv", 9752),
        ("Occupancy_Estimation.csv", "Room_Occupancy_Count", "room_count.csv", 10_129),
        ("skab_valve1_0.csv", "anomaly", "pump_valve.csv", 1147),
        ("ai4i2020.csv", "Machine failure", "milling.csv", 10_000),
        ("sensor_readings_4.data", None, "robot_4.csv", 5456),
    ],
)
def test_public_files_as_published_equal_their_clean_form(public_data, name, label, clean, count):
    taken, rejected = read_path(public_data / "as-published" / name, label=label)
    found = [[*message["features"].values(), message["label"]] for message in taken]
    _, *rows = csv.reader((public_data / "streams" / clean).read_text().splitlines())
    expected = [[*map(float, row[:-1]), row[-1]] for row in rows]
    start = expected.index(found[0])
    assert (found, rejected) == (expected[start : start + count], [])


def test_a_header_with_spaces_over_rows_with_tabs(public_data):
    taken, _ = read_path(public_data / "as-published" / "singlehop_indoor_moteid1_data.txt")
    assert len(taken) == 4417
    assert (taken[0]["features"], taken[0]["label"]) == (
        {"Humidity": 45.93, "Temperature": 27.97},
        "0",
    )
