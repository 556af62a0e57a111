"""What one journal entry brought about."""

from dataclasses import dataclass, field
from typing import Any

from bayestream.schemas.rejected import Rejected
from bayestream.service.learner.decisions import Decisions


@dataclass(slots=True)
class Report:
    decisions: Decisions = field(default_factory=Decisions.none)
    posteriors: list[tuple[int, dict[str, Any]]] = field(default_factory=list)
    """Those that must be published, each after that many of the decisions."""
    updated: set[tuple[int, int]] = field(default_factory=set)
    """Each model and class whose latest posterior is not among `posteriors`."""
    rejected: list[Rejected] = field(default_factory=list)
    retries: int = 0
    notes: list[str] = field(default_factory=list)
    """For the operator's log."""
    touched: list[str] = field(default_factory=list)
    """Streams whose tallies may have changed."""
    switched: list[str] = field(default_factory=list)
    """Streams whose sustained action changed."""
    forgotten: list[str] = field(default_factory=list)
    """Streams that a reset removed."""
