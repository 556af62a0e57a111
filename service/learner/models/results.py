"""What a run of steps gave."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayestream.core.kernel import Rows
from bayestream.core.record import Bools, Floats, Ints


@dataclass(slots=True)
class Results:
    """Each array has one row per step."""

    rows: Rows
    table: Floats
    split: int
    posteriors: list[tuple[int, int, int, dict[str, Any]]] = field(default_factory=list)
    """Step, model, class and message, taken right after each change of convergence status."""
    released_tags: list[int] = field(default_factory=list)

    @property
    def reason(self) -> NDArray[np.int8]:
        """An index into `REASONS`."""
        return self.rows["reason"]

    @property
    def novel(self) -> Bools:
        return self.rows["novel"]

    @property
    def action(self) -> NDArray[np.int32]:
        """−1 for none."""
        return self.rows["action"]

    @property
    def learned(self) -> Ints:
        """The readings that the model had learned before the step."""
        return self.rows["learned"]

    @property
    def unseen(self) -> NDArray[np.uint64]:
        """Bit c is set if the loss table names class c and it has no model."""
        return self.rows["unseen"]

    @property
    def outcome(self) -> NDArray[np.int8]:
        return self.rows["outcome"]

    @property
    def probabilities(self) -> Floats:
        """Zero beyond the step's classes."""
        return self.table[:, : self.split]

    @property
    def risks(self) -> Floats:
        """Zero beyond the step's actions."""
        return self.table[:, self.split :]

    @property
    def released(self) -> Ints:
        """The tags of held readings that have now been learned."""
        return np.array(self.released_tags, np.int64)
