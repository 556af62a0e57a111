"""Reading the configuration from its file, the environment and flags, in rising precedence."""

import os
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from bayestream.schemas.config import Config
from bayestream.service.errors import UserError

_TYPE_NAME = re.compile(r"(dict|list|function-\w+)\[.*\]|constrained-\w+|str|float|\[key\]")


class _Settings(Config, BaseSettings):  # type: ignore[misc]
    """Tells pydantic-settings which variables there are."""


def load_config(path: Path | None = None, **flags: Mapping[str, object]) -> Config:
    """Flags come by section, as in `kafka={"bootstrap_server": ...}`. None means not given."""
    given = {
        section: {key: value for key, value in values.items() if value is not None}
        for section, values in flags.items()
    }
    layers = _merge(_merge(_read_file(path) if path else {}, _read_environment()), given)
    try:
        return Config.model_validate(layers)
    except ValidationError as error:
        raise UserError(f"{path or 'configuration'}: {explain(error)}") from None


def explain(error: ValidationError) -> str:
    """Of the faults that a value has for each of its possible types, the deepest says most."""
    faults = {_key(fault): fault for fault in error.errors()}
    deepest = [key for key in faults if not any(other.startswith(f"{key}.") for other in faults)]
    return "; ".join(_explain(key, faults[key]) for key in deepest)


def _read_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text := path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8: save it in that encoding") from None
    except tomllib.TOMLDecodeError as error:
        if path.suffix in (".csv", ".tsv", ".json", ".jsonl"):
            raise UserError(f"{path} looks like data, not settings: try --input {path}") from None
        raise UserError(f"{path} is not valid TOML: {error}{_lookalike(text, error)}") from None


def _lookalike(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Word processors put in spaces and quotes that only look like the plain ones."""
    place = re.search(r"line (\d+), column (\d+)", str(error))
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    return "" if found.isascii() else f": it has a {unicodedata.name(found, 'stray character')}"


def _read_environment() -> dict[str, Any]:
    for name, section in product(os.environ, Config.model_fields):
        if re.match(rf"BAYESTREAM_{section}_[^_]", name, re.IGNORECASE):
            raise UserError(f"{name} needs two underscores after {section.upper()}")
    try:
        return EnvSettingsSource(_Settings, env_prefix="BAYESTREAM_", env_nested_delimiter="__")()
    except SettingsError as error:
        raise UserError(f"a BAYESTREAM_ variable cannot be read: {error}") from None


def _merge(base: dict[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if nested else value
    return merged


def _key(fault: ErrorDetails) -> str:
    return ".".join(part for part in map(str, fault["loc"]) if not _TYPE_NAME.fullmatch(part))


def _explain(key: str, fault: ErrorDetails) -> str:
    if fault["type"] == "float_type" and isinstance(fault["input"], dict) and "loss." in key:
        return f'{key}: a class name with a dot needs quotes, as in "1.0" = 100'
    if fault["type"] != "extra_forbidden":
        cause = fault["msg"].removeprefix("Value error, ")
        return f"{key}: {cause}" if key else cause
    schema = Config.model_json_schema()
    known = {
        name for part in (schema, *schema["$defs"].values()) for name in part.get("properties", ())
    }
    meant = get_close_matches(str(fault["loc"][-1]), known - {fault["loc"][-1]}, n=1)
    return f"unknown key {key}" + (f" (did you mean {meant[0]}?)" if meant else "")
