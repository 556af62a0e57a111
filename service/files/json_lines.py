"""JSON Lines, and JSON that is laid out over several lines for people to read."""

import re
from collections.abc import Iterable, Iterator, Sequence

from bayestream.schemas.config import Config
from bayestream.service.files.block import Batch, Block, wall_clock
from bayestream.service.files.lines import Lines, as_bytes
from bayestream.service.intake import Intake, Records
from bayestream.service.journal import Source

_STARTS_JSON = re.compile(r"\s*(\{|\[\s*(\{|\]|$))")
_OPENERS = {"{", "["}


def is_json(texts: Sequence[str]) -> bool:
    return any(map(_STARTS_JSON.match, texts))


def read_json(batches: Iterable[Lines], source: Source, config: Config) -> Iterator[Block]:
    intake = Intake(config)

    def parse(lines: Sequence[int], texts: Sequence[str]) -> Batch:
        now = wall_clock()
        values = list(map(as_bytes, texts))
        records = Records(values, [None] * len(lines), lines, [now // 1000] * len(lines))
        return intake.take(source, records, now)

    documents = _Documents(config.limits.message_bytes)
    for first, texts, ended in batches:
        lines: Sequence[int] = range(first, first + len(texts))
        if documents.open or min(map(len, map(str.strip, texts))) <= 1:
            lines, texts = documents.gather(lines, texts)
        if texts:
            yield Block(lines, texts, parse, ended)
    if documents.open:
        yield Block(*documents.give_up(), parse, ended=False)


class _Documents:
    """Joins a lone `{` or `[`, the indented lines after it, and the one that closes it."""

    def __init__(self, most: int) -> None:
        self.open: list[str] = []
        self._first = self._size = 0
        self._most = most

    def gather(self, lines: Iterable[int], texts: Iterable[str]) -> tuple[list[int], list[str]]:
        found: list[tuple[int, str]] = []
        for line, text in zip(lines, texts, strict=True):
            if self.open and text[:1] not in " \t}]":
                found.append(self._close())  # it was a broken line, and must swallow no other
            if self.open:
                self._add(text)
                if text.startswith(("}", "]")):
                    found.append(self._close())
            elif text.rstrip() in _OPENERS:
                self._first, self._size, self.open = line, 1, [text.rstrip()]
            elif text.strip():
                found.append((line, text))
        return [line for line, _ in found], [text for _, text in found]

    def give_up(self) -> tuple[list[int], list[str]]:
        line, text = self._close()
        return [line], [text]

    def _add(self, text: str) -> None:
        if self._size <= self._most:
            self.open.append(text)
            self._size += len(text) + 1

    def _close(self) -> tuple[int, str]:
        text, self.open = "\n".join(self.open), []
        return self._first, text
