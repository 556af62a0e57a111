"""How long readings and labels wait for each other."""

from datetime import timedelta
from typing import Self

from pydantic import ByteSize, Field, model_validator

from bayestream.schemas.config.base import Duration, Section
from bayestream.schemas.names import ClassName


class LabelsConfig(Section):
    unlabelled: ClassName | None = None
    """The class of a reading that is not novel and still has no label after `after`."""
    after: Duration = timedelta(hours=24)
    """How long a reading waits before it is learned as `unlabelled`."""
    window: Duration = timedelta(days=14)
    """How long a reading waits for labels and corrections, and a label for its reading."""
    memory: ByteSize = Field(ByteSize(256 * 2**20), ge=2**14)
    """The cap on waiting readings, over all shards. Past it, the older ones are thinned."""

    @model_validator(mode="after")
    def _assumed_within_window(self) -> Self:
        if self.unlabelled is not None and self.after > self.window:
            raise ValueError("`after` is longer than `window`, so raise `window`")
        return self
