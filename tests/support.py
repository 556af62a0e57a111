"""Driving the production intake, learner and publisher with real bytes."""

import orjson

from bayestream.schemas.config import Config
from bayestream.service.intake import Intake, Records
from bayestream.service.journal import Source
from bayestream.service.learner import Learner
from bayestream.service.publisher import Publisher
from bayestream.service.state import checkpoint

START = 1_700_000_000  # seconds since the epoch
MICROSECONDS = 1_000_000

PUMP_LOSS = {"run": {"ok": 0, "fault": 100}, "stop": {"ok": 20, "fault": 0}, "inspect": 2}


def events(*messages, config=None, source=None, offset=0, now=START):
    """Messages in the contract's form, which must all be valid, as one journal entry."""
    count = len(messages)
    values = [orjson.dumps(message, option=orjson.OPT_SERIALIZE_NUMPY) for message in messages]
    records = Records(values, [None] * count, range(offset, offset + count), [START * 1000] * count)
    entry, rejected = Intake(config or Config()).take(
        source or Source("messages"), records, int(now * MICROSECONDS)
    )
    assert rejected == []
    return entry


class Driver:
    """A learner with a clock that the test moves, and all that it has published."""

    def __init__(self, **config):
        self.config = Config.model_validate(config)
        self.now = START
        self.output, self.rejected, self.notes = [], [], []
        self._adopt(Learner(self.config.learner()))

    def send(self, *messages):
        return self.apply(events(*messages, config=self.config, now=self.now))

    def apply(self, entry):
        report = self.learner.apply(entry)
        self._collect(self.publisher.records(report))
        self._collect(self.publisher.flush())
        self.rejected += report.rejected
        self.notes += report.notes
        return report

    def restart(self, **changes):
        manifest, chunks = checkpoint.split(self.learner.snapshot())
        self._adopt(Learner.restore(checkpoint.join(manifest, chunks)))
        if changes:
            config = Config.model_validate(self.config.model_dump(exclude_unset=True) | changes)
            self.learner.reconfigure(config.learner())
            self.config = config

    @property
    def decisions(self):
        return [message for message in self.output if message["type"] == "decision"]

    def posterior(self, label, stream="default"):
        """The last one published."""
        return next(
            message
            for message in reversed(self.output)
            if message.get("class") == label and message["stream"] == stream
        )

    def _adopt(self, learner):
        self.learner, self.publisher = learner, Publisher(learner, self.config.output)

    def _collect(self, records):
        self.output += map(orjson.loads, records[1])
