"""A worker and a dashboard's fleet in one process, with no Kafka between them."""

from time import time_ns

from bayestream.schemas.config import Config
from bayestream.service.dashboard.fleet import Fleet
from bayestream.service.intake import Intake, Records
from bayestream.service.journal import Source
from bayestream.service.learner import Learner
from bayestream.service.monitor import Monitor

_SOURCE = Source("demo", 0)


class Rig:
    def __init__(self, config: Config, fleet: Fleet) -> None:
        self.fleet = fleet
        self._intake = Intake(config)
        self._learner = Learner(config.learner())
        self._monitor = Monitor(config, "demo")
        self._monitor.own(0, self._learner)
        self._offset = 0

    def take(self, records: list[tuple[bytes, bytes]], now: float) -> None:
        """`now` is monotonic, in seconds."""
        self._monitor.beat("running")
        if records:
            self._learn(records)
        self.fleet.absorb(self._monitor.due(now))

    def _learn(self, records: list[tuple[bytes, bytes]]) -> None:
        keys, values = zip(*records, strict=True)
        clock, offsets = time_ns() // 1000, range(self._offset, self._offset + len(records))
        self._offset = offsets.stop
        batch = Records(values, keys, offsets, [clock // 1000] * len(records))
        events, letters = self._intake.take(_SOURCE, batch, clock)
        self._monitor.rejected(letters)
        self._monitor.observe(0, self._learner.apply(events))
