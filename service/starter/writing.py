"""The configuration, as TOML that a person can edit."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any

from bayestream.schemas.config import Config
from bayestream.service.errors import UserError
from bayestream.service.starter.guesses import Setting, Settings
from bayestream.service.starter.survey import Survey

_WIDTH = 96
_MOST_CLASSES_IN_A_TABLE = 12


def write_config(
    name: str, settings: Settings, found: Survey, config: Config, topic: str | None
) -> str:
    if len(found.classes) > config.limits.classes:
        raise UserError(
            f"the label has {len(found.classes):,} values, too many for classes: see --label"
        )
    if found.sentinels:
        values = [*config.input.missing, *found.sentinels]
        settings = settings | {"missing": Setting(values, 'a guess: these mean "no reading"')}
    kafka = {"bootstrap_server": Setting(config.kafka.bootstrap_server), "input": Setting(topic)}
    sections = [
        _summary(name, found),
        _section("kafka", kafka) if topic else [],
        _section("input", settings),
        _loss(found),
        _labels(found),
    ]
    return "\n\n".join(filter(None, map("\n".join, sections))) + "\n"


def _summary(name: str, found: Survey) -> Iterator[str]:
    streams = f" in {len(found.streams):,} streams" if len(found.streams) > 1 else ""
    yield from _comment(f"From {name}: {found.readings:,} readings{streams}.")
    if found.rejected:
        yield from _comment(f"{found.rejected:,} were rejected. The first: {found.first_fault}")


def _section(name: str, settings: Settings) -> Iterator[str]:
    if settings:
        yield f"[{name}]"
    for key, (value, comment, certain) in settings.items():
        yield from _comment(comment[:1].upper() + comment[1:])
        yield f"{'' if certain else '# '}{key} = {_value(value)}"


def _loss(found: Survey) -> Iterator[str]:
    seen = ", ".join(f"{_value(name)} {count:,}" for name, count in found.classes.most_common())
    yield from _comment(f"Labels seen: {seen or 'none'}.")
    yield "# What each action costs, by true class. The cheapest on average is taken."
    classes = sorted(found.classes)
    if not 2 <= len(classes) <= _MOST_CLASSES_IN_A_TABLE:
        yield "# [loss]"
        yield "# run = {ok = 0, fault = 100}"
        yield "# stop = {ok = 20, fault = 0}"
        yield "# inspect = 2"
        return
    yield "# Here every mistake costs 1: put in your own actions and prices."
    yield "[loss]"
    for action in classes:
        losses = ", ".join(f"{_key(name)} = {int(name != action)}" for name in classes)
        yield f"{_key(action)} = {{{losses}}}"
    yield "# inspect = 0.1  # an action that costs the same whatever the class"


def _labels(found: Survey) -> Iterator[str]:
    if 2 * found.classes.total() < found.readings:
        yield "# Most readings have no label. If only faults get one, learn the rest as normal:"
        yield "# [labels]"
        yield '# unlabelled = "ok"'
        yield '# after = "24h"'


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(_escaped(text), _WIDTH, break_on_hyphens=False)]


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name) else _value(name)


def _value(value: Any) -> str:
    if isinstance(value, str):
        return '"' + _escaped(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'
    if not isinstance(value, list):
        return str(value)
    lines = [""]
    for item in map(_value, value):
        if lines[-1] and len(lines[-1]) + len(item) > _WIDTH - 16:
            lines.append("")
        lines[-1] += f" {item},"
    if len(lines) == 1:
        return f"[{lines[0].strip(' ,')}]"
    return "\n".join(["[", *(f"   {line}" for line in lines), "]"])


def _escaped(text: str) -> str:
    """Neither TOML nor a terminal may be given control characters."""
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)
