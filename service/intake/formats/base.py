"""Our own form of message, and what every other format shares."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

from bayestream.schemas.config.input import RECORD_KEY, InputConfig
from bayestream.schemas.names import MAX_NAME_LENGTH
from bayestream.schemas.observation import FIELDS
from bayestream.service.intake.fields import bookkeeping, is_blank, matches
from bayestream.service.intake.notices import Notices
from bayestream.service.intake.refusal import Refusal, not_an_object, quoted, too_long

_NEAR_SECONDS = 2 * 86_400
_LEAST_TIMESTAMP = 1e9
_NUMBERS = frozenset({int, float, bool})


class Envelope(NamedTuple):
    """What a record says beside its value."""

    key: bytes | None
    timestamp: int  # ms


class MessageFormat:
    """Splits a JSON document into parts that stand or fall alone, and translates each."""

    def __init__(self, config: InputConfig, notices: Notices) -> None:
        self.config = config
        self.notices = notices
        self._selects = bool(config.features or config.ignore)
        self._wanted = lru_cache(maxsize=4096)(self._is_wanted)
        self._measurement = lru_cache(maxsize=4096)(self._is_measurement)

    def split(self, document: Any) -> list[Any]:
        return document if isinstance(document, list) else [document]

    def translate(self, part: Any, envelope: Envelope) -> dict[str, Any]:
        """The part in our own form, yet to be validated. Raises Refusal or ValidationError."""
        return self.adopt(as_object(part), envelope)

    def adopt(self, message: dict[str, Any], envelope: Envelope) -> dict[str, Any]:
        """Applies the settings to a message that is in our own form already."""
        if "stream" not in message and self.config.stream == (RECORD_KEY,):
            message["stream"] = self.stream({}, envelope)
        features = message.get("features")
        if self._selects and isinstance(features, dict) and not all(map(self._wanted, features)):
            message["features"] = {name: features[name] for name in filter(self._wanted, features)}
        return message

    def leaves_alone(self, documents: list[Any]) -> bool:
        """Whether a whole batch is of readings that `adopt` would not change, as `feed`'s are."""
        if set(map(type, documents)) != {dict} or not FIELDS.issuperset(set().union(*documents)):
            return False
        features: list[Any] = list(map(dict.get, documents, repeat("features")))
        names = set().union(*features) if set(map(type, features)) == {dict} else None
        return (
            names is not None
            and all(len(name) <= MAX_NAME_LENGTH and self._wanted(name) for name in names)
            and all(map(dict.__contains__, documents, repeat("stream")))
        )

    def stream(self, fields: Mapping[str, Any], envelope: Envelope) -> str:
        """The configured fields' values. Without one, two machines could share a model."""
        names = []
        for field in self.config.stream:
            name = _text(envelope.key) if field == RECORD_KEY else fields.get(field)
            if not isinstance(name, str | int | float) or name == "":
                raise Refusal(f"{field}: {quoted(name)} names no stream (see [input] stream)")
            names.append(str(name))
        return "/".join(names)

    def features(self, fields: Mapping[str, Any], envelope: Envelope) -> dict[str, Any]:
        """The configured features, or else whatever is a measurement."""
        if self.config.features:
            return {name: _or_null(fields[name]) for name in filter(self._wanted, fields)}
        plain = _NUMBERS.issuperset(map(type, fields.values()))
        if plain and max([0, *fields.values()]) <= _LEAST_TIMESTAMP:
            return {name: fields[name] for name in filter(self._measurement, fields)}
        features = {}
        for name, value in fields.items():
            if type(value) is str and type(value := _number_or_text(value)) is str:
                self._leave_out(name, "it holds text")
            elif value and value > _LEAST_TIMESTAMP and _is_near(value, envelope.timestamp):
                self._leave_out(name, "its value is the present time")
            elif self._measurement(name):
                features[name] = value
        return features

    def _is_wanted(self, name: str) -> bool:
        if len(name) > MAX_NAME_LENGTH:
            raise too_long(f"the name of field {quoted(name)}")
        chosen = not self.config.features or matches(name, self.config.features)
        return chosen and not matches(name, self.config.ignore)

    def _is_measurement(self, name: str) -> bool:
        if not self._wanted(name):
            return False
        if kind := bookkeeping(name):
            self._leave_out(name, f"its name suggests {kind}")
            return False
        self.notices.say(f"field {quoted(name)} is a feature")
        return True

    def _leave_out(self, name: str, why: str) -> None:
        self.notices.say(f"field {quoted(name)} is left out: {why} (see [input] features)")


def as_object(part: Any) -> dict[str, Any]:
    if not isinstance(part, dict):
        raise not_an_object(part)
    return part


def _text(key: bytes | None) -> str | None:
    return None if key is None else key.decode(errors="backslashreplace")


def _or_null(value: Any) -> Any:
    return None if isinstance(value, str) and is_blank(value) else value


def _number_or_text(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return _or_null(text)


def _is_near(value: float, timestamp: int) -> bool:
    earliest, latest = timestamp // 1000 - _NEAR_SECONDS, timestamp // 1000 + _NEAR_SECONDS
    return any(earliest * unit < value < latest * unit for unit in (1, 10**3, 10**6, 10**9))
