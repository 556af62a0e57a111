"""The answer to a reading."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from bayestream.schemas.message import Message

Reason = Literal["no_data", "novel", "no_model", "min_risk"]


class Decision(Message):
    """The action for one reading, chosen before its label is learned."""

    type: Literal["decision"]
    stream: str
    id: str | None
    time: datetime
    action: str | None
    """Null while fewer than two classes have a model, unless `on_no_model` is set."""
    sustained_action: str | None
    """The action that has held for as long as `[alarms]` asks."""
    reason: Reason
    risk: float | None
    """The expected loss of `action`."""
    risks: dict[str, float]
    """R(α|x) = Σ λ(α|ω) P(ω|x, D), for each action."""
    probabilities: dict[str, float]
    """P(ω|x, D), for each class."""
    novel: bool
    """No class that has a model explains the reading."""
    learned: int
    """Readings that the model had learned before this one."""
    unseen: list[str] = Field(default_factory=list)
    """Classes of the loss table that have no model yet."""
