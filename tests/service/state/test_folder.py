import errno
import gzip
import itertools
import os
import time

import pytest

from bayestream.service.errors import StateError, UserError
from bayestream.service.files import lines
from bayestream.service.state import keeper
from bayestream.service.state.folder import StateFolder
from tests.service import running
from tests.service.running import HEADER, counted, learned, rows
from tests.support import PUMP_LOSS

ROWS = rows(100)
GAUSSIAN = {"family": "gaussian"}


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def run(capfd, tmp_path, state, monkeypatch):
    """Runs some rows, a few to a block, as a file that has a new name each time."""
    monkeypatch.setattr(lines, "CHUNK_BYTES", 300)
    names = itertools.count()

    def run(*parts, header=HEADER, pack=bytes, **config):
        path = tmp_path / f"{next(names)}.csv"
        path.write_bytes(pack("".join([header, *parts]).encode()))
        return running.run(capfd, path, state, **{"model": GAUSSIAN} | config)

    return run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("count", [5, 100])
def test_the_same_rows_again_teach_nothing(run, state, count):
    assert len(run(*ROWS[:count]).decisions) == count
    assert run(*ROWS[:count]) == (0, [], [], [])
    assert run(*ROWS[:count], pack=gzip.compress).decisions == []
    assert run(*(row.replace("\n", "\r\n") for row in ROWS[:count])).decisions == []
    assert learned(state) == counted(ROWS[:count])


def test_a_growing_file_and_another_between(run, state):
    other = rows(30, seed=1)
    files = ROWS[:3], ROWS[:40], other, ROWS[:41], other, ROWS
    assert [len(run(*file).decisions) for file in files] == [3, 37, 30, 1, 0, 59]
    assert learned(state) == counted(ROWS + other)


@pytest.mark.parametrize("whole", [1, 50])
@pytest.mark.parametrize("cut", [3, -3, -1], ids=["in a number", "in the label", "at the end"])
def test_a_half_written_last_line_gives_way_to_the_whole_one(run, state, whole, cut):
    run(*ROWS[:whole], ROWS[whole][:cut])
    assert run(*ROWS[:whole], ROWS[whole][:cut]).decisions == []
    assert len(run(*ROWS).decisions) == 100 - whole - (cut == -1)
    assert learned(state) == counted(ROWS)


def test_a_file_that_just_lacks_its_last_line_break_is_learned_whole_and_once(run, state):
    other = rows(30, seed=1)
    unended = [*ROWS[:49], ROWS[49].rstrip()]
    assert len(run(*unended).decisions) == 50
    assert learned(state) == counted(ROWS[:50])
    assert [len(run(*file).decisions) for file in (other, unended, ROWS)] == [30, 0, 50]
    assert learned(state) == counted(ROWS + other)


@pytest.mark.parametrize(
    "changed",
    [ROWS[:60], [*ROWS[:60], *ROWS[61:], *rows(5, seed=1)], [ROWS[0], *rows(1, seed=1), *ROWS[2:]]],
)
def test_a_shortened_or_edited_file_is_refused(run, state, changed):
    run(*ROWS)
    before = contents(state)
    with pytest.raises(StateError, match="learned twice"):
        run(*changed)
    assert contents(state) == before


def test_a_run_that_lacked_a_setting_does_not_use_up_the_file(run, state):
    assert len(run(*ROWS, header="a,b,verdict\n").decisions) == 100
    for expected in (100, 0):
        outcome = run(*ROWS, header="a,b,verdict\n", input={"label": "verdict"})
        assert len(outcome.decisions) == expected
    assert learned(state) == counted(ROWS)

    assert run('{"a": 1}\n', header="").code == 1
    assert len(run('{"a": 1}\n', header="", input={"format": "json"}).decisions) == 1


class Killed(BaseException):
    pass


@pytest.mark.parametrize("failure", [Killed(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("step", range(0, 60, 4))
def test_a_kill_or_a_full_disk_at_any_write_learns_each_row_once(
    run, state, monkeypatch, capfd, step, failure
):
    steps, fsync = itertools.count(), os.fsync

    def failing(descriptor):
        if descriptor != 1 and next(steps) == step:
            raise failure
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(keeper.Keeper, "is_due", lambda _: True)
        patch.setattr(os, "fsync", failing)
        patch.setattr(os, "dup2", lambda *_: None)
        with pytest.raises((Killed, UserError)):
            run(*ROWS)
    answered = capfd.readouterr().out.count('"decision"')
    assert answered + len(run(*ROWS).decisions) >= 100
    assert learned(state) == counted(ROWS)


def test_a_killed_process_leaves_its_last_checkpoint_and_no_lock(state):
    with running.start("--input", "-", "--state", state) as process:
        process.stdin.write("".join([HEADER, *ROWS[:30]]).encode())
        process.stdin.flush()
        process.stdout.readline()
        with pytest.raises(StateError, match="in use"), StateFolder(state):
            pass
        manifest = state / "manifest.json"
        while not (manifest.exists() and b"files" in manifest.read_bytes()):
            time.sleep(0.05)
        process.kill()
    assert learned(state) == counted(ROWS[:30])


def edit_manifest(old, new):
    def damage(state):
        manifest = state / "manifest.json"
        manifest.write_bytes(manifest.read_bytes().replace(old, new))

    return damage


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (edit_manifest(b'"version":1', b'"version":99,"more":1'), "upgrade"),
        (edit_manifest(b"}}", b""), "damaged"),
        (edit_manifest(b'"models/', b'"modles/'), "damaged"),
        (lambda state: (state / "manifest.json").unlink(), "missing"),
        (lambda state: next((state / "chunks").iterdir()).unlink(), "missing"),
        (lambda state: next((state / "chunks").iterdir()).write_bytes(b"x"), "changed"),
    ],
)
def test_newer_or_damaged_state_is_refused_and_left_alone(run, state, damage, cause):
    run(*ROWS[:50])
    damage(state)
    before = contents(state)
    with pytest.raises(StateError, match=cause):
        run(*ROWS)
    assert contents(state) == before


def test_a_new_loss_table_applies_and_another_family_is_refused(run, state):
    run(*ROWS[:50])
    first = run(*ROWS[:60], loss=PUMP_LOSS).decisions[0]
    assert (first["learned"], list(first["risks"])) == (50, list(PUMP_LOSS))
    before = contents(state)
    with pytest.raises(StateError, match="family"):
        run(*ROWS, model={"family": "uniform", "theta": [0, 10]})
    assert contents(state) == before


def test_old_chunks_are_deleted(run, state):
    run(*ROWS[:20])
    count = len(contents(state))
    for end in range(30, 100, 20):
        run(*ROWS[:end])
    assert len(contents(state)) <= count + 2
