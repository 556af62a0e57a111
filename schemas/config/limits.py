"""Bounds on what a producer can make the service hold."""

from pydantic import ByteSize, Field, PositiveInt

from bayestream.schemas.config.base import Section


class LimitsConfig(Section):
    message_bytes: ByteSize = ByteSize(4 * 2**20)
    """The size of one record or line."""
    nesting: PositiveInt = 16
    """The depth of a JSON message."""
    readings_per_record: PositiveInt = 50_000
    """The length of a pack."""
    features: int = Field(256, ge=1, le=1024)
    """Features of one model."""
    classes: int = Field(64, ge=1, le=64)
    """Classes of one model."""
    streams: PositiveInt = 200_000
    """Streams, over all shards."""
    model_memory: ByteSize = ByteSize(8 * 2**30)
    """The size of all models, over all shards."""
