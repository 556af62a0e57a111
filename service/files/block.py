"""What every kind of file is read as."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from bayestream.schemas.rejected import Rejected
from bayestream.service.errors import UserError
from bayestream.service.journal import Events

if TYPE_CHECKING:
    from bayestream.service.files.roles import Roles

Batch = tuple[Events, list[Rejected]]


class UnreadableFile(UserError):
    """The file cannot be read any further. The blocks that it gave before are sound."""


@dataclass(frozen=True, slots=True)
class Block:
    """Some records of a file. They are parsed on demand, since a rerun skips most of them."""

    lines: Sequence[int]  # where each starts
    records: Sequence[Any]  # as the file's kind holds them
    parse: Callable[[Sequence[int], Sequence[Any]], Batch]
    ended: bool = True  # False for a last line that may still be being written
    roles: "Roles | None" = None  # of a table's columns

    def read(self) -> Batch:
        return self.parse(self.lines, self.records)

    def before(self, count: int) -> Self:
        return replace(self, lines=self.lines[:count], records=self.records[:count])

    def after(self, count: int) -> Self:
        return replace(self, lines=self.lines[count:], records=self.records[count:])


def wall_clock() -> int:
    return time.time_ns() // 1000
