"""State in a folder: a manifest, and the chunks that it names.

A checkpoint writes its new chunks, then replaces the manifest, and only then deletes old chunks.
So a kill or a full disk at any moment leaves the last whole checkpoint.
"""

import fcntl
import os
import re
from collections.abc import Mapping
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import orjson
from pydantic import ValidationError

from bayestream.schemas.state import Manifest
from bayestream.service import journal
from bayestream.service.errors import StateError
from bayestream.service.framing import check_version, frame, unframe
from bayestream.service.learner import Learner
from bayestream.service.state import checkpoint
from bayestream.service.state.bookmarks import Bookmark

_FILES = "files"  # the part that the folder adds to the learner's
_CHUNK_NAME = re.compile(r"[0-9a-f]{32}(\.new)?")


class LastLine(NamedTuple):
    """A file's last line, which had no line break and so may have been half written.

    It is stored beside the learner's state, unlearned, so that the whole line can replace it.
    """

    bookmark: Bookmark
    entries: list[journal.Entry]

    def teach(self, learner: Learner) -> None:
        for entry in self.entries:
            learner.apply(entry)


class StateFolder:
    """A context manager, which keeps other processes out."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.bookmarks: list[Bookmark] = []
        self._manifest, self._chunks = path / "manifest.json", path / "chunks"

    def __enter__(self) -> Self:
        if self.path.exists() and not self.path.is_dir():
            raise StateError(f"{self.path} is not a folder")
        self.path.mkdir(parents=True, exist_ok=True)
        self._lock = (self.path / "lock").open("a")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise StateError(f"{self.path} is in use by another bayestream process") from None
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()

    def load(self) -> Learner | None:
        """The learner with all that it has taken, or None if nothing is stored yet."""
        learner, last = self.load_apart()
        if learner and last:
            last.teach(learner)
        return learner

    def load_apart(self) -> tuple[Learner | None, LastLine | None]:
        try:
            parts = self._read()
            if parts is None:
                return None, None
            (bookmarks, last, names), blobs = unframe(parts.pop(_FILES, b""))
            if names != sorted(parts):
                raise StateError(f"the checkpoint is damaged: {self._manifest.name} has changed")
            self.bookmarks = [Bookmark(**fields) for fields in bookmarks]
            line = last and LastLine(Bookmark(**last), list(map(journal.decode, blobs.values())))
            return Learner.restore(parts), line
        except StateError as error:
            raise StateError(f"{self.path}: {error}; it was left as it is") from None

    def save(self, learner: Learner) -> None:
        self.store(learner.snapshot())

    def store(self, snapshot: Mapping[str, bytes], last: LastLine | None = None) -> None:
        fields = [
            list(map(asdict, self.bookmarks)),
            last and asdict(last.bookmark),
            sorted(snapshot),
        ]
        records = chain.from_iterable(map(journal.encode, last.entries if last else ()))
        files = frame(fields, {str(place): record for place, record in enumerate(records)})
        manifest, chunks = checkpoint.split({**snapshot, _FILES: files})
        if not self._manifest.exists():
            # From here on a manifest is always there, so its absence shows damage.
            _write(self._manifest, Manifest(parts={}).model_dump_json().encode())
            _sync(self.path)
        self._chunks.mkdir(exist_ok=True)
        present = self._chunk_names()
        for key in chunks.keys() - present:
            _write(self._chunks / key, chunks[key])
        _sync(self._chunks)
        _write(self._manifest, manifest.model_dump_json().encode())
        _sync(self.path)
        for name in present - chunks.keys():
            (self._chunks / name).unlink(missing_ok=True)

    def _read(self) -> dict[str, bytes] | None:
        if not self._manifest.exists():
            if self._chunk_names():
                raise StateError(f"the checkpoint is damaged: {self._manifest.name} is missing")
            return None
        try:
            fields = orjson.loads(self._manifest.read_bytes())
            check_version(fields["version"])  # first, for a later release may add fields
            manifest = Manifest.model_validate(fields)
        except (orjson.JSONDecodeError, ValidationError, KeyError, TypeError):
            raise StateError(f"{self._manifest.name} is damaged, or is not ours") from None
        present = manifest.chunks() & self._chunk_names()
        parts = checkpoint.join(
            manifest, {key: (self._chunks / key).read_bytes() for key in present}
        )
        return parts or None

    def _chunk_names(self) -> set[str]:
        return {path.name for path in self._chunks.glob("*") if _CHUNK_NAME.fullmatch(path.name)}


def _write(path: Path, data: bytes) -> None:
    draft = path.with_name(f"{path.name}.new")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
