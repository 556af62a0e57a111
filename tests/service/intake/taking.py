"""Intake, driven with bytes, and its events read back as plain messages."""

import orjson

from bayestream.schemas.config import Config
from bayestream.service.feeding import messages
from bayestream.service.intake import Intake, Records
from bayestream.service.journal import Source

ARRIVAL = 1_798_884_000_000  # 2027-01-02T10:00:00Z, in ms
SOURCE = Source("observations", 3)


def as_records(values, key=None):
    encoded = [each if isinstance(each, bytes | None) else orjson.dumps(each) for each in values]
    count = len(values)
    return Records(encoded, [key] * count, range(100, 100 + count), [ARRIVAL] * count)


def take_events(*values, key=None, **config):
    intake = Intake(Config.model_validate(config))
    return intake.take(SOURCE, as_records(values, key), ARRIVAL * 1000 + 7)


def plain(events):
    return orjson.loads(orjson.dumps(list(messages(events))))


def take(*values, **settings):
    events, rejected = take_events(*values, **settings)
    return plain(events), rejected


def accepted(*values, **settings):
    taken, rejected = take(*values, **settings)
    assert rejected == []
    return taken


def refused(value, **settings):
    """The one dead letter that the value causes, with its neighbours unharmed."""
    good = {"stream": "good", "features": {"x": 1.0}}
    taken, (letter,) = take(good, value, good, **settings)
    assert [message["stream"] for message in taken] == ["good", "good"]
    assert letter.origin.offset == 101
    return letter
