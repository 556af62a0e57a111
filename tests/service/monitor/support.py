"""A learner and its monitor, with a dictionary for the compacted topic."""

import time

import numpy as np
import orjson

from bayestream.schemas.config import Config
from bayestream.service.dashboard.fleet import Fleet
from bayestream.service.learner import Learner
from bayestream.service.monitor import Monitor
from tests.support import PUMP_LOSS, events

AMPLE = {"port": 0, "time_share": 1, "bytes_per_second": "1GB"}


class Watched:
    def __init__(self, monitor=None, **config):
        settings = {"loss": PUMP_LOSS, "monitor": AMPLE | (monitor or {})} | config
        self.config = Config.model_validate(settings)
        self.learner = Learner(self.config.learner())
        self.monitor = Monitor(self.config, "worker-1")
        self.monitor.own(0, self.learner)
        self.monitor.beat("running")
        self.fleet, self.topic, self.now = Fleet(), {}, 0.0

    def send(self, *messages, seconds_ago=0):
        return self.apply(events(*messages, config=self.config, now=time.time() - seconds_ago))

    def apply(self, entry):
        report = self.learner.apply(entry)
        self.monitor.observe(0, report)
        return report

    def wait(self, seconds):
        """Moves the monitor's clock on, and returns the records that are then due."""
        self.now += seconds
        records = self.monitor.due(self.now)
        self.fleet.absorb(records)
        self.topic.update((key.decode(), value) for key, value in records)
        return records

    def settle(self):
        while len(self.wait(2)) > 1:  # a heartbeat comes each time
            pass

    def latest(self, key):
        return orjson.loads(self.topic[key])


def readings(stream, count, label="ok", centre=(0, 0), seed=0, features=("temp", "vibration")):
    rows = np.random.default_rng(seed).normal(centre, 1, (count, len(features))).tolist()
    return [
        {"stream": stream, "features": dict(zip(features, row, strict=True)), "label": label}
        for row in rows
    ]


def two_classes(stream, count=300):
    """Faults first, so that the stream ends out of alarm."""
    return readings(stream, count, "fault", (8, 8), seed=1) + readings(stream, count, "ok")
