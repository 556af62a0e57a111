"""How far each file has been read. A file is known by what it holds, whatever its name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from operator import eq
from typing import Any

from xxhash import xxh3_128, xxh3_128_hexdigest

from bayestream.service.errors import StateError

OPENING_RECORDS = 16
SHARED_RECORDS = 12
"""Files that agree in this many of their first distinct records are versions of one file."""


@dataclass(frozen=True)
class Bookmark:
    file: str
    count: int  # of the whole records that were read
    digest: str  # of those
    opening: list[str] | None  # the digests of the first few distinct ones, if there were enough
    untaught_with: str | None = None  # if it had no labels, the label column that was looked for
    last_length: int = 0  # of a further line, which was taken although it had no line break
    last_digest: str = ""

    def with_last(self, record: Any) -> "Bookmark":
        return replace(self, last_length=len(str(record)), last_digest=_digest([record]))

    def without_last(self) -> "Bookmark":
        return replace(self, last_length=0, last_digest="")

    def opens_like(self, opening: list[str]) -> bool:
        return sum(map(eq, self.opening or (), opening)) >= SHARED_RECORDS

    def continues_with(self, record: Any) -> bool:
        return _digest([str(record)[: self.last_length]]) == self.last_digest


class Trail:
    """The records of one file that have gone by."""

    def __init__(self) -> None:
        self.count = 0
        self._hash = xxh3_128()
        self._opening: dict[Any, None] = {}

    def follow(self, records: Sequence[Any]) -> None:
        self.count += len(records)
        self._hash.update(_as_bytes(records))
        for record in records:
            if len(self._opening) == OPENING_RECORDS:
                break
            self._opening[record] = None

    def bookmark(self, file: str) -> Bookmark:
        is_whole = len(self._opening) == OPENING_RECORDS
        opening = [_digest([record])[:12] for record in self._opening] if is_whole else None
        return Bookmark(file, self.count, self._hash.hexdigest(), opening)


def find_bookmark(
    bookmarks: Sequence[Bookmark], batches: Iterable[Sequence[Any]], file: str
) -> Bookmark | None:
    """The furthest bookmark that the file's records agree with."""
    waiting = sorted(bookmarks, key=lambda bookmark: bookmark.count, reverse=True)
    trail, found, relatives = Trail(), None, None
    for records in batches:
        while records:
            if waiting and waiting[-1].count == trail.count:
                found = _furthest(found, waiting.pop(), trail, records[0])
                continue
            step = waiting[-1].count - trail.count if waiting else len(records)
            trail.follow(records[:step])
            records = records[step:]
        if relatives is None and (opening := trail.bookmark(file).opening):
            relatives = [each for each in bookmarks if each.opens_like(opening)]
            waiting = [each for each in waiting if each.opening in (opening, None)]
        if relatives is not None and not waiting:
            break
    for bookmark in waiting:
        found = _furthest(found, bookmark, trail, "")
    if relatives and found not in relatives:
        raise StateError(
            f"{file} starts like {relatives[0].file}, of which {relatives[0].count:,} records have "
            "been read, but it is shorter or was edited, so rows could be learned twice: "
            "use another --state folder, or pipe in only the new rows"
        )
    return found


def _furthest(
    found: Bookmark | None, candidate: Bookmark, trail: Trail, following: Any
) -> Bookmark | None:
    agrees = trail.bookmark("").digest == candidate.digest and (
        not candidate.last_length or candidate.continues_with(following)
    )
    return candidate if agrees else found


def _as_bytes(records: Sequence[Any]) -> bytes:
    return "\n".join([*map(str, records), ""]).encode(errors="surrogateescape")


def _digest(records: Sequence[Any]) -> str:
    return xxh3_128_hexdigest(_as_bytes(records))
