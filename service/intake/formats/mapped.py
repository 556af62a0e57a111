"""Any flat or nested JSON, through the fields that `[input]` names."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from bayestream.schemas.names import MAX_NAME_LENGTH
from bayestream.schemas.observation import FIELDS
from bayestream.service.intake.fields import MAX_FIELDS, TIME_NAMES
from bayestream.service.intake.formats.base import Envelope, MessageFormat, as_object
from bayestream.service.intake.refusal import Refusal, quoted, too_long

_NESTING = frozenset({dict, list})
_ROLES = FIELDS - {"features"}


class MappedJson(MessageFormat):
    @cached_property
    def _not_features(self) -> frozenset[str]:
        config = self.config
        return FIELDS.union(config.stream, config.time, filter(None, (config.id, config.label)))

    def translate(self, part: Any, envelope: Envelope) -> dict[str, Any]:
        features = as_object(part).get("features")
        if not isinstance(features, dict):
            return self.mapped(flatten(part), envelope)
        fields = flatten({name: value for name, value in part.items() if name != "features"})
        return self.adopt(self._roles(fields, envelope) | {"features": features}, envelope)

    def mapped(self, fields: dict[str, Any], envelope: Envelope) -> dict[str, Any]:
        message = self._roles(fields, envelope)
        for name in self._not_features.intersection(fields):
            del fields[name]
        features = self.features(fields, envelope)
        if not _is_label(message, features):
            if not features:
                raise Refusal("features: the message has none (see [input] features)")
            message["features"] = features
        return message

    def _roles(self, fields: dict[str, Any], envelope: Envelope) -> dict[str, Any]:
        """Each role from its configured field or, failing that, from the field of its name."""
        config = self.config
        message = {role: fields[role] for role in _ROLES.intersection(fields)}
        if config.stream:
            message["stream"] = self.stream(fields, envelope)
        if "id" in config.stream:
            message.pop("id", None)
        if config.id in fields:
            message["id"] = fields[config.id]
        if config.label in fields:
            message["label"] = fields[config.label]
        names = config.time
        if not names and (name := next(filter(fields.get, TIME_NAMES), None)):
            names = (
                ("date", name)
                if name == "time" and fields.get("date") and _is_clock(fields[name])
                else (name,)
            )
        if times := [fields.pop(name) for name in names if name in fields]:
            message["time"] = times[0] if len(times) == 1 else " ".join(map(str, times))
        return message


def _is_clock(time: Any) -> bool:
    return isinstance(time, str) and ":" in time[:3]


def _is_label(message: dict[str, Any], features: dict[str, Any]) -> bool:
    if message.get("from") is not None or message.get("to") is not None:
        return True
    if "label" not in message or (features and message["label"] is None):
        return False
    # A sender with one schema for both kinds of message fills a label's features with null.
    return not features or ("id" in message and all(value is None for value in features.values()))


def flatten(message: dict[str, Any]) -> dict[str, Any]:
    """
    >>> flatten({"motor": {"rpm": 900, "axes": [0.1, 0.2]}})
    {'motor.rpm': 900, 'motor.axes.0': 0.1, 'motor.axes.1': 0.2}
    """
    if len(message) <= MAX_FIELDS and _NESTING.isdisjoint(map(type, message.values())):
        return message
    fields = list(islice(_leaves(message.items(), ""), MAX_FIELDS + 1))
    if len(fields) > MAX_FIELDS:
        raise Refusal(f"the message has more than the limit of {MAX_FIELDS} fields", "limit")
    return dict(fields)


def _leaves(items: Iterable[tuple[Any, Any]], prefix: str) -> Iterator[tuple[str, Any]]:
    if len(prefix) > MAX_NAME_LENGTH:
        raise too_long(f"the name of field {quoted(prefix)}")
    for key, value in items:
        if isinstance(value, dict | list):
            inner = value.items() if isinstance(value, dict) else enumerate(value)
            yield from _leaves(inner, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
