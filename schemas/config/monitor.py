"""Summaries, metrics and health."""

from datetime import timedelta

from pydantic import ByteSize, Field

from bayestream.schemas.config.base import Duration, Section


class MonitorConfig(Section):
    host: str = "127.0.0.1"
    """The address on which a worker serves metrics and health."""
    port: int = Field(9464, ge=0, le=65535)
    """Their port, or the next free one above it. With 0, any free port."""
    interval: Duration = timedelta(seconds=1)
    """The shortest time between two summaries of one stream."""
    time_share: float = Field(0.04, gt=0, le=1)
    """The share of one core that a worker may spend on summaries."""
    bytes_per_second: ByteSize = Field(ByteSize(2**19), ge=2**10)
    """What a worker may write to the monitor topic."""
    silent_after: Duration = timedelta(minutes=5)
    """A stream is silent after this long with no reading, or five of its usual gaps if longer."""
    stalled_after: Duration = timedelta(minutes=1)
    """How long a worker may make no progress before its health checks fail."""
