"""What is published, and how often."""

from datetime import timedelta
from typing import Literal

from pydantic import Field, PositiveInt

from bayestream.schemas.config.base import Duration, Section


class OutputConfig(Section):
    posteriors: Literal["thinned", "every"] = "thinned"
    """Whether a busy stream publishes a posterior for each update, or only the latest."""
    posterior_interval: Duration = timedelta(seconds=0.25)
    """When thinned, the shortest time between two posteriors of one class."""
    pack: int = Field(1, ge=1, le=10_000)
    """Above 1, each record is an array of up to this many of a stream's messages."""


class AlarmsConfig(Section):
    rise: PositiveInt = 10
    """Readings in a row that must call for a more cautious action before it is sustained."""
    clear: PositiveInt = 60
    """Readings in a row that must call for a less cautious action before it is sustained."""
