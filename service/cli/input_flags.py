"""The flags that say how to read a file. Each overrides the `[input]` key that it sets."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

import typer

InputFlags = dict[str, object]

# key: flag, what it takes, whether it may be repeated, help
_FLAGS = {
    "label": ("--label", "COLUMN", False, "The true class. Left out, a column named label."),
    "stream": ("--stream", "COLUMN", True, "What names the machine that a reading is from."),
    "id": ("--id", "COLUMN", False, "What a late label refers to."),
    "time": ("--time", "COLUMN", True, "The time. Give it twice for a date and a time of day."),
    "features": ("--feature", "COLUMN", True, "Learn from this alone; repeat it, or use *."),
    "ignore": ("--ignore", "COLUMN", True, "Leave this out; repeat it, or use *."),
    "missing": ("--missing", "VALUE", True, 'A number that means "no reading", such as -999.'),
    "format": ("--format", "SHAPE", False, "Of JSON: bayestream, json, telegraf or senml."),
    "time_format": ("--time-format", "PATTERN", False, 'For times such as "%d/%m/%Y %H:%M".'),
    "timezone": ("--timezone", "ZONE", False, "Of times with no offset. Left out, UTC."),
    "delimiter": ("--delimiter", "CHARACTER", False, "Between cells, or tab. Left out, detected."),
    "decimal": ("--decimal", "MARK", False, "A point or a comma. Left out, detected."),
    "header": ("--header", "LINE", False, "The line of column names, or 0. Left out, detected."),
    "encoding": ("--encoding", "NAME", False, "Such as cp1252. Left out, UTF-8."),
}


def with_input_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the flags, whose values it gets together as its parameter `input_flags`."""

    @wraps(command)
    def gathering(**arguments: Any) -> None:
        flags = {key: arguments.pop(key) or None for key in _FLAGS}
        command(**arguments, input_flags=flags)

    own = signature(command)
    kept = [parameter for name, parameter in own.parameters.items() if name != "input_flags"]
    added = [_parameter(key, *flag) for key, flag in _FLAGS.items()]
    gathering.__signature__ = own.replace(parameters=kept + added)  # type: ignore[attr-defined]
    gathering.__annotations__ = {each.name: each.annotation for each in kept + added}
    return gathering


def _parameter(key: str, flag: str, metavar: str, repeats: bool, help: str) -> Parameter:
    option = typer.Option(flag, metavar=metavar, help=help)
    annotation = Annotated[list[str] | None, option] if repeats else Annotated[str | None, option]
    return Parameter(key, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
