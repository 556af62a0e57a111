"""What is learned, and how it is turned into an action."""

from typing import Literal

from pydantic import Field, PositiveFloat

from bayestream.schemas.config.base import Section
from bayestream.schemas.names import ClassName, Name

LossTable = dict[Name, float | dict[ClassName, float]]


class ModelConfig(Section):
    family: Literal["auto", "gaussian", "uniform", "grid"] = "auto"
    """The form of p(x|θ)."""
    class_priors: dict[ClassName, PositiveFloat] | None = None
    """Fixed P(ω). Left out, they are learned."""


class DecisionConfig(Section):
    novelty_rate: float = Field(1e-6, ge=0, lt=1)
    """The share of a class's own readings that may be called novel."""
    on_novel: Name | None = None
    """The cautious action. Left out, the one with the smallest worst-case loss."""
    on_no_model: Name | None = None
    """The action while fewer than two classes have a model. Left out, null."""


class ConvergenceConfig(Section):
    pass


class StreamConfig(Section):
    group: Name | None = None
    """One model, of this name, for all the streams that match."""
    model: ModelConfig | None = None
    """Replaces `[model]` for these streams."""
    loss: LossTable | None = None
    """Replaces `[loss]` for these streams."""
