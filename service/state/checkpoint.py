"""A snapshot as chunks named by their content, so that only what changed is written again."""

from collections.abc import Mapping

from xxhash import xxh3_128_hexdigest

from bayestream.schemas.state import Manifest
from bayestream.service.errors import StateError
from bayestream.service.framing import check_version

CHUNK_BYTES = 2**19  # half of Kafka's limit on a record


def pieces(data: bytes) -> list[bytes]:
    return [data[at : at + CHUNK_BYTES] for at in range(0, len(data), CHUNK_BYTES)]


def split(parts: Mapping[str, bytes]) -> tuple[Manifest, dict[str, bytes]]:
    chunks: dict[str, bytes] = {}
    keys: dict[str, list[str]] = {}
    for name, part in parts.items():
        own = pieces(part)
        keys[name] = list(map(xxh3_128_hexdigest, own))
        chunks.update(zip(keys[name], own, strict=True))
    return Manifest(parts=keys), chunks


def join(manifest: Manifest, chunks: Mapping[str, bytes]) -> dict[str, bytes]:
    check_version(manifest.version)
    for key in manifest.chunks():
        if key not in chunks:
            raise StateError(f"the checkpoint is damaged: chunk {key} is missing")
        if xxh3_128_hexdigest(chunks[key]) != key:
            raise StateError(f"the checkpoint is damaged: chunk {key} has changed")
    return {name: b"".join(chunks[key] for key in keys) for name, keys in manifest.parts.items()}
