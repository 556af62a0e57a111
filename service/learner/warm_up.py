"""Compiling the kernels before the work starts, so that no transaction waits for them."""

import logging

import numpy as np
from numba.core import event

from bayestream.schemas.config import LearnerConfig
from bayestream.service.journal import EVENT, Events, Kind, Source
from bayestream.service.learner.learner import Learner
from bayestream.service.learner.models import Models

logger = logging.getLogger(__name__)


class _Announcer(event.Listener):  # type: ignore[misc]
    """numba tells it of each compilation, and of nothing that comes from the cache."""

    announced = False

    def on_start(self, _: object) -> None:
        if not self.announced:
            logger.info("Compiling for this machine. It takes about half a minute, and only once.")
        self.announced = True

    def on_end(self, _: object) -> None:
        pass


def warm_up(config: LearnerConfig | None = None) -> None:
    """Loads the kernels that a configuration needs or, with None, all of them."""
    # Two readings, a correction, a period and a label long after use all of a learner's own.
    rows = np.zeros(5, EVENT)
    rows["kind"] = Kind.READING, Kind.READING, Kind.LABEL, Kind.PERIOD, Kind.LABEL
    rows["label"], rows["clock"] = (0, 1, 1, 0, 0), (1, 1, 1, 1, 2**52)
    rows["layout"], rows["start"] = (0, 0, 1, 1, 1), (0, 1, 2, 2, 2)
    ids, values = ["1", "2", "1", "", "1"], np.array([1.0, 2.0])
    events = Events(Source("warm-up"), rows, ids, values, ["s"], ["a", "b"], [("x",), ()])

    with event.install_listener("numba:compile", _Announcer()):
        Models.warm_up(config)
        learner = Learner(LearnerConfig(model=(config or LearnerConfig()).model))
        learner.apply(events).decisions.lines()
