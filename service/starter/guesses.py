"""The `[input]` settings that a sample calls for."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic_core import from_json

from bayestream.schemas.config.input import RECORD_KEY, InputConfig
from bayestream.service.errors import UserError
from bayestream.service.files.roles import (
    EARLIEST_LIKELY,
    ENOUGH_ROWS,
    Roles,
    assign_roles,
    read_as_times,
)
from bayestream.service.intake.fields import bookkeeping, is_blank, words
from bayestream.service.intake.formats.mapped import flatten
from bayestream.service.intake.hints import likely_format
from bayestream.service.intake.refusal import Refusal

_MOST_CLASSES = 20
_LABEL_WORDS = re.compile(
    r"\b(label|class|target|fault|failure|anomaly|outcome|verdict|condition|status|state)\b|^y$"
)
_STREAM_WORDS = re.compile(r"\b(device|machine|sensor|asset|station|node|mote|topic)\b|\bid$")


class Setting(NamedTuple):
    value: Any
    comment: str = ""
    certain: bool = True  # if not, it is written as a comment


Settings = dict[str, Setting]


def for_table(roles: Roles, config: InputConfig) -> Settings:
    settings = _given(config)
    guesses = _guess_roles(roles)
    chosen = {key: setting.value for key, setting in guesses.items() if setting.certain}
    if roles.label is not None:
        chosen["label"] = roles.names[roles.label]
    config = InputConfig.model_validate(config.model_dump() | chosen)
    roles = assign_roles(roles.names, roles.sample, config, roles.decimal)
    for role, columns in ({"features": roles.features} | roles.taken()).items():
        names = [roles.names[column] for column in columns]
        if names and role != "period":
            settings[role] = Setting(names if role == "features" or names[1:] else names[0])
    if roles.input.time_format:
        settings["time_format"] = Setting(roles.input.time_format)
    if roles.left_out and roles.features:
        comment = f"left out: {roles.listed(list(roles.left_out))}"
        settings["features"] = settings["features"]._replace(comment=comment)
    return settings | guesses


def for_messages(
    values: Sequence[bytes | None], keys: Sequence[bytes | None], config: InputConfig
) -> Settings:
    messages = _messages(values)
    if not messages:
        return _given(config)  # the survey reports what they are
    formats = Counter(map(likely_format, messages))
    foreign = [name for name, _ in formats.most_common() if name != "bayestream"]
    ours = any(
        "features" in message and likely_format(message) == "bayestream" for message in messages
    )
    form = config.format or (foreign[0] if foreign and not ours else "bayestream")
    messages = [message for message in messages if likely_format(message) == form] or messages
    settings = _given(config) | ({} if form == "bayestream" else {"format": Setting(form)})
    if form == "json":
        settings |= _for_objects(messages, config)
    elif form == "telegraf" and not config.stream:
        settings |= _for_telegraf(messages)
    keyed = all(keys) and 0 < 2 * len(set(keys)) <= len(keys)
    named = "stream" in settings or any("stream" in message for message in messages)
    if keyed and not named and form in ("json", "bayestream"):
        settings["stream"] = Setting(RECORD_KEY, "a guess: one model for each record key")
    return settings


def _given(config: InputConfig) -> Settings:
    given = config.model_dump(mode="json", exclude_defaults=True)
    return {key: Setting(value) for key, value in given.items()}


def _messages(values: Sequence[bytes | None]) -> list[dict[str, Any]]:
    messages = []
    for value in values:
        with suppress(ValueError):
            document = from_json(value or b"")
            messages += document if isinstance(document, list) else [document]
    return [message for message in messages if isinstance(message, dict)]


def _for_objects(messages: list[dict[str, Any]], config: InputConfig) -> Settings:
    """Flat or nested objects make a table, with a column for each field."""
    if any(isinstance(message.get("features"), dict) for message in messages):
        messages = [_hoisted(message) for message in messages]
    try:
        rows = list(map(flatten, messages))
    except Refusal as refusal:
        raise UserError(refusal.reason) from None
    counts = Counter(name for row in rows for name in row)
    common = {name for name, _ in counts.most_common(2000)}
    names = [name for name in counts if name in common]
    sample = [["" if row.get(name) is None else str(row[name]) for row in rows] for name in names]
    return for_table(assign_roles(names, sample, config, "."), config)


def _hoisted(message: dict[str, Any]) -> dict[str, Any]:
    features = message.pop("features", None)
    return message | features if isinstance(features, dict) else message


def _for_telegraf(messages: list[dict[str, Any]]) -> Settings:
    metrics = [each for message in messages for each in _metrics(message)]
    tags = [metric.get("tags") for metric in metrics]
    if tags and all(isinstance(each, dict) and "topic" in each for each in tags):
        return {"stream": Setting("topic", "a guess: one model for each MQTT topic")}
    return {"stream": Setting("TAG", "left out, each name and set of tags is a stream", False)}


def _metrics(message: dict[str, Any]) -> list[dict[str, Any]]:
    batch = message.get("metrics")
    return [each for each in batch if isinstance(each, dict)] if type(batch) is list else [message]


def _guess_roles(roles: Roles) -> Settings:
    guesses = {}
    spare = sorted([*roles.features, *roles.left_out])
    if not roles.stream and (streams := [at for at in roles.left_out if _names_streams(roles, at)]):
        guesses["stream"] = Setting(roles.names[streams[0]], "a guess: one model for each")
        spare.remove(streams[0])
    if roles.label is None:
        guesses["label"] = _guess_label(roles, spare)
    if not roles.time:
        guesses |= _guess_time(roles)
    return guesses


def _names_streams(roles: Roles, column: int) -> bool:
    cells = roles.sample[column]
    repeats = 2 * len(set(cells)) <= len(cells) and not any(map(is_blank, cells))
    name = words(roles.names[column])
    return repeats and bool(_STREAM_WORDS.search(name)) and not _LABEL_WORDS.search(name)


def _guess_label(roles: Roles, spare: list[int]) -> Setting:
    few = [at for at in spare if _has_few_values(roles.sample[at])]
    named = [at for at in few if _LABEL_WORDS.search(words(roles.names[at]))]
    last = [at for at in few if at == len(roles.names) - 1 and len(roles.sample[at]) >= ENOUGH_ROWS]
    likely = [at for at in named or last if roles.features != [at]]
    if not likely:
        choices = f": perhaps {roles.listed(few[:5])}" if few else ""
        return Setting("COLUMN", f"the true class, if a column has it{choices}", certain=False)
    return Setting(roles.names[likely[0]], "a guess: check that this is the true class")


def _has_few_values(cells: Sequence[str]) -> bool:
    distinct = {cell.strip() for cell in cells if not is_blank(cell)}
    fractional = any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", cell) for cell in distinct)
    return 0 < len(distinct) <= _MOST_CLASSES and not fractional


def _guess_time(roles: Roles) -> Settings:
    """A column such as `sent_at`, which is the time only if the configuration says so."""
    for column in roles.left_out:
        name = roles.names[column]
        if (
            bookkeeping(name) == "a time"
            and read_as_times(roles, [column], EARLIEST_LIKELY) is None
        ):
            return {"time": Setting(name)}
    return {}
