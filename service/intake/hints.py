"""What a message that we cannot use seems to be, and the setting that would read it."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from bayestream.schemas.config.input import Format
from bayestream.schemas.observation import FIELDS

_SIGNATURES = {
    b"Obj\x01": "an Avro container file",
    b"\xc3\x01": "Avro, in its single-object encoding",
    b"\x1f\x8b": "gzip (let the producer compress, with compression.type)",
    b"PAR1": "Parquet",
}
_REGISTRY_HEADER = 5  # a zero, then the schema's id in four bytes
_SENML_FIELDS = {"bn", "bt", "n", "v", "vb", "vs"}


def binary_format(value: bytes) -> str | None:
    """
    >>> binary_format(bytes.fromhex("0a 02 70 37 10 2a")), binary_format(b"warm")
    ('Protobuf', None)
    """
    for signature, name in _SIGNATURES.items():
        if value.startswith(signature):
            return name
    if len(value) > _REGISTRY_HEADER and value[0] == 0:
        schema = int.from_bytes(value[1:_REGISTRY_HEADER])
        return f"Avro, Protobuf or JSON Schema from a schema registry (schema id {schema})"
    if value.decode(errors="replace").translate({9: 32, 10: 32, 13: 32, 0xFFFD: 0}).isprintable():
        return None
    return "Protobuf" if _is_protobuf(value) else "binary, such as Avro without its schema"


def likely_format(message: Mapping[str, Any]) -> Format:
    if "metrics" in message or {"name", "fields"} <= message.keys():
        return "telegraf"
    if message.keys() & {"bn", "n"} and len(message.keys() & _SENML_FIELDS) > 1:
        return "senml"
    return "bayestream" if is_own_form(message) else "json"


def is_own_form(message: Mapping[str, Any]) -> bool:
    return FIELDS.issuperset(message) and isinstance(message.get("features", {}), dict | None)


def numbers_outside_features(message: Mapping[str, Any]) -> bool:
    return any(
        isinstance(value, int | float | dict | list)
        for field, value in message.items()
        if field not in FIELDS
    )


def unknown_shape(message: Mapping[str, Any]) -> str:
    likely = likely_format(message)
    if near := get_close_matches("features", message.keys() - {"features"}, n=1, cutoff=0.8):
        return f"features: the message has none, but has `{near[0]}`. Is that misspelt?"
    if likely == "bayestream":
        return "features: a message needs `features`, or a `label` and what it is for"
    return (
        "features: the message has none, but has fields of its own. To read those, "
        f'set [input] format = "{likely}" (--format {likely}), or run `bayestream init`'
    )


def _is_protobuf(value: bytes) -> bool:
    """Whether the bytes start as a run of Protobuf's fields, and none overruns the end."""
    position = 0
    for _ in range(100):
        tag, position = _varint(value, position)
        if tag < 8 or tag & 7 not in (0, 1, 2, 5):
            return False
        if tag & 7 in (0, 2):
            number, position = _varint(value, position)
            position += number if tag & 7 == 2 else 0
        else:
            position += 8 if tag & 7 == 1 else 4
        if position >= len(value):
            return position == len(value)
    return True


def _varint(value: bytes, start: int) -> tuple[int, int]:
    number = 0
    for place, byte in enumerate(value[start : start + 10]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return number, start + place + 1
    return 0, len(value) + 1
