"""Opening a file or a pipe, and telling which kind it is."""

import io
import os
import stat
import sys
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from bayestream.schemas.config import Config
from bayestream.service.files import parquet
from bayestream.service.files.block import Batch, Block, UnreadableFile
from bayestream.service.files.delimited import Delimited
from bayestream.service.files.heading import HEAD_ROWS
from bayestream.service.files.json_lines import is_json, read_json
from bayestream.service.files.lines import Lines, read_chunks, read_lines, wait_for
from bayestream.service.files.roles import ENOUGH_ROWS
from bayestream.service.files.table import SAMPLE_ROWS
from bayestream.service.journal import Source

_UNREADABLE = {
    b"PK\x03\x04": "a zip archive or an Excel workbook: unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook: save the sheet as CSV",
    b"Obj\x01": "Avro: convert it to Parquet, CSV or JSON Lines",
    b"\x28\xb5\x2f\xfd": "compressed with zstd: pipe it in through `zstd -dc`",
    b"\xfd7zXZ": "compressed with xz: pipe it in through `xz -dc`",
    b"BZh9": "compressed with bzip2: pipe it in through `bzip2 -dc`",
}
_HEAD_LENGTH = 2**23
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}


class Input:
    """A file, which can be read again and is replayed, or a pipe, which is live."""

    def __init__(self, path: Path | str, config: Config) -> None:
        self._config = config
        self._path = None if str(path) == "-" else Path(path)
        name = os.fsencode(self._path or "stdin").decode(errors="backslashreplace")
        self.source = Source(name)
        status = self._path.stat() if self._path else os.fstat(sys.stdin.fileno())
        self.live = not stat.S_ISREG(status.st_mode)
        self.progress: float | None = None  # the share that has been read, if that is known
        self._size = status.st_size
        self._start = 0 if self._path or self.live else os.lseek(sys.stdin.fileno(), 0, os.SEEK_CUR)

    def blocks(self, idle: Callable[[], None] = lambda: None) -> Iterator[Block]:
        """`idle` is called several times a second while a pipe has nothing to give."""
        with open(self._path or sys.stdin.fileno(), "rb", closefd=bool(self._path)) as stream:
            if not self.live:
                stream.seek(self._start)
            wait_for(stream, idle)
            try:
                for block in self._blocks(stream, idle):
                    if not self.live:
                        self.progress = min(1.0, stream.tell() / max(1, self._size))
                    yield block
            except UnreadableFile as error:
                raise UnreadableFile(f"{self.source.name}: {error}") from None

    def read(self, block: Block) -> Batch:
        events, rejected = block.read()
        if not self.live:
            rows = events.rows
            # A time in the future is a slip, which must not expire all that waits.
            past = rows["stated"] & (rows["time"] <= rows["clock"])
            rows["clock"] = np.where(past, rows["time"].clip(0), 0)
        return events, rejected

    def _blocks(self, stream: io.BufferedReader, idle: Callable[[], None]) -> Iterator[Block]:
        start = stream.peek()
        for signature, kind in _UNREADABLE.items():
            if start.startswith(signature):
                raise UnreadableFile(f"it is {kind}")
        if not start.startswith(parquet.SIGNATURE) or start[4:8].decode("latin-1").isprintable():
            return self._text_blocks(read_lines(read_chunks(stream, idle), self._config))
        if self.live or self._path is None:
            raise UnreadableFile("Parquet cannot come through a pipe: give the file's name")
        return parquet.read_blocks(self._path, self.source, self._config)

    def _text_blocks(self, batches: Iterator[Lines]) -> Iterator[Block]:
        """Reads ahead to tell the kind: on a pipe, no further than it must."""
        seen: list[Lines] = []
        head: list[str] = []
        for lines in batches:
            seen.append(lines)
            head += lines.texts
            if self._is_json(head):
                return read_json(chain(seen, batches), self.source, self._config)
            enough = len(head) >= SAMPLE_ROWS + HEAD_ROWS or sum(map(len, head)) > _HEAD_LENGTH
            if enough or (self.live and self._shows_table(head)):
                break
        if len(head) < HEAD_ROWS and not any(map(str.strip, head)):
            return iter(())
        return Delimited(head, self._config).blocks(chain(seen, batches), self.source, self.live)

    def _is_json(self, head: list[str]) -> bool:
        named = self._path is not None and _JSON_SUFFIXES.intersection(self._path.suffixes)
        return bool(named) or is_json([text for text in head if text.strip()][:ENOUGH_ROWS])

    def _shows_table(self, head: list[str]) -> bool:
        try:
            return len(head) >= HEAD_ROWS or Delimited(head, self._config).is_certain
        except UnreadableFile:
            return False


def read_events(path: Path | str, config: Config) -> Iterator[Batch]:
    """Events and dead letters from any kind of file, or from "-", a batch at a time."""
    file = Input(path, config)
    return map(file.read, file.blocks())
