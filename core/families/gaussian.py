"""x ~ N(μ, Σ) with both learned, and Σ full, diagonal, shared or spherical."""

import math
from typing import Any

import numpy as np

from bayestream.core import spikes
from bayestream.core.compiled import inner
from bayestream.core.moments import Moments, add
from bayestream.core.record import Block, Bools, Floats, Layout, Record, axes
from bayestream.core.scale import Scale, borrows, survey
from bayestream.core.student import Densities, evaluate, explains
from bayestream.core.updater import (
    MEAN,
    Operations,
    Options,
    Outcome,
    Reading,
    Updater,
)
from bayestream.core.wishart import (
    DIAGONAL,
    FORMS,
    MATRIX_FEATURES,
    Settings,
    choose_columns,
    has_readings,
    knows_a_feature,
    predict,
    summarise,
)


class State(Record):
    moments: Moments
    spikes: spikes.Spikes
    scale: Scale
    densities: Densities
    current: Bools = axes("classes")
    """The class's density reflects all its lessons."""
    borrowing: Bools = axes("classes")
    """The class's density rests on the other classes too."""
    surveyed: bool


@inner
def _survey(state: State, settings: Settings) -> None:
    if state.surveyed:
        return
    survey(state.moments, state.scale)
    everyone = choose_columns(state.scale, settings, state.densities) or state.densities.shared
    for c in range(len(state.current)):
        state.current[c] &= not (everyone or state.borrowing[c])
    state.surveyed = True


@inner
def score(state: State, settings: Settings, reading: Reading) -> int:
    _survey(state, settings)
    moments, densities = state.moments, state.densities
    with_matrix = True
    for c in range(reading.classes):
        if state.current[c] or not reading.covered[c]:
            continue
        state.current[c], state.borrowing[c], densities.modelled[c] = True, False, False
        if settings.mean_readings or has_readings(moments, c):
            predict(moments, state.scale, settings, c, densities, reading, with_matrix)
            with_matrix = not densities.shared
            for a in range(densities.size):
                state.borrowing[c] |= borrows(moments, c, densities.columns[a])
    evaluate(densities, reading, reading.log_density)
    for c in range(reading.classes):
        reading.modelled[c] |= densities.modelled[c] and reading.covered[c]
    if knows_a_feature(state.scale, settings, reading):
        reading.usable = True
        # A scale taken from a few readings is less sure than the prior makes out.
        most_dof = math.inf if len(settings.prior_mean) else state.scale.dof
        reading.explained |= explains(densities, reading, most_dof, 1.0, reading.surprise)
    return 0


@inner
def learn(state: State, settings: Settings, reading: Reading) -> int:
    add(state.moments, reading.label, reading, 1.0, settings.retention)
    spikes.learn(state.spikes, reading, settings.retention)
    state.current[reading.label] = state.surveyed = False
    return Outcome.LEARNED.value


@inner
def unlearn(state: State, settings: Settings, reading: Reading) -> int:
    add(state.moments, reading.label, reading, -reading.weight, 1.0)
    spikes.unlearn(state.spikes, state.moments, reading)
    state.current[reading.label] = state.surveyed = False
    return Outcome.LEARNED.value


@inner
def describe(state: State, settings: Settings, reading: Reading) -> int:
    _survey(state, settings)
    summarise(state.moments, state.scale, settings, reading, False)
    return 0


class Gaussian(Updater):
    State = State
    Settings = Settings
    operations = Operations(score, learn, unlearn, describe)

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        noise, mean = options["noise_covariance"] or [], options["prior_mean"]
        self.binding = {}
        self.has_prior = mean is not None
        self.settings = settings = Layout.of(Settings, given=len(noise)).zeros()
        settings["form"] = FORMS.index(options["covariance"])
        settings["ml"] = options["estimator"] == "ml"
        settings["compared"] = options["compared"]
        settings["retention"] = self.retention
        settings["prior_readings"] = options["prior_readings"]
        settings["mean_readings"] = options["prior_readings"] * self.has_prior
        settings["prior_mean"] = mean or 0.0
        settings["prior_noise"] = noise or 0.0
        self._form = "independent_t" if settings["form"] == DIAGONAL else "student_t"
        if settings["ml"]:
            self._form = "normal"

    def publish(self, state: Block, label: int, summary: Block, names: list[str]) -> dict[str, Any]:
        return publish(summary, len(names), self._form)

    def refresh(self, state: Block) -> None:
        state["surveyed"] = state["current"] = False


def publish(summary: Block, size: int, form: str) -> dict[str, Any]:
    noise = summary["covariance"][:size, :size]
    normal = form == "normal"
    scale = noise * (1.0 if normal else summary["inflation"].item())
    dof = None if normal or not size else summary["dof"].item()
    return gaussian_fields(form, dof, summary["theta"][:size, MEAN], scale, noise)


def gaussian_fields(
    form: str, dof: float | None, location: Floats, scale: Floats, noise: Floats
) -> dict[str, Any]:
    predictive = {
        "form": form,
        "dof": dof,
        "location": location.tolist(),
        "spread": np.sqrt(scale.diagonal()).tolist(),
        "scale": scale.tolist() if len(scale) <= MATRIX_FEATURES else None,
    }
    covariance = noise.tolist() if len(noise) <= MATRIX_FEATURES // 2 else None
    return {"family": "gaussian", "predictive": predictive, "covariance": covariance}
