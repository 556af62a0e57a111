import logging
import signal
from pathlib import Path

import orjson
import pytest

from tests.service.running import HEADER, counted, learned, rows, run, start


@pytest.fixture
def file(tmp_path):
    return tmp_path / "plant.csv"


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


def send(process, text):
    process.stdin.write(text.encode())
    process.stdin.flush()


def await_message(process, **fields):
    for line in process.stdout:
        if fields.items() <= (message := orjson.loads(line)).items():
            return message
    raise AssertionError(process.stderr.read().decode())


def test_a_table_with_no_ids_is_decided_the_same_without_keeping_its_rows(capfd, file, state):
    file.write_text("".join([HEADER, *rows(60_000)]))
    forgetting, keeping = (run(capfd, file, folder).decisions for folder in (None, state))
    assert [each["risks"] for each in forgetting] == [each["risks"] for each in keeping]


def test_a_file_gives_decisions_last_posteriors_dead_letters_and_a_count(capfd, caplog, file):
    caplog.set_level(logging.INFO)
    file.write_text("".join([HEADER, "warm,1,ok\n", *rows(200)]))
    code, decisions, posteriors, letters = run(capfd, file, model={"family": "gaussian"})
    assert code == 0
    assert [decision["learned"] for decision in decisions] == list(range(200))
    assert sum({each["class"]: each["n"] for each in posteriors}.values()) == 200
    assert [letter["origin"] for letter in letters] == [{"file": str(file), "line": 2}]
    assert caplog.messages[-1] == "200 decided, 1 rejected (1 invalid)"


@pytest.mark.parametrize(
    ("content", "code", "letters"),
    [("", 0, 0), ('{"x": 1}\n{\n', 1, 2), ('{"id": 1, "label": "ok"}\n', 1, 1)],
)
def test_it_fails_if_all_was_rejected(capfd, file, content, code, letters):
    file.write_text(content)
    outcome = run(capfd, file)
    assert (outcome.code, len(outcome.letters)) == (code, letters)


def test_with_state_a_label_waits_for_the_next_file(capfd, file, state):
    file.write_text('{"id": 1, "label": "ok"}\n')
    assert run(capfd, file, state) == (0, [], [], [])
    file.write_text('{"id": 1, "features": {"a": 2.5}}\n')
    run(capfd, file, state)
    assert learned(state) == {"ok": (1, 2.5)}


@pytest.mark.parametrize(
    ("header", "line"), [("", '{{"id": {0}, "features": {{"a": 1}}}}\n'), ("id,a\n", "{0},1\n")]
)
def test_a_pipe_gets_each_answer_as_its_line_arrives(header, line):
    with start("--input", "-") as process:
        send(process, header)
        for number in range(3):
            send(process, line.format(number))
            assert orjson.loads(process.stdout.readline())["id"] == str(number)
        process.stdin.close()
        assert process.wait() == 0


def test_an_idle_pipe_still_learns_and_publishes(tmp_path):
    (config := tmp_path / "plant.toml").write_text('[labels]\nunlabelled = "ok"\nafter = "200ms"')
    with start(config, "--input", "-") as process:
        send(process, '{"features": {"a": 1}}\n{"features": {"a": 2}}\n')
        assert await_message(process, type="posterior", n=2)["class"] == "ok"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_on_a_pipe_keeps_what_was_learned(state, number):
    with start("--input", "-", "--state", state) as process:
        send(process, "".join([HEADER, *rows(30)]))
        await_message(process, learned=29)
        process.send_signal(number)
        assert process.wait() == 128 + number
        assert b"stopped: 30 decided" in process.stderr.read()
    assert learned(state) == counted(rows(30))


def test_a_closed_output_keeps_what_a_pipe_taught(state):
    with start("--input", "-", "--state", state) as process:
        process.stdout.close()
        send(process, "".join([HEADER, *rows(30)]))
        assert process.wait() == 128 + signal.SIGPIPE
        assert b"Traceback" not in process.stderr.read()
    assert learned(state) == counted(rows(30))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_loses_no_answer(capfd, file, state):
    file.write_text("".join([HEADER, *rows(30)]))
    with Path("/dev/full").open("wb") as full:
        process = start("--input", file, "--state", state, stdout=full)
    _, errors = process.communicate()
    assert process.returncode == 1
    assert errors.splitlines()[-1].startswith(b"error: cannot write the results (No space left")
    assert len(run(capfd, file, state).decisions) == 30


def test_ctrl_c_in_a_file_resumes_at_the_next_row(capfd, file, state, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")  # so that the signal cuts a write short
    (config := file.with_suffix(".toml")).write_text('model.family = "gaussian"')
    file.write_text("".join([HEADER, *rows(40_000)]))
    with start(config, "--input", file, "--state", state) as process:
        await_message(process, type="decision")
        process.send_signal(signal.SIGINT)
        before = 1 + process.stdout.read().count(b'"decision"')
    after = run(capfd, file, state, model={"family": "gaussian"}).decisions
    assert 0 < before < 40_000
    assert [decision["learned"] for decision in after] == list(range(before, 40_000))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], b"--bootstrap-server HOST:PORT, or --input"),
        (["--input", "absent.csv"], b"absent.csv: No such file"),
        (["--input", "-", "--encoding", "klingon"], b"no encoding 'klingon'"),
        (["--state", "folder"], b"--state goes with --input"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message):
    process = start(*arguments)
    (line,) = process.communicate()[1].splitlines()
    assert process.returncode == 1
    assert message in line
