"""What any release has stored must open, whole, in every later one."""

import json
from pathlib import Path
from shutil import unpack_archive

import pytest

from bayestream.schemas.shard import Checkpoint
from bayestream.schemas.state import FORMAT_VERSION
from bayestream.service import journal
from bayestream.service.framing import unframe
from bayestream.service.learner import Learner
from bayestream.service.settings import load_config
from bayestream.service.state import checkpoint
from tests.formats.sample import STREAMS, bayestream
from tests.support import START


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    unpack_archive(Path(__file__).with_name(f"format-{request.param}.zip"), tmp_path)
    return tmp_path


def figures(posteriors):
    return {
        (posterior["stream"], posterior["class"], feature, key): value
        for posterior in posteriors
        for feature, own in posterior["parameters"].items()
        for key, value in {"n": posterior["n"], **own, "interval": own["interval"][0]}.items()
    }


def as_stored(folder):
    lines = (folder / "posteriors.jsonl").read_text().splitlines()
    assert len(lines) == 10
    return pytest.approx(figures(map(json.loads, lines)), rel=1e-4)  # a grid is laid afresh


def shown(folder, state):
    return figures(
        map(json.loads, bayestream(folder, "state", "show", "--state", state).splitlines())
    )


def held_by(learner):
    models = learner.models
    return figures(
        models.posterior(m, c) for m in models.names.values() for c in models.modelled(m)
    )


def test_a_state_folder_keeps_its_models_readings_labels_and_place_in_the_file(stored):
    assert shown(stored, "state") == as_stored(stored)
    run = "run", "config.toml", "--state", "state", "--input"
    assert '"decision"' not in bayestream(stored, *run, "input.jsonl")

    sequel = [
        {"id": "59", "label": "ok"},
        {"id": "early", "time": START + 60, "features": {"x": 9, "y": 9}},
        {"time": START + 150, "features": {"x": 6, "y": 6}},
    ]
    lines = [json.dumps(message | {"stream": stream}) for stream in STREAMS for message in sequel]
    (stored / "sequel.jsonl").write_text("\n".join([*lines, ""]))
    bayestream(stored, *run, "sequel.jsonl")
    listed = map(json.loads, bayestream(stored, "state", "list", "--state", "state").splitlines())
    assert sorted(model["learned"] for model in listed) == [62, 62, 62, 62, 124]


def test_an_export_is_imported(stored):
    bayestream(stored, "state", "import", "export", "--config", "config.toml", "--state", "other")
    assert shown(stored, "other") == as_stored(stored)


def test_a_journal_is_replayed(stored):
    learner = Learner(load_config(stored / "config.toml").learner())
    for path in sorted(stored.glob("journal-*")):
        learner.apply(journal.decode(path.read_bytes()))
    assert held_by(learner) == as_stored(stored)


def test_a_checkpoint_of_the_state_topic_is_restored(stored):
    index = Checkpoint.model_validate(unframe((stored / "checkpoint").read_bytes())[0])
    chunks = {path.name: path.read_bytes() for path in stored.glob("state/chunks/*")}
    assert held_by(Learner.restore(checkpoint.join(index.manifest, chunks))) == as_stored(stored)
