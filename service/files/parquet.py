"""Parquet. Its columns are read as text, so that it follows the same rules as CSV."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import orjson
from arro3.core import Array, DataType
from arro3.io import read_parquet

from bayestream.schemas.config import Config
from bayestream.service.files.block import Batch, Block, UnreadableFile
from bayestream.service.files.table import SAMPLE_ROWS, Table
from bayestream.service.journal import Source

SIGNATURE = b"PAR1"

Row = tuple[str, ...]


def read_blocks(path: Path, source: Source, config: Config) -> Iterator[Block]:
    """Rows are numbered from 1, in place of lines."""
    batches = _batches(path)
    names, sample = next(batches, ([], []))
    if not sample:
        return
    columns = list(zip(*sample[:SAMPLE_ROWS], strict=True))
    table = Table(source, config, names, columns, usual_decimal=".")
    first = 1
    for _, rows in chain([(names, sample)], batches):
        yield Block(
            range(first, first + len(rows)), rows, partial(_parse, table), roles=table.roles
        )
        first += len(rows)


def _parse(table: Table, lines: Sequence[int], rows: Sequence[Row]) -> Batch:
    def original(row: int) -> bytes:
        return orjson.dumps(dict(zip(table.roles.names, rows[row], strict=True)))

    return table.events(list(zip(*rows, strict=True)), lines, original)


def _batches(path: Path) -> Iterator[tuple[list[str], list[Row]]]:
    with path.open("rb") as file:
        file.seek(-len(SIGNATURE), os.SEEK_END)
        if file.read() != SIGNATURE:
            raise UnreadableFile("it is Parquet that is cut short, or still being written")
    try:
        for batch in read_parquet(path):
            if batch.num_rows:
                yield batch.column_names, list(zip(*map(_as_text, batch.columns), strict=True))
    except (KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # the library panics on damage, which is no Exception
        raise UnreadableFile(f"it cannot be read as Parquet: {error}") from None


def _as_text(column: Array) -> list[str]:
    if DataType.is_nested(column.type) or DataType.is_fixed_size_binary(column.type):
        return ["(not a single value)"] * len(column)
    texts = column.cast(DataType.string()).to_pylist()
    return [text or "" for text in texts] if column.null_count or None in texts else texts
