"""What Kafka holds about one shard, beside the chunks of its checkpoint."""

from bayestream.schemas.message import Message
from bayestream.schemas.state import Manifest


class Cursor(Message):
    """How far a shard's journal has been decided and published."""

    offset: int
    """The first offset that has not."""
    shards: int
    topic_ids: dict[str, str]
    """Of the internal topics. One that is deleted and made again gets another."""
    routing: str
    """A hash of the rules that put streams in groups."""


class Checkpoint(Message):
    """A shard's learner as it stood at a cursor."""

    cursor: Cursor
    manifest: Manifest
