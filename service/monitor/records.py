"""Summaries as records of the monitor topic."""

import orjson
from pydantic import BaseModel

Record = tuple[bytes, bytes | None]

_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z


def record(kind: str, name: str, summary: BaseModel | dict[str, object] | None) -> Record:
    """With no summary, a tombstone."""
    key = f"{kind}/{name}".encode()
    if summary is None:
        return key, None
    if isinstance(summary, BaseModel):
        return key, summary.model_dump_json().encode()
    return key, orjson.dumps({"type": kind, **summary}, option=_OPTIONS)
