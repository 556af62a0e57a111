"""A table's columns of text, to events."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from bayestream.schemas.config import Config
from bayestream.schemas.names import MAX_NAME_LENGTH
from bayestream.schemas.rejected import Rejected
from bayestream.service.dead_letters import dead_letter
from bayestream.service.files.block import Batch, UnreadableFile, wall_clock
from bayestream.service.files.numbers import decimal_mark, read_numbers
from bayestream.service.files.roles import ENOUGH_ROWS, Sample, assign_roles, joined
from bayestream.service.intake import observations
from bayestream.service.intake.columns import Columns, layout_fault
from bayestream.service.intake.refusal import Refusal, Refusals, not_a_number, quoted, too_long
from bayestream.service.intake.spelling import Spelling
from bayestream.service.journal import Source

SAMPLE_ROWS = 1000
_CELLS_FOR_DECIMAL_MARK = 100  # of each column


class Table:
    def __init__(
        self,
        source: Source,
        config: Config,
        names: list[str] | None,
        sample: Sample,
        usual_decimal: str | None,
        live: bool = False,
    ) -> None:
        self._source, self._config = source, config
        self._decimal: str | None = config.input.decimal
        self._usual_decimal = usual_decimal
        self.roles = assign_roles(
            _column_names(names or [""] * len(sample), named=bool(names)),
            sample,
            config.input,
            self._decimal or _likely_decimal(sample),
            named=bool(names),
            live=live,
        )
        self._check_names()
        self._decimal_of(sample)
        self._announced = False
        self._numbers_shown: Counter[int] = Counter()
        self._config = config.model_copy(update={"input": self.roles.input})
        self._spelling = Spelling(config)
        if self.roles.label is not None:
            self._spelling.learn(dict(Counter(sample[self.roles.label]).most_common()))

    def events(
        self,
        cells: Sample,
        lines: Sequence[int],
        original: Callable[[int], bytes],
        refusals: Refusals | None = None,
    ) -> Batch:
        """`refusals` are rows that the reader has found fault with already."""
        if not self._announced:
            self._announced = True
            self.roles.announce()
        columns = Columns(self._config, self._spelling, lines)
        columns.refusals.update(refusals or {})
        if lines:
            fill = self._fill_readings if self.roles.features else self._fill_labels
            fill(columns, cells, now := wall_clock())
            columns.rows["clock"] = now
        letters: list[Rejected] = []
        for row, refusal in sorted(columns.refusals.items()):
            letter = refusal.kind, refusal.reason, self._source, lines[row], original(row)
            named = self.roles.stream and refusal.kind == "invalid"
            letters.append(dead_letter(*letter, columns.stream_of(row) if named else None))
        return columns.events(self._source), letters

    def _fill_readings(self, columns: Columns, cells: Sample, now: int) -> None:
        roles = self.roles
        if roles.stream:
            columns.set_streams(self._texts(columns, cells, roles.stream))
        if roles.id is not None:
            columns.ids = self._texts(columns, cells, [roles.id])
        if roles.label is not None:
            columns.set_labels(self._labels(columns, cells, roles.label))
        columns.rows["time"] = now
        if roles.time:
            times = joined([cells[column] for column in roles.time], " ")
            columns.set_times(columns.read_times(roles.listed(roles.time), times), now)

        decimal = self._decimal_of(cells)
        features = {}
        for column in roles.features:
            name = roles.names[column]
            values, texts = read_numbers(cells[column], decimal)
            for row in self._faults(column, values, texts) if column in roles.unproven else texts:
                columns.refusals.setdefault(row, not_a_number(name, cells[column][row]))
            if column not in roles.unproven or not np.isnan(values).all():
                features[name] = values
        values = np.array(list(features.values())).T.ravel()
        columns.set_features(np.zeros(len(columns.rows), np.intp), [tuple(features)], values)

    def _faults(self, column: int, values: NDArray[np.float64], texts: list[int]) -> list[int]:
        """A column that the sample left open may hold notes, until it has shown enough numbers."""
        shown = self._numbers_shown[column] + np.cumsum(~np.isnan(values))
        self._numbers_shown[column] = int(shown[-1])
        return [row for row in texts if shown[row] >= ENOUGH_ROWS]

    def _fill_labels(self, columns: Columns, cells: Sample, now: int) -> None:
        taken = self.roles.taken()
        sources = {role: taken[role] for role in ("stream", "id", "label") if taken[role]}
        sources |= dict(zip(("from", "to"), ([at] for at in self.roles.period), strict=False))
        texts = [self._texts(columns, cells, chosen) for chosen in sources.values()]
        messages = [dict(zip(sources, row, strict=True)) for row in zip(*texts, strict=True)]
        observations.fill(columns, messages, set(sources), np.full(len(messages), now))

    def _labels(self, columns: Columns, cells: Sample, column: int) -> list[str]:
        labels = self._texts(columns, cells, [column])
        distinct = dict.fromkeys(labels)
        self._spelling.learn(distinct)
        if self._decimal != "." and "," in "".join(distinct):
            return [_with_point(label) for label in labels]
        return labels

    def _texts(self, columns: Columns, cells: Sample, chosen: list[int]) -> list[str]:
        texts = joined([cells[column] for column in chosen], "/")
        if max(map(len, texts)) > MAX_NAME_LENGTH or not _is_text("".join(texts)):
            field = self.roles.listed(chosen)
            for row, text in enumerate(texts):
                if len(text) > MAX_NAME_LENGTH:
                    columns.refusals.setdefault(row, too_long(field))
                elif not _is_text(text):
                    refusal = Refusal(f"{field}: {_NOT_TEXT}", "malformed")
                    columns.refusals.setdefault(row, refusal)
        return texts

    def _decimal_of(self, cells: Sample) -> str:
        """The first numbers with a fraction settle the mark, which may be long after the start."""
        if self._decimal is None:
            marked = (_with_marks(cells[column]) for column in self.roles.features)
            self._decimal = decimal_mark(chain.from_iterable(marked), self._usual_decimal)
        return self._decimal or "."

    def _check_names(self) -> None:
        names = self.roles.names
        used = [names[at] for at in chain(self.roles.features, *self.roles.taken().values())]
        features = tuple(names[column] for column in self.roles.features)
        if odd := next((name for name in features if not _is_text(name)), None):
            raise UnreadableFile(f"the column name {quoted(odd)} is {_NOT_TEXT}")
        if fault := layout_fault(features, self._config.limits.features):
            raise UnreadableFile(fault.reason)
        counts = Counter(names)
        if twice := next((name for name in used if counts[name] > 1), None):
            raise UnreadableFile(
                f"two columns are named {quoted(twice)}: rename one, or --ignore both"
            )


_NOT_TEXT = "not in the file's encoding (give that with --encoding, such as cp1252)"


def _column_names(header: list[str], named: bool) -> list[str]:
    """pandas and R leave their row numbers without a name."""
    blank = "unnamed_{}" if named else "column_{}"
    return [" ".join(name.split()) or blank.format(at + 1) for at, name in enumerate(header)]


def _likely_decimal(sample: Sample) -> str:
    """Enough to tell numbers from text. Doubts are raised later, for the features alone."""
    try:
        return decimal_mark(chain.from_iterable(map(_with_marks, sample)), ".") or "."
    except UnreadableFile:
        return "."


def _with_marks(cells: Sequence[str]) -> list[str]:
    text = "".join(cells)
    if "." not in text and "," not in text:
        return []
    marked = (cell for cell in dict.fromkeys(cells) if "." in cell or "," in cell)
    return list(islice(marked, _CELLS_FOR_DECIMAL_MARK))


def _with_point(label: str) -> str:
    return label.replace(",", ".") if label.replace(",", "", 1).lstrip("-").isdigit() else label


def _is_text(text: str) -> bool:
    """False if it holds bytes that did not decode."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
