"""Setting a message aside."""

from base64 import b64encode

from bayestream.schemas.rejected import Fault, FileOrigin, Rejected, TopicOrigin
from bayestream.service.journal import Source

MAX_ORIGINAL_BYTES = 2**17  # JSON's escapes can make it six times as long
MAX_REASON_LENGTH = 1000


def dead_letter(
    kind: Fault,
    reason: str,
    source: Source,
    offset: int,
    original: bytes,
    stream: str | None = None,
) -> Rejected:
    kept = original[:MAX_ORIGINAL_BYTES]
    try:
        text = {"original": kept.decode()}
    except UnicodeDecodeError:
        text = {"original": b64encode(kept).decode(), "encoding": "base64"}
    return Rejected.model_validate(
        {
            "kind": kind,
            "reason": reason[:MAX_REASON_LENGTH],
            "stream": stream,
            "origin": _origin(source, offset),
            "truncated": len(kept) < len(original),
            **text,
        }
    )


def _origin(source: Source, offset: int) -> TopicOrigin | FileOrigin:
    if source.partition is None:
        return FileOrigin(file=source.name, line=offset)
    return TopicOrigin(topic=source.name, partition=source.partition, offset=offset)
