import numpy as np
import pytest

from bayestream.schemas.state import FORMAT_VERSION
from bayestream.service import journal
from bayestream.service.errors import StateError
from bayestream.service.state import checkpoint
from tests.support import events


def spelled_out(entry):
    return [
        (
            entry.streams[row["stream"]],
            id,
            entry.labels[row["label"]] if row["label"] >= 0 else None,
            dict(zip(entry.layouts[row["layout"]], entry.values[row["start"] :], strict=False)),
        )
        for row, id in zip(entry.rows, entry.ids, strict=True)
    ]


def test_many_events_become_records_that_kafka_takes():
    messages = [
        {"stream": f"s{at % 7}", "id": str(at), "features": {f"f{at % 3}": at, "x": 0.5}}
        | ({"label": at % 5} if at % 2 else {})
        for at in range(30_000)
    ]
    entry = events(messages)
    records = list(journal.encode(entry))
    assert len(records) > 1
    assert max(map(len, records)) <= journal.MAX_ENTRY_BYTES
    assert [e for record in records for e in spelled_out(journal.decode(record))] == spelled_out(
        entry
    )


@pytest.mark.parametrize("entry", [journal.Tick(5), journal.Command("import", "m", 1, 2, b"\0")])
def test_other_entries_come_back_as_they_were(entry):
    assert [journal.decode(record) for record in journal.encode(entry)] == [entry]


def test_any_damage_is_refused():
    [record] = journal.encode(journal.Tick(5))
    for at in [*range(4), *range(8, len(record))]:
        with pytest.raises(StateError, match="damaged"):
            journal.decode(record[:at] + bytes([record[at] ^ 1]) + record[at + 1 :])
        with pytest.raises(StateError, match="damaged"):
            journal.decode(record[:at])


def test_a_newer_format_is_refused():
    [record] = journal.encode(journal.Tick(5))
    with pytest.raises(StateError, match="upgrade"):
        journal.decode(record[:4] + (FORMAT_VERSION + 1).to_bytes(4, "little") + record[8:])


def test_a_checkpoint_with_a_lost_or_changed_chunk_is_refused():
    parts = {"large": np.random.default_rng(0).bytes(3_000_000), "empty": b""}
    manifest, chunks = checkpoint.split(parts)
    assert checkpoint.join(manifest, chunks) == parts
    key = manifest.parts["large"][2]
    with pytest.raises(StateError, match="has changed"):
        checkpoint.join(manifest, chunks | {key: b"other"})
    del chunks[key]
    with pytest.raises(StateError, match="is missing"):
        checkpoint.join(manifest, chunks)
