"""CSV, TSV and their kin."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, repeat

from bayestream.schemas.config import Config
from bayestream.service.files.block import Batch, Block, UnreadableFile
from bayestream.service.files.heading import HEAD_ROWS, find_delimiter, find_heading
from bayestream.service.files.lines import Lines, as_bytes
from bayestream.service.files.table import SAMPLE_ROWS, Table
from bayestream.service.intake.refusal import Refusal, Refusals
from bayestream.service.journal import Source

MAX_LINES_IN_A_ROW = 20
"""A quote that is open for longer is a stray one, and costs only its own line."""


class Delimited:
    """A table whose first lines have been seen."""

    def __init__(self, head: list[str], config: Config) -> None:
        """Raises UnreadableFile if `head` does not show a table."""
        self._config = config
        self.delimiter = config.input.delimiter or find_delimiter(head[:HEAD_ROWS])
        self._reader = partial(csv.reader, delimiter=self.delimiter, skipinitialspace=True)
        self._width = 0
        lines, records, _ = self._records(1, head[: SAMPLE_ROWS + HEAD_ROWS], ended=True)
        filled = {
            line: row
            for line, row in zip(lines, map(self._row, records), strict=True)
            if any(map(str.strip, row))
        }
        lines, rows = list(filled), list(filled.values())
        self._names, self._width, header, body = find_heading(rows[:HEAD_ROWS], lines, config.input)
        self._header = None if header is None else rows[header]
        self._notes = _notes(lines, header, body)
        self._first_line = lines[body] if body < len(lines) else 0
        self._sample = [row for row in rows[body:] if len(row) == self._width][:SAMPLE_ROWS]
        if not self._sample:
            raise UnreadableFile("it has column names, and no rows")
        # A lone cell could be a broken JSON line, and a lone row a note above the table.
        self.is_certain = self._names is not None or (len(self._sample) > 1 and self._width > 1)

    def blocks(self, batches: Iterator[Lines], source: Source, live: bool) -> Iterator[Block]:
        # Those who write semicolons mostly write decimal commas, so there 1.234 is in doubt.
        usual = None if self.delimiter == ";" else "."
        sample = list(zip(*self._sample, strict=True))
        table = Table(source, self._config, self._names, sample, usual, live)
        table.roles.notes += self._notes
        parse = partial(self._parse, table)

        waiting = Lines(self._first_line, [])
        for first, texts, ended in chain(batches, [Lines(0, [], ended=False)]):
            texts = waiting.texts + texts[max(0, waiting.first - first) :]
            lines, records, used = self._records(waiting.first, texts, not ended)
            waiting = Lines(waiting.first + used, texts[used:])
            block = Block(lines, records, parse, roles=table.roles)
            whole = len(records) - bool(first and not ended and records)
            if whole:
                yield block.before(whole)
            if whole < len(records):
                yield replace(block.after(whole), ended=False)

    def _records(
        self, first: int, texts: list[str], ended: bool
    ) -> tuple[Sequence[int], list[str], int]:
        """Joins the lines of rows that have a line break in quotes. Also counts the lines used."""
        if '"' not in "".join(texts) or not any(text.count('"') % 2 for text in texts):
            return range(first, first + len(texts)), texts, len(texts)
        lines, records, used = [], [], 0
        while used < len(texts):
            span = self._span(texts[used : used + MAX_LINES_IN_A_ROW])
            if span is None and not ended and len(texts) - used < MAX_LINES_IN_A_ROW:
                break
            lines.append(first + used)
            records.append("\n".join(texts[used : used + (span or 1)]))
            used += span or 1
        return lines, records, used

    def _span(self, texts: list[str]) -> int | None:
        """How many lines the first row takes, or None if its quotes are still open after all."""
        reader = self._reader(texts, strict=True)
        try:
            cells = len(next(reader))
        except csv.Error as error:
            return None if "end of data" in str(error) else 1
        return reader.line_num if self._width in (0, cells) else 1

    def _row(self, record: str) -> list[str]:
        with suppress(csv.Error):
            return next(self._reader([record.strip() if self.delimiter == " " else record]))
        return [record[:100]]

    def _parse(self, table: Table, lines: Sequence[int], records: Sequence[str]) -> Batch:
        refusals: Refusals = {}
        cells = self._regular_cells(records)
        if cells is None:
            lines, records, rows = self._irregular_rows(lines, records, refusals)
            cells = list(chain.from_iterable(rows))
        columns = [cells[column :: self._width] for column in range(self._width)]
        return table.events(columns, lines, lambda row: as_bytes(records[row]), refusals)

    def _regular_cells(self, records: Sequence[str]) -> list[str] | None:
        """The cells of all the rows at once, unless one of them needs a closer look."""
        gaps, text = self._width - 1, self.delimiter.join(records)
        repeats_header = self._header is not None and max(self._header, key=len) in text
        if max(map(len, records)) > self._config.limits.message_bytes or "\ufeff" in text:
            return None
        if not ('"' in text or f"{self.delimiter} " in text or repeats_header):
            # Splitting gives what the reader would, in a third of the time.
            counts = list(map(str.count, records, repeat(self.delimiter)))
            regular = counts.count(gaps) == len(records) and self.delimiter * gaps not in records
            return text.split(self.delimiter) if regular else None
        try:
            rows = list(self._reader(records, strict=True))
        except csv.Error:
            return None
        regular = list(map(len, rows)).count(self._width) == len(records)
        if not regular or [""] * self._width in rows or self._header in rows:
            return None
        return list(chain.from_iterable(rows))

    def _irregular_rows(
        self, lines: Sequence[int], records: Sequence[str], refusals: Refusals
    ) -> tuple[list[int], list[str], list[list[str]]]:
        """Drops empty rows, comments and repeats of the header. A faulty row is left blank."""
        kept: tuple[list[int], list[str], list[list[str]]] = [], [], []
        for line, record in zip(lines, records, strict=True):
            row = self._row(record.removeprefix("\ufeff"))
            if row == self._header or not any(map(str.strip, row)):
                continue
            if fault := self._fault(record, row):
                if record.startswith("# "):
                    continue
                refusals[len(kept[0])], row = fault, [""] * self._width
            kept[0].append(line)
            kept[1].append(record)
            kept[2].append(row[: self._width])
        return kept

    def _fault(self, record: str, row: list[str]) -> Refusal | None:
        if len(record) > (most := self._config.limits.message_bytes):
            return Refusal(f"the row is longer than [limits] message_bytes, {most:d}", "limit")
        if '"' in record and self._span([record]) is None:
            return Refusal("the row has a quote that is never closed", "malformed")
        if len(row) < self._width or any(map(str.strip, row[self._width :])):
            return Refusal(f"the row has {len(row)} cells, not {self._width}", "malformed")
        return None


def _notes(lines: Sequence[int], header: int | None, body: int) -> list[str]:
    if header is None:
        return ["found no header, so columns go by their place (see --header)"]
    notes = [f"the header is line {lines[header]} (see --header)"] * (header > 0)
    return notes + [f"line {lines[body - 1]} is taken for units"] * (body > header + 1)
