"""SenML (RFC 8428). The records of one device at one time make one reading."""

import re
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from pydantic import ValidationError

from bayestream.schemas.observation import DEFAULT_STREAM
from bayestream.schemas.senml import SenmlBase, SenmlRecord
from bayestream.service.intake.formats.base import Envelope, MessageFormat, as_object
from bayestream.service.intake.refusal import Refusal, quoted

_RELATIVE_BELOW = 2**28
_BASE_FIELDS = frozenset(SenmlBase.model_fields)
_MAX_BASE_LENGTH = 1024  # each record repeats the base
_DEVICE = re.compile(r"urn:(dev:[^:]+|uuid):[^:/]+")
_PATH = re.compile(r"(.+)[:/]([^:/]+)")


class Reading(list[dict[str, Any]]):
    """A device's records for one time, each with the base fields that hold for it."""

    def __init__(self, stream: str, time: float) -> None:
        self.stream, self.time = stream, time
        self.measured: dict[str, SenmlRecord] = {}


class Senml(MessageFormat):
    def split(self, document: Any) -> list[Any]:
        if not isinstance(document, list):
            raise Refusal("a SenML pack is a JSON array")
        faulty, valid = [], []
        for record in _with_bases(document):
            try:
                valid.append((record, SenmlRecord.model_validate(record)))
            except ValidationError:
                faulty.append(record)
        return [*faulty, *sorted(self._gather(valid), key=attrgetter("time"))]

    def translate(self, part: Any, envelope: Envelope) -> dict[str, Any]:
        if not isinstance(part, Reading):
            SenmlRecord.model_validate(as_object(part))  # raises the fault that `split` found
            raise Refusal("a SenML record cannot share a pack with messages in our own form")
        message: dict[str, Any] = {"stream": part.stream}
        if self.config.stream:
            message["stream"] = self.stream({"bn": part.stream}, envelope)
        if part.time:
            message["time"] = _moment(part.time, envelope)
        values = {name: _value(record) for name, record in part.measured.items()}
        for role, name in (("id", self.config.id), ("label", self.config.label)):
            if name in values:
                message[role] = values.pop(name)
        for name in [name for name, value in values.items() if isinstance(value, str | None)]:
            self.notices.say(f"{quoted(name)} is left out: it is text, data or a sum")
            del values[name]
        if features := self.features(values, envelope):
            message["features"] = features
        return message

    def _gather(self, records: list[tuple[dict[str, Any], SenmlRecord]]) -> list[Reading]:
        roles = self.config.id, self.config.label
        readings: list[Reading] = []
        latest: dict[tuple[str, float], Reading] = {}
        for written, record in records:
            stream, feature = _names(record.bn, record.n)
            # One name may come in several units, in this pack or in another.
            if (unit := record.u or record.bu) and feature not in roles:
                feature = f"{feature} [{unit}]" if feature else unit
            feature, moment = feature or "value", (stream, record.bt + record.t)
            if moment not in latest or feature in latest[moment].measured:
                latest[moment] = Reading(*moment)
                readings.append(latest[moment])
            latest[moment].append(written)
            latest[moment].measured[feature] = record
        return readings


def _with_bases(pack: list[Any]) -> list[Any]:
    """The records that measure something. A fault in the bases would spoil all that follow."""
    base: dict[str, Any] = {}
    records = []
    for record in pack:
        if not isinstance(record, dict):
            records.append(record)
            continue
        if unknown := next((field for field in record if field.endswith("_")), None):
            raise Refusal(f"{quoted(unknown)}: a field that must be understood, and is not")
        if changes := {field: record[field] for field in _BASE_FIELDS.intersection(record)}:
            SenmlBase.model_validate(changes)
            base = base | changes
            if len(base.get("bn", "")) + len(base.get("bu") or "") > _MAX_BASE_LENGTH:
                raise Refusal(f"bn: longer than the limit of {_MAX_BASE_LENGTH}", "limit")
        if not changes or len(changes) < len(record):
            records.append(base | record)
    return records


def _names(base: str, own: str) -> tuple[str, str]:
    """The stream and the quantity, which is empty if the record names only a device."""
    name = base + own
    if base and own:
        return base.rstrip(":/._-") or DEFAULT_STREAM, own.lstrip(":/") or own
    if not _DEVICE.fullmatch(name):
        if path := _PATH.fullmatch(name):
            return path[1], path[2]
        if own:
            return DEFAULT_STREAM, name
    return name.rstrip(":/") or name, ""


def _moment(time: float, envelope: Envelope) -> str:
    now = envelope.timestamp / 1000 if time < _RELATIVE_BELOW else 0
    try:
        return datetime.fromtimestamp(now + time, UTC).isoformat()
    except (ValueError, OverflowError, OSError):
        raise Refusal(f"t: {time:g} seconds is not between the years 1 and 9999") from None


def _value(record: SenmlRecord) -> float | str | None:
    if record.v is not None:
        return record.bv + record.v
    return record.vs if record.vb is None else record.vb
