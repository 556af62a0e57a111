"""What is learned, and how it is turned into an action."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from bayestream.schemas.config.base import Section
from bayestream.schemas.names import ClassName, Name

Number = Annotated[float, Field(ge=-1e100, le=1e100)]
Matrix = list[list[Number]]
LossTable = dict[Name, Number | dict[ClassName, Number]]

_COMMON = {"family", "class_priors", "features"}
_GAUSSIAN = {"estimator", "half_life", "covariance", "noise_covariance", "prior_mean"}
_KEYS = {
    "auto": _COMMON,
    "known": _COMMON | _GAUSSIAN | {"prior_covariance"},
    "gaussian": _COMMON | _GAUSSIAN | {"prior_readings"},
    "uniform": _COMMON | {"estimator", "theta", "prior"},
    "grid": _COMMON | {"estimator", "half_life", "theta", "prior", "likelihood"},
}
_NO_FORGETTING = {
    "auto": 'it weighs recent readings by itself; set family = "gaussian" to choose a half-life',
    "uniform": "one reading rules out every smaller θ, however little weight it is given",
}
_PRIOR_KEYS = {
    "flat": set(),
    "gamma": {"shape", "rate"},
    "beta": {"a", "b"},
    "normal": {"mean", "sd"},
    "lognormal": {"mean", "sd"},
    "table": {"points"},
}


class PriorConfig(Section):
    """p(θ) on a grid, cut off at the ends of `theta`."""

    form: Literal["flat", "gamma", "beta", "normal", "lognormal", "table"] = "flat"
    """The kind of density. `table` gives any other."""
    shape: PositiveFloat | None = None
    """Of a gamma."""
    rate: NonNegativeFloat | None = None
    """Of a gamma."""
    a: PositiveFloat | None = None
    """Of a beta."""
    b: PositiveFloat | None = None
    """Of a beta."""
    mean: Number | None = None
    """Of a normal, or of ln θ for a lognormal."""
    sd: float | None = Field(None, ge=1e-100, le=1e100)
    """Of a normal, or of ln θ for a lognormal."""
    points: list[tuple[Number, NonNegativeFloat]] | None = Field(None, min_length=2, max_length=256)
    """Of a table: pairs of θ and a density in any unit, joined by straight lines."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        wanted = _PRIOR_KEYS[self.form]
        if set(self.model_dump(exclude_none=True)) - {"form"} != wanted:
            raise ValueError(
                f"a {self.form} prior takes {' and '.join(sorted(wanted)) or 'no keys'}"
            )
        if self.points and any(left[0] >= right[0] for left, right in pairwise(self.points)):
            raise ValueError("`points` must be in order of rising θ")
        return self


class ModelConfig(Section):
    family: Literal["auto", "gaussian", "uniform", "grid"] = "auto"
    """The form of p(x|θ)."""
    class_priors: dict[ClassName, Annotated[Number, Field(gt=0)]] | None = None
    """Fixed P(ω). Left out, they are learned."""
    features: list[Name] | None = Field(None, min_length=1)
    """The only features to use, in the order of any vector or matrix here. Left out, all."""
    estimator: Literal["bayes", "ml"] = "bayes"
    """Decide with the Bayesian predictive, or with the maximum-likelihood estimates."""
    half_life: float | None = Field(None, ge=1, le=1e12)
    """A reading's weight halves after this many more labels of its class. Left out, never."""
    covariance: Literal["full", "shared", "diagonal", "spherical", "known"] = "full"
    """A Gaussian's Σ: one per class, one for all, no correlations, σ²I for all, or given."""
    noise_covariance: Matrix | None = None
    """Σ where it is known, or else the prior's guess at it. Left out, scaled from the data."""
    prior_mean: list[Number] | None = None
    """μ₀. With it, a class has a model before its first label. Left out, the prior is flat."""
    prior_covariance: Matrix | None = None
    """Σ₀, the doubt about `prior_mean` where Σ is known."""
    prior_readings: float = Field(2.0, ge=2, le=1e12)
    """How many readings the prior is worth where Σ is learned."""
    likelihood: Literal["exponential", "poisson", "rayleigh", "bernoulli"] | None = None
    """p(x|θ) on a grid. θ is the rate, the mean, the scale σ, or the chance of a 1."""
    theta: tuple[Number, Number] | None = None
    """The least and greatest θ, for `uniform` and `grid`."""
    prior: PriorConfig = PriorConfig()
    """p(θ), for `uniform` and `grid`. Left out, flat."""

    @model_serializer(mode="wrap")
    def _as_given(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        # An override inherits the keys that it leaves out, so a stored one must leave them out too.
        return {key: value for key, value in dump(self).items() if key in self.model_fields_set}

    @property
    def kind(self) -> str:
        """The family, with a known covariance counted as one of its own."""
        return "known" if (self.family, self.covariance) == ("gaussian", "known") else self.family

    def overridden(self, override: "ModelConfig") -> "ModelConfig":
        """This model with the keys that a `[classes.NAME]` table sets, less those it rules out."""
        given = override.model_dump(exclude_unset=True)
        kind = self.model_copy(update=given).kind
        kept = self.model_dump(include=_KEYS[kind], exclude_unset=True)
        return ModelConfig(**(kept | given))

    def check(self) -> None:
        """Raises ValueError unless the keys make one whole model. An override alone need not."""
        for key in sorted(self.model_dump(exclude_defaults=True).keys() - _KEYS[self.kind]):
            why = _NO_FORGETTING.get(self.kind) if key == "half_life" else None
            setting = 'covariance = "known"' if self.kind == "known" else f'family = "{self.kind}"'
            if self.kind == "gaussian" and key == "prior_covariance":
                why = 'it needs covariance = "known"; a learned one takes `prior_readings`'
            raise ValueError(f"`{key}` has no meaning for {setting}" + (f": {why}" if why else ""))
        if self.features and len(set(self.features)) < len(self.features):
            raise ValueError("`features` names one twice")
        if self.family == "gaussian":
            self._check_gaussian()
        elif self.family != "auto":
            self._check_grid()

    def _check_gaussian(self) -> None:
        if self.noise_covariance is None and (self.kind == "known" or self.prior_mean):
            raise ValueError("`noise_covariance` is needed with a known covariance or a prior mean")
        if self.kind == "known" and (self.prior_mean is None) != (self.prior_covariance is None):
            raise ValueError("`prior_mean` and `prior_covariance` go together")
        size = len(self.features or ())
        for key in ("noise_covariance", "prior_mean", "prior_covariance"):
            if (value := getattr(self, key)) is None:
                continue
            if not size:
                raise ValueError(f"`{key}` needs `features`, to give the order of its entries")
            if len(value) != size or (key != "prior_mean" and {*map(len, value)} != {size}):
                raise ValueError(f"`{key}` must have {size} entries a side, as `features` does")
            if key != "prior_mean":
                _check_covariance(key, value, singular=key == "prior_covariance")

    def _check_grid(self) -> None:
        if self.family == "grid" and self.likelihood is None:
            raise ValueError('family = "grid" needs `likelihood`')
        if self.theta is None:
            raise ValueError(f'family = "{self.family}" needs `theta`, such as theta = [0, 10]')
        low, high = self.theta
        if not 0 <= low < high:
            raise ValueError("`theta` must be [least, greatest], and not below 0")
        if high > 1 and (self.likelihood == "bernoulli" or self.prior.form == "beta"):
            raise ValueError("`theta` must lie within [0, 1] for a Bernoulli or a beta prior")
        if (points := self.prior.points) and not any(
            left[1] + right[1] > 0 and left[0] < high and right[0] > low
            for left, right in pairwise(points)
        ):
            raise ValueError("`prior.points` gives no density within `theta`")


def _check_covariance(key: str, matrix: Matrix, singular: bool) -> None:
    import numpy as np  # only here, to keep it off the command line's start

    values = np.array(matrix)
    sd = np.sqrt(np.abs(values.diagonal()))
    unit = np.where(sd > 0, sd, 1.0)
    scaled = values / unit / unit[:, None]
    least = -1e-12 if singular else 1e-12
    if not np.allclose(scaled, scaled.T) or np.linalg.eigvalsh(scaled)[0] < least:
        raise ValueError(f"`{key}` must be symmetric and positive {'semi' * singular}definite")


class DecisionConfig(Section):
    novelty_rate: float = Field(1e-6, ge=0, lt=1)
    """The share of a class's own readings that may be called novel."""
    on_novel: Name | None = None
    """The cautious action. Left out, the one with the smallest worst-case loss."""
    on_no_model: Name | None = None
    """The action while fewer than two classes have a model. Left out, null."""


class ConvergenceConfig(Section):
    warm_up: PositiveInt = 20
    """A class is `warming_up` until it has learned this many readings."""
    tolerance: float = Field(0.1, ge=1e-6, le=1e6)
    """A class is `converged` once each θ is known to this fraction of one reading's noise."""
    drift: float = Field(1.0, gt=0, le=1e6)
    """A class is `drifting` if a feature's level moves by this many sd, and by more than chance."""
    settle: PositiveInt = 500
    """Drift clears after this many labels with no further move."""


class StreamConfig(Section):
    group: Name | None = None
    """One model, of this name, for all the streams that match."""
    model: ModelConfig | None = None
    """Replaces `[model]` for these streams."""
    loss: LossTable | None = None
    """Replaces `[loss]` for these streams."""


def class_models(model: ModelConfig, classes: dict[str, ModelConfig]) -> dict[str, ModelConfig]:
    """Each overridden class's whole model. Raises ValueError, naming the table at fault."""
    models = {name: model.overridden(override) for name, override in classes.items()}
    for name, own in models.items():
        try:
            own.check()
            if own.class_priors != model.class_priors:
                raise ValueError("`class_priors` belongs in [model]")
            if own.covariance in ("shared", "spherical") and own != model:
                raise ValueError(f'covariance = "{own.covariance}" is for all classes at once')
        except ValueError as error:
            raise ValueError(f"classes.{name}: {error}") from None
    if len({tuple(own.features) for own in (model, *models.values()) if own.features}) > 1:
        raise ValueError("classes: all must have the same `features`, or they cannot be compared")
    return models


def _listed_classes(table: LossTable) -> list[str]:
    """Raises ValueError unless the table names some classes, and the same in each row."""
    rows = {action: row for action, row in table.items() if isinstance(row, dict)}
    listed = list(dict.fromkeys(name for row in rows.values() for name in row))
    if not listed:
        raise ValueError("loss: no action names a class, as run = {ok = 0, fault = 100} would")
    for action, row in rows.items():
        if lacking := [name for name in listed if name not in row]:
            raise ValueError(f'loss.{action}: it has no loss for the class "{lacking[0]}"')
    return listed


def check_models(
    model: ModelConfig,
    classes: dict[str, ModelConfig],
    loss: LossTable,
    streams: dict[str, StreamConfig],
    decision: DecisionConfig,
    unlabelled: str | None,
) -> None:
    """Raises ValueError unless these sections agree with each other."""
    tables = {"model": model} | {
        f'streams."{pattern}".model': own.model for pattern, own in streams.items() if own.model
    }
    for key, table in tables.items():
        try:
            table.check()
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from None
        class_models(table, classes)
    losses = [loss, *(own.loss or {} for own in streams.values())]
    listed = {name for table in losses if table for name in _listed_classes(table)}
    if listed and unlabelled is not None and unlabelled not in listed:
        raise ValueError(f'labels.unlabelled: "{unlabelled}" is not a class of the loss table')
    actions = {action for table in losses for action in table}
    for key in ("on_novel", "on_no_model"):
        if actions and (action := getattr(decision, key)) and action not in actions:
            raise ValueError(f'decision.{key}: "{action}" is not an action of the loss table')
