"""The Statlog Shuttle data that come with river: nine real sensors, and 7% anomalies."""

from collections.abc import Iterator
from itertools import islice, repeat

from bayestream.schemas.config import Config
from bayestream.service.demo.scene import Moment, Scene

_READINGS_A_MOMENT = 40
_LOSS = {
    "fly": {"normal": 0, "anomaly": 100},
    "abort": {"normal": 20, "anomaly": 0},
    "check": 2,
}


def scene() -> Scene:
    return Scene(Config.model_validate({"loss": _LOSS}), _moments())


def _moments() -> Iterator[Moment]:
    from river.datasets import Shuttle

    data = Shuttle()
    yield Moment(news=f"Replaying {data.n_samples:,} labelled readings of a space shuttle.")
    readings = (
        {"stream": "shuttle", "features": features, "label": "anomaly" if anomaly else "normal"}
        for features, anomaly in data
    )
    while messages := list(islice(readings, _READINGS_A_MOMENT)):
        yield Moment(messages)
    yield Moment(news="That was the last reading.")
    yield from repeat(Moment())
