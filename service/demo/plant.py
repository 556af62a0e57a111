"""A simulated plant: four pumps with Gaussian readings, and a tank with uniform ones.

It is commissioned first. Then, round after round, one pump fails and another's thermometer drifts.
"""

from collections import deque
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from bayestream.service.demo.scene import MOMENTS_A_SECOND, Moment, Scene
from bayestream.service.settings import load_config

CONFIG = Path(__file__).with_name("plant.toml")
PUMPS = ("pump-1", "pump-2", "pump-3", "pump-4")
TANK = "tank-1"

COMMISSIONING_SECONDS = 25
ROUND_SECONDS = 70
LABEL_DELAY_SECONDS = 1

_PROVOKED_EVERY = 3  # readings, during commissioning
_DRIFT = -4.5  # °C, three standard deviations
_PUMP_READINGS = {  # the mean and covariance of temperature and vibration
    "ok": ([70.0, 2.5], [[2.25, 0.24], [0.24, 0.16]]),
    "fault": ([76.0, 5.2], [[6.25, 0.4], [0.4, 0.36]]),
}
_TANK_INFLOW = {"ok": 6.0, "surge": 10.0}  # θ


def scene(seed: int = 0) -> Scene:
    return Scene(load_config(CONFIG), Plant(seed).moments())


class Plant:
    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self._failing: str | None = None
        self._garbled: str | None = None
        self._misreading: set[str] = set()

    def moments(self) -> Iterator[Moment]:
        labels: deque[list[dict[str, Any]]] = deque()
        for tick in count():
            second, part = divmod(tick, MOMENTS_A_SECOND)
            news = None if part else self._happen(second)
            provoked = second < COMMISSIONING_SECONDS and (tick + 1) % _PROVOKED_EVERY == 0
            truths = [*(self._pump(pump, provoked) for pump in PUMPS), self._tank(provoked)]
            reading = f"r-{tick}"
            messages = [{"stream": name, "id": reading, "features": x} for name, x, _ in truths]
            labels.append([{"stream": name, "id": reading, "label": y} for name, _, y in truths])
            if self._garbled:
                messages.append({"stream": self._garbled, "features": {"temperature_c": "E-07"}})
                self._garbled = None
            if len(labels) > LABEL_DELAY_SECONDS * MOMENTS_A_SECOND:
                messages += labels.popleft()
            yield Moment(messages, news)

    def _happen(self, second: int) -> str | None:
        if second < COMMISSIONING_SECONDS:
            return None if second else "Commissioning: faults are provoked, and labels follow."
        round_, second = divmod(second - COMMISSIONING_SECONDS, ROUND_SECONDS)
        garbling, failing, drifting = (PUMPS[(round_ + turn) % len(PUMPS)] for turn in range(3))
        match second:
            case 0 if round_ == 0:
                return "Commissioning is over, and the plant runs normally."
            case 2:
                self._garbled = garbling
                return f"A sensor of {garbling} sends an error code in place of a number."
            case 5:
                self._failing = failing
                return f"A bearing of {failing} fails."
            case 13:
                self._failing = None
                return f"The bearing of {failing} is replaced."
            case 20:
                self._misreading ^= {drifting}
                change = "starts to read low" if drifting in self._misreading else "is recalibrated"
                return f"The thermometer of {drifting} {change}."
        return None

    def _pump(self, pump: str, provoked: bool) -> tuple[str, dict[str, float], str]:
        state = "fault" if provoked or pump == self._failing else "ok"
        temperature, vibration = self._random.multivariate_normal(*_PUMP_READINGS[state]).tolist()
        temperature += 2 * PUMPS.index(pump) + _DRIFT * (pump in self._misreading)
        features = {"temperature_c": round(temperature, 2), "vibration_mm_s": round(vibration, 3)}
        return pump, features, state

    def _tank(self, provoked: bool) -> tuple[str, dict[str, float], str]:
        state = "surge" if provoked else "ok"
        return TANK, {"inflow_l_s": round(self._random.uniform(0, _TANK_INFLOW[state]), 4)}, state
