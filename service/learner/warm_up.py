"""Compiling the kernels before the work starts, so that no transaction waits for them."""

import logging
from threading import Timer

import numpy as np

from bayestream.schemas.config import LearnerConfig
from bayestream.service.journal import EVENT, Events, Kind, Source
from bayestream.service.learner.learner import Learner
from bayestream.service.learner.models import Models

logger = logging.getLogger(__name__)

_LOADING_SECONDS = 3.0  # loading compiled kernels takes less than this


def warm_up(config: LearnerConfig | None = None) -> None:
    """Loads the kernels that a configuration needs or, with None, all of them."""
    # Two readings, a correction and a period take a learner through all of its own.
    rows = np.zeros(4, EVENT)
    rows["kind"] = Kind.READING, Kind.READING, Kind.LABEL, Kind.PERIOD
    rows["label"], rows["layout"], rows["start"] = (0, 1, 1, 0), (0, 0, 1, 1), (0, 1, 2, 2)
    ids, values = ["1", "2", "1", ""], np.array([1.0, 2.0])
    events = Events(Source("warm-up"), rows, ids, values, ["s"], ["a", "b"], [("x",), ()])

    announcement = Timer(
        _LOADING_SECONDS, logger.info, ["Compiling for this machine. This happens only once."]
    )
    announcement.start()
    try:
        Models.warm_up(config)
        Learner(LearnerConfig(model=(config or LearnerConfig()).model)).apply(
            events
        ).decisions.lines()
    finally:
        announcement.cancel()
