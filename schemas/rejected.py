"""The dead letter."""

from typing import Literal

from bayestream.schemas.message import Message

Fault = Literal["malformed", "invalid", "limit", "not_learned", "unmatched_label"]


class TopicOrigin(Message):
    topic: str
    partition: int
    offset: int


class FileOrigin(Message):
    file: str
    line: int


class Rejected(Message):
    """A message that could not be used."""

    type: Literal["rejected"] = "rejected"
    kind: Fault
    """The sort of fault, for counting."""
    reason: str
    """The field and the cause."""
    stream: str | None = None
    origin: TopicOrigin | FileOrigin
    original: str
    """The message as it came, or written again if the learner refused it."""
    encoding: Literal["utf-8", "base64"] = "utf-8"
    """How `original` holds the bytes."""
    truncated: bool = False
    """`original` is only the start of the message."""
