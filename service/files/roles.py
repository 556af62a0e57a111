"""What each of a table's columns is for."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

import numpy as np

from bayestream.schemas.config.input import InputConfig
from bayestream.service.files.block import UnreadableFile
from bayestream.service.files.dates import date_pattern
from bayestream.service.files.numbers import is_number, read_numbers
from bayestream.service.intake.fields import TIME_NAMES, bookkeeping, matches, running_count
from bayestream.service.intake.refusal import Refusals, quoted
from bayestream.service.intake.times import UNSTATED, read_times

log = logging.getLogger(__name__)

_TEXTS_PER_NUMBER = 4  # with fewer, the column is a feature and its text makes dead letters

ENOUGH_ROWS = 20
"""A pattern in fewer rows than this may be chance."""

EARLIEST_LIKELY = 10**14  # µs, in 1973: smaller numbers are elapsed time, or a spreadsheet's days

_ADVICE = {
    "a time": "see --time, --time-format and --feature",
    "an id": "see --id, --stream and --feature",
    "a counter": "see --id and --feature",
    "text": "see --stream and --label",
}

Sample = Sequence[Sequence[str]]  # [column][row]


@dataclass
class Roles:
    """Columns by their place."""

    names: list[str]
    sample: Sample
    decimal: str
    input: InputConfig  # with the pattern of the times, if one had to be found
    stream: list[int] = field(default_factory=list)
    time: list[int] = field(default_factory=list)
    id: int | None = None
    label: int | None = None
    period: list[int] = field(default_factory=list)  # from and to
    features: list[int] = field(default_factory=list)
    unproven: set[int] = field(default_factory=set)  # features with no number in the sample
    left_out: dict[int, str] = field(default_factory=dict)  # and why
    notes: list[str] = field(default_factory=list)

    def taken(self) -> dict[str, list[int]]:
        single = {"id": self.id, "label": self.label}
        return {"stream": self.stream, "time": self.time, "period": self.period} | {
            role: [] if column is None else [column] for role, column in single.items()
        }

    def find(self, name: str) -> int | None:
        """By name in any letter case, or by place: 1, 2, … or `last`."""
        places = [*map(str, range(1, len(self.names) + 1))]
        for spellings in (self.names, [each.casefold() for each in self.names], places):
            for wanted in (name, name.strip().casefold()):
                if wanted in spellings:
                    return spellings.index(wanted)
        return len(self.names) - 1 if name == "last" else None

    def require(self, name: str, flag: str) -> int:
        column = self.find(name)
        if column is None:
            raise self.lacks(name, flag)
        return column

    def lacks(self, name: str, flag: str) -> UnreadableFile:
        meant = get_close_matches(name, self.names, n=1)
        advice = f"did you mean {quoted(meant[0])}?" if meant else f"it has {self.listed()}"
        return UnreadableFile(f"there is no column {quoted(name)} for {flag}: {advice}")

    def listed(self, columns: Sequence[int] | None = None) -> str:
        chosen = range(len(self.names)) if columns is None else columns
        more = f" and {len(chosen) - 40} more" if len(chosen) > 40 else ""
        return ", ".join(quoted(self.names[column]) for column in chosen[:40]) + more

    def announce(self) -> None:
        for note in self.notes:
            log.info("%s", note)
        for role, columns in ({"features": self.features} | self.taken()).items():
            if columns:
                log.info("%s: %s", role, self.listed(columns))
        for why in dict.fromkeys(self.left_out.values()):
            columns = [column for column, its in self.left_out.items() if its == why]
            log.info("left out %s: %s", self.listed(columns), why)
        if self.label is None:
            log.info("no column is the label: name one with --label")


def assign_roles(
    names: list[str],
    sample: Sample,
    config: InputConfig,
    decimal: str,
    named: bool = True,
    live: bool = False,
) -> Roles:
    """`named` says that the table has a header, and `live` that more rows could not be awaited."""
    roles = Roles(names, sample, decimal, config)
    roles.stream = [roles.require(name, "--stream") for name in config.stream]
    roles.time = [roles.require(name, "--time") for name in config.time]
    roles.id = roles.require(config.id, "--id") if config.id else None
    roles.label = roles.find(config.label) if config.label else None
    _assign_by_name(roles)
    if config.label and roles.find(config.label) is None and not _is_unlabelled(roles):
        raise roles.lacks(config.label, "--label")
    if not named and roles.label is None and not any(map(is_number, sample[-1])):
        roles.label = _free(roles, "last")
    if config.features:
        _take_configured_features(roles)
    else:
        _take_measurements(roles, live)
    _take_as_labels(roles, live)
    if not (roles.features or roles.period or None not in (roles.id, roles.label)):
        raise UnreadableFile(
            f"none of its columns is a feature ({roles.listed()}): choose them with --feature, "
            "or see --delimiter and --header"
        )
    if config.time and (fault := read_as_times(roles, roles.time, UNSTATED)):
        raise UnreadableFile(fault)
    return roles


def joined(columns: Sequence[Sequence[str]], between: str) -> list[str]:
    stripped = [map(str.strip, column) for column in columns]
    if len(stripped) == 1:
        return list(stripped[0])
    return list(map(str.strip, map(between.join, zip(*stripped, strict=True))))


def _spare(roles: Roles) -> list[int]:
    taken = {column for columns in roles.taken().values() for column in columns}
    return [column for column in range(len(roles.names)) if column not in taken]


def _free(roles: Roles, name: str) -> int | None:
    """The column of that name, unless the settings have another use for it."""
    column = roles.find(name)
    if column is None or column not in _spare(roles):
        return None
    claimed = name in map(str.casefold, roles.input.features)
    return None if claimed or matches(roles.names[column], roles.input.ignore) else column


def _is_unlabelled(roles: Roles) -> bool:
    """No column is left that could be the label, so the settings also serve new readings."""
    names = (roles.names[column] for column in _spare(roles))
    return roles.label is None and all(
        matches(name, roles.input.features) or bookkeeping(name) for name in names
    )


def _assign_by_name(roles: Roles) -> None:
    if roles.label is None:
        roles.label = _free(roles, "label")
    if not roles.stream and (stream := _free(roles, "stream")) is not None:
        roles.stream = [stream]
    if roles.id is None and (column := _free(roles, "id")) is not None:
        roles.id = None if _names_devices(roles, column) else column
    if not roles.time:
        found = {name: _free(roles, name) for name in TIME_NAMES}
        choices = [[found["date"], found["time"]], *([column] for column in found.values())]
        for choice in choices:
            columns = [column for column in choice if column is not None]
            if columns == choice and read_as_times(roles, columns, EARLIEST_LIKELY) is None:
                roles.time = columns
                return


def _names_devices(roles: Roles, column: int) -> bool:
    """An id that keeps coming back in a stream would make equal readings look like retries."""
    rows = zip(*(roles.sample[each] for each in (column, *roles.stream)), strict=True)
    ids = [row for row in rows if row[0]]
    return len(ids) >= ENOUGH_ROWS and 4 * len(set(ids)) < len(ids)


def read_as_times(roles: Roles, columns: list[int], earliest: int) -> str | None:
    """Notes the pattern that the columns need, or returns why most of their rows are no times."""
    cells = joined([roles.sample[column] for column in columns], " ")
    refusals: Refusals = {}
    times = read_times(roles.listed(columns), cells, roles.input, refusals)
    if len(refusals) <= np.count_nonzero(times != UNSTATED):
        return "too early" if UNSTATED < times.max() < earliest else None
    if not roles.input.time_format and (pattern := date_pattern(cells)):
        roles.input = roles.input.model_copy(update={"time_format": pattern})
        roles.notes.append(f'times are read as "{pattern}" (see --time-format)')
        return None
    return next(iter(refusals.values())).reason


def _take_configured_features(roles: Roles) -> None:
    chosen = set()
    for pattern in roles.input.features:
        found = {column for column, name in enumerate(roles.names) if matches(name, [pattern])}
        if not found:
            raise roles.lacks(pattern, "--feature")
        chosen |= found
    for column in _spare(roles):
        if column in chosen and not matches(roles.names[column], roles.input.ignore):
            roles.features.append(column)
        else:
            roles.left_out[column] = "not among the features that were chosen"


def _take_measurements(roles: Roles, live: bool) -> None:
    ignored = {roles.find(name) for name in roles.input.ignore}
    switches = set()
    for column in _spare(roles):
        name = roles.names[column]
        values, texts = read_numbers(roles.sample[column], roles.decimal)
        values = values[np.isfinite(values)]
        if column in ignored or matches(name, roles.input.ignore):
            roles.left_out[column] = "ignored"
        elif kind := bookkeeping(name):
            roles.left_out[column] = f"the name suggests {kind} ({_ADVICE[kind]})"
        elif len(texts) > _TEXTS_PER_NUMBER * len(values) and not (
            live and len(roles.sample[column]) < ENOUGH_ROWS
        ):
            roles.left_out[column] = f"text, not numbers ({_ADVICE['text']})"
        elif len(values) >= ENOUGH_ROWS and (kind := running_count(values)):
            roles.left_out[column] = f"the values rise like {kind} ({_ADVICE[kind]})"
        else:
            roles.features.append(column)
            if not len(values):
                roles.unproven.add(column)
            elif len(values) >= ENOUGH_ROWS and np.isin(values, (0, 1)).all():
                switches.add(column)
    _leave_out_other_labels(roles, switches)


def _leave_out_other_labels(roles: Roles, switches: set[int]) -> None:
    """Tables put outcomes after measurements, and another outcome would give the label away."""
    if roles.label is None:
        return
    later = [column for column in roles.features if column > roles.label]
    if len(later) < len(roles.features) and switches.issuperset(later):
        for column in later:
            roles.features.remove(column)
            roles.left_out[column] = "0 or 1 after the label, like more labels (see --feature)"


def _take_as_labels(roles: Roles, live: bool) -> None:
    """A table may hold nothing but labels, for periods or by id."""
    if roles.label is None or roles.input.features:
        return
    period = [column for name in ("from", "to") if (column := _free(roles, name)) is not None]
    measured = set(roles.features) - (set() if live else roles.unproven)
    if len(period) == 2:
        roles.period = period
    elif measured or roles.id is None:
        return
    roles.features = []
    roles.left_out = dict.fromkeys(_spare(roles), "this is a table of labels (see --feature)")
