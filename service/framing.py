"""The one binary layout of journal entries, checkpoints and exports.

    "BYST" | version u32 | checksum u64 | header length u64 | JSON header | blobs

The header is `[fields, {blob name: length}]`. The checksum is XXH3 of all that follows it.
"""

import struct
from collections.abc import Mapping
from typing import Any

import orjson
from xxhash import xxh3_64_intdigest

from bayestream.schemas.state import FORMAT_VERSION
from bayestream.service.errors import StateError

_MAGIC = b"BYST"
_PREFIX = struct.Struct("<4sIQ")
_LENGTH = struct.Struct("<Q")


def frame(fields: object, blobs: Mapping[str, bytes]) -> bytes:
    header = orjson.dumps([fields, {name: len(blob) for name, blob in blobs.items()}])
    body = b"".join([_LENGTH.pack(len(header)), header, *blobs.values()])
    return _PREFIX.pack(_MAGIC, FORMAT_VERSION, xxh3_64_intdigest(body)) + body


def unframe(data: bytes) -> tuple[Any, dict[str, bytes]]:
    if len(data) < _PREFIX.size or not data.startswith(_MAGIC):
        raise StateError("the stored data is damaged, or was not written by bayestream")
    _, version, checksum = _PREFIX.unpack_from(data)
    check_version(version)
    body = memoryview(data)[_PREFIX.size :]
    if xxh3_64_intdigest(body) != checksum:
        raise StateError("the stored data is damaged: its checksum does not match")

    position = _LENGTH.size + _LENGTH.unpack_from(body)[0]
    fields, lengths = orjson.loads(body[_LENGTH.size : position])
    blobs = {}
    for name, length in lengths.items():
        blobs[name] = bytes(body[position : position + length])
        position += length
    return fields, blobs


def check_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise StateError(
            f"the stored data has format {version}, and this release reads up to "
            f"{FORMAT_VERSION}: upgrade bayestream"
        )
