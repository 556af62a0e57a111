"""A file or a pipe, as batches of whole lines."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator
from select import select
from typing import NamedTuple

from bayestream.schemas.config import Config
from bayestream.service.files.block import UnreadableFile

CHUNK_BYTES = 2**18
IDLE_SECONDS = 0.05

_GZIP = b"\x1f\x8b"


class Lines(NamedTuple):
    first: int  # the number of the first, from 1
    texts: list[str]  # bytes that do not decode are kept, as surrogates
    ended: bool = True  # False for a last line with no line break, which comes alone


def wait_for(pipe: io.BufferedReader, idle: Callable[[], None]) -> None:
    while not select([pipe], [], [], IDLE_SECONDS)[0]:
        idle()


def read_chunks(stream: io.BufferedReader, idle: Callable[[], None]) -> Iterator[bytes]:
    """From a pipe, whatever has arrived. `idle` is called while nothing does."""
    if stream.peek().startswith(_GZIP):
        unzipped = gzip.GzipFile(fileobj=stream)
        try:
            yield from iter(lambda: unzipped.read(CHUNK_BYTES), b"")
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise UnreadableFile(f"its gzip is cut short or damaged: {error}") from None
        return
    while chunk := stream.read1(CHUNK_BYTES):
        yield chunk
        wait_for(stream, idle)


def read_lines(chunks: Iterator[bytes], config: Config) -> Iterator[Lines]:
    """A line past the limit on a message is cut just after it, so that memory stays bounded."""
    number, rest = 1, ""
    for text in _decode(chunks, config.input.encoding):
        *texts, rest = (rest + text).split("\n")
        rest = rest[: config.limits.message_bytes + 1]
        if texts:
            yield Lines(number, texts)
            number += len(texts)
    if rest:
        yield Lines(number, [rest], ended=False)


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _decode(chunks: Iterator[bytes], encoding: str | None) -> Iterator[str]:
    chunk = next(chunks, b"")
    encoding = encoding or json.detect_encoding(chunk)
    decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
    newlines = io.IncrementalNewlineDecoder(decoder, translate=True)
    try:
        yield newlines.decode(chunk).removeprefix("\ufeff")
        yield from map(newlines.decode, chunks)
        yield newlines.decode(b"", final=True)
    except UnicodeError:
        raise UnreadableFile(f"it is not {encoding}: give its encoding with --encoding") from None
