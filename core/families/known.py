"""x ~ N(μ, Σ) with Σ known and μ ~ N(μ₀, Σ₀): a normal posterior and a normal predictive.

The statistics are in information form, which stays exact when a reading lacks features.
"""

import math
from typing import Any

import numpy as np

from bayestream.core.compiled import inner
from bayestream.core.families.gaussian import gaussian_fields
from bayestream.core.linear import dot, factor, invert, whiten
from bayestream.core.record import Block, Bools, Floats, Layout, Record, axes
from bayestream.core.student import Densities, evaluate, explains, prepare
from bayestream.core.tails import Z_95
from bayestream.core.updater import (
    HIGH,
    LOW,
    MEAN,
    ML,
    SD,
    Operations,
    Options,
    Outcome,
    Reading,
    Updater,
)
from bayestream.core.wishart import MATRIX_FEATURES

_FLAT = 1e10
"""With no prior given, Σ₀ is this many times the noise's variances, about the first reading."""
_NEGLIGIBLE = 1e-6


class Settings(Record):
    ml: bool
    has_prior: bool
    retention: float
    noise: Floats = axes("given", "given")
    prior_mean: Floats = axes("given")
    prior_root: Floats = axes("given", "given")
    """R, where Σ₀ = R Rᵀ. Unlike an inverse, it exists for a prior that is certain."""


class State(Record):
    count: Floats = axes("classes", "features")
    mean: Floats = axes("classes", "features")
    origin: Floats = axes("classes", "features")
    """The first value of each feature. Sums about it keep their digits."""
    information: Floats = axes("classes", "features", "features")
    """Λ = Σₖ Σ⁻¹, each term over the features that its reading has."""
    pull: Floats = axes("classes", "features")
    """η = Σₖ Σ⁻¹ (xₖ − origin), likewise."""
    current: Bools = axes("classes")
    posterior_mean: Floats = axes("classes", "features")
    posterior_covariance: Floats = axes("classes", "features", "features")
    densities: Densities


@inner
def _add(state: State, settings: Settings, reading: Reading, weight: float) -> None:
    c, size, columns = reading.label, reading.present, reading.columns
    count, origin, residual = state.count[c], state.origin[c], reading.vectors[0]
    for a in range(size):
        j = columns[a]
        if count[j] == 0:
            origin[j] = state.mean[c, j] = reading.values[j]
        count[j] += weight
        residual[a] = reading.values[j] - origin[j]
        state.mean[c, j] += (reading.values[j] - state.mean[c, j]) * weight / count[j]
    precision = reading.summary.covariance
    factor(settings.noise, columns, size, reading.matrix)
    invert(reading.matrix, size, precision)
    for a in range(size):
        state.pull[c, columns[a]] += weight * dot(precision[a], residual, size)
        for b in range(size):
            state.information[c, columns[a], columns[b]] += weight * precision[a, b]
    for i in range(len(settings.noise)):
        if count[i] < _NEGLIGIBLE:
            count[i] = state.mean[c, i] = state.pull[c, i] = origin[i] = 0.0
            for j in range(len(settings.noise)):
                state.information[c, i, j] = state.information[c, j, i] = 0.0
    state.current[c] = False


@inner
def _update_covariance(state: State, settings: Settings, c: int, reading: Reading) -> None:
    """Σₙ = (Σ₀⁻¹ + Λ)⁻¹ = R (I + Rᵀ Λ R)⁻¹ Rᵀ."""
    size, root = len(settings.noise), settings.prior_root
    information, covariance = state.information[c], state.posterior_covariance[c]
    vector, every, work = reading.vectors[0], reading.indices[0], reading.summary.covariance
    for a in range(size):
        every[a] = a
        for i in range(size):
            reading.vectors[1, i] = root[i, a]
        for i in range(size):
            vector[i] = dot(information[i], reading.vectors[1], size)
        for b in range(size):
            work[a, b] = a == b
            for i in range(size):
                work[a, b] += vector[i] * root[i, b]
    factor(work, every, size, reading.matrix)
    for a in range(size):
        for b in range(size):
            work[a, b] = root[a, b]
        whiten(reading.matrix, work[a], size)
        for b in range(a + 1):
            covariance[a, b] = covariance[b, a] = dot(work[a], work[b], size)


@inner
def _update(state: State, settings: Settings, c: int, reading: Reading) -> None:
    """μₙ = μ₀ + Σₙ (η + Λ (origin − μ₀))."""
    _update_covariance(state, settings, c, reading)
    size, vector = len(settings.noise), reading.vectors[0]
    information, covariance = state.information[c], state.posterior_covariance[c]
    prior = settings.prior_mean if settings.has_prior else state.origin[c]
    for a in range(size):
        vector[a] = state.pull[c, a]
        for b in range(size):
            vector[a] += information[a, b] * (state.origin[c, b] - prior[b])
    for a in range(size):
        state.posterior_mean[c, a] = prior[a] + dot(covariance[a], vector, size)
    _predict(state, settings, c, reading)
    state.current[c] = True


@inner
def _predict(state: State, settings: Settings, c: int, reading: Reading) -> None:
    """p(x|D) = N(μₙ, Σ + Σₙ), or N(x̄, Σ) by maximum likelihood."""
    densities, count = state.densities, state.count[c]
    densities.size, learned = len(settings.noise), False
    for a in range(densities.size):
        ml = settings.ml and count[a] > 0
        learned |= count[a] > 0
        densities.columns[a] = a
        densities.location[c, a] = state.mean[c, a] if ml else state.posterior_mean[c, a]
        densities.count[c, a] = densities.dof[c, a] = math.inf
        for b in range(a + 1):
            doubt = state.posterior_covariance[c, a, b]
            if ml or (settings.ml and count[b] > 0):
                doubt = 0.0
            densities.matrix[c, a, b] = densities.matrix[c, b, a] = settings.noise[a, b] + doubt
    densities.inverted[c] = False
    prepare(densities, c, reading)
    densities.modelled[c] = settings.has_prior or learned


@inner
def score(state: State, settings: Settings, reading: Reading) -> int:
    modelled = False
    for c in range(reading.classes):
        if reading.covered[c]:
            if not state.current[c]:
                _update(state, settings, c, reading)
            reading.modelled[c] = state.densities.modelled[c]
            modelled |= reading.modelled[c]
    evaluate(state.densities, reading, reading.log_density)
    if modelled and reading.present:
        reading.usable = True
        reading.explained |= explains(state.densities, reading, math.inf, 1.0, reading.surprise)
    return 0


@inner
def learn(state: State, settings: Settings, reading: Reading) -> int:
    c = reading.label
    for i in range(len(settings.noise) if settings.retention < 1 else 0):
        state.count[c, i] *= settings.retention
        state.pull[c, i] *= settings.retention
        for j in range(len(settings.noise)):
            state.information[c, i, j] *= settings.retention
    _add(state, settings, reading, 1.0)
    return Outcome.LEARNED.value


@inner
def unlearn(state: State, settings: Settings, reading: Reading) -> int:
    _add(state, settings, reading, -reading.weight)
    return Outcome.LEARNED.value


@inner
def describe(state: State, settings: Settings, reading: Reading) -> int:
    c, summary = reading.label, reading.summary
    if not state.current[c]:
        _update(state, settings, c, reading)
    summary.size = len(settings.noise) if state.densities.modelled[c] else 0
    for j in range(summary.size):
        theta, sd = summary.theta[j], math.sqrt(state.posterior_covariance[c, j, j])
        summary.columns[j] = j
        summary.width[j] = sd / math.sqrt(settings.noise[j, j])
        theta[MEAN], theta[SD] = state.posterior_mean[c, j], sd
        theta[LOW], theta[HIGH] = theta[MEAN] - Z_95 * sd, theta[MEAN] + Z_95 * sd
        theta[ML] = state.mean[c, j] if state.count[c, j] else math.nan
    return 0


class KnownNoise(Updater):
    State = State
    Settings = Settings
    operations = Operations(score, learn, unlearn, describe)

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        noise = np.array(options["noise_covariance"])
        self.binding = {"noise_covariance": options["noise_covariance"]}
        self.has_prior = options["prior_mean"] is not None
        self.settings = settings = Layout.of(Settings, given=len(noise)).zeros()
        settings["ml"] = options["estimator"] == "ml"
        settings["has_prior"] = self.has_prior
        settings["retention"] = self.retention
        settings["noise"] = noise
        settings["prior_mean"] = options["prior_mean"] or 0.0
        flat = np.diag(_FLAT * noise.diagonal())
        settings["prior_root"] = _root(np.array(options["prior_covariance"] or flat))

    def publish(self, state: Block, label: int, summary: Block, names: list[str]) -> dict[str, Any]:
        size, densities = len(names), state["densities"]
        location, scale = densities["location"][label], densities["matrix"][label]
        noise = self.settings["noise"][:size, :size]
        fields = gaussian_fields("normal", None, location[:size], scale[:size, :size], noise)
        if size <= MATRIX_FEATURES // 2:
            fields["mean_covariance"] = state["posterior_covariance"][label, :size, :size].tolist()
        return fields

    def refresh(self, state: Block) -> None:
        state["current"] = False


def _root(covariance: Floats) -> Floats:
    """R with R Rᵀ = Σ, found from the correlations so that no unit swamps another."""
    sd = np.sqrt(covariance.diagonal())
    unit = np.where(sd > 0, sd, 1.0)
    values, vectors = np.linalg.eigh(covariance / unit / unit[:, None])
    root: Floats = sd[:, None] * vectors * np.sqrt(values.clip(0))
    return root
