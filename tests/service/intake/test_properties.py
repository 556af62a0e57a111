"""No bytes crash intake, and what it accepts is sound."""

import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from bayestream.schemas.observation import FIELDS
from bayestream.service import journal
from tests.service.intake.taking import accepted, plain, take, take_events

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

NAMES = [*sorted(FIELDS), "x", "ts", "date", "metrics", "fields", "tags", "name", "timestamp"]
NAMES += ["bn", "bt", "bv", "bu", "n", "u", "t", "v", "vb", "vs", "s", ""]
ODD = ["2027-01-02T10:00:00Z", "0001-01-01T00:00+23:00", "1e999", "nan", "10:00", "\ud800", "a/b"]
ODD += [10**400, -(2**63), 2**64, 1e308, -1e308, 0, ""]

scalars = st.none() | st.booleans() | st.floats() | st.text(max_size=3) | st.sampled_from(ODD)
documents = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), inner),
    max_leaves=8,
)
SOUND = [
    {"stream": "p", "id": 1, "time": 5, "features": {"x": 1}, "label": "ok"},
    {"from": 1, "to": 2, "label": "ok"},
    {"name": "m", "tags": {"x": "1"}, "fields": {"v": 1}, "timestamp": 5},
    {"bn": "p:", "n": "x", "v": 1, "t": 1},
    {"x": 1, "ts": 5},
]
nearly_sound = st.builds(
    dict.__or__,
    st.sampled_from(SOUND),
    st.dictionaries(st.sampled_from(NAMES), scalars | documents, max_size=2),
)
texts = (nearly_sound | st.lists(nearly_sound, max_size=3) | documents).map(
    lambda document: json.dumps(document).encode()
)
damaged = st.builds(
    lambda text, at, patch: text[:at] + patch + text[at + 1 :],
    texts,
    st.integers(0, 60),
    st.binary(max_size=2),
)
values = st.lists(texts | damaged | st.binary(max_size=20) | st.none(), min_size=1, max_size=5)
inputs = st.fixed_dictionaries(
    {"format": st.sampled_from(["bayestream", "json", "telegraf", "senml"])},
    optional={
        "stream": st.sampled_from(["x", "@key"]),
        "time": st.just(["date", "ts"]),
        "id": st.just("x"),
        "label": st.just("v"),
        "features": st.just("x"),
    },
)


@seeded
@given(values, inputs)
def test_any_records_give_sound_events_whatever_their_neighbours(values, mapping):
    events, rejected = take_events(*values, key=b"\xff", input=mapping)
    assert not np.isinf(events.values).any()
    assert all(letter.reason and letter.model_dump_json() for letter in rejected)
    taken = plain(events)
    (record,) = journal.encode(events)
    assert plain(journal.decode(record)) == taken

    alone = [take(value, key=b"\xff", input=mapping) for value in values]
    assert taken == [message for messages, _ in alone for message in messages]
    assert len(rejected) == sum(len(letters) for _, letters in alone)
    # What `feed` would publish comes back as the same events.
    assert accepted(*taken, input=mapping) == taken


@seeded
@given(st.lists(nearly_sound | documents, min_size=1, max_size=6))
def test_every_message_of_a_pack_is_taken_or_set_aside(pack):
    text = json.dumps(pack).encode()
    taken, rejected = take(text)
    whole = b"\\ud800" in text  # half a character, which no parser accepts
    assert len(taken) + len(rejected) == (1 if whole else len(pack))
