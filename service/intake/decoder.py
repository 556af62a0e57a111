"""Records' bytes, to messages in our own form that are yet to be validated."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson
from pydantic import ValidationError
from pydantic_core import from_json, to_json

from bayestream.schemas.config import Config
from bayestream.service.intake.formats import FORMATS
from bayestream.service.intake.formats.base import Envelope
from bayestream.service.intake.hints import binary_format, is_own_form
from bayestream.service.intake.notices import Notices
from bayestream.service.intake.refusal import Refusal, explain

WHOLE = -1
"""In place of an item: the fault is the whole record's."""

Faults = dict[tuple[int, int], Refusal]
"""By record and item."""

_NEXT_ITEM = re.compile(r"[^\s,]")


class Records(NamedTuple):
    """Columns, from one partition or one file."""

    values: Sequence[bytes | None]
    keys: Sequence[bytes | None]
    offsets: Sequence[int]
    timestamps: Sequence[int]  # ms


class Decoder:
    def __init__(self, config: Config, notices: Notices) -> None:
        self._limits = config.limits
        self._format = FORMATS[config.input.message_format()](config.input, notices)
        self._translates = config.input.maps() or config.input.message_format() != "bayestream"

    def decode(self, records: Records, faults: Faults) -> list[Any]:
        """Each record's message or pack. An item that has a fault is left empty."""
        documents = self._parse_all(records.values, faults)
        if self._translates and not self._format.leaves_alone(documents):
            for index, document in enumerate(documents):
                documents[index] = self._translated(document, records, index, faults)
        return documents

    def originals(self, value: bytes) -> list[bytes]:
        """The bytes of each of a record's items. Those of a batch or a SenML pack are rewritten."""
        try:
            document = self._parse(value)
        except Refusal:
            return [value]
        parts = self._split(document)
        if parts is document:
            return _array_items(value.decode("utf-8-sig"))
        return [to_json(part, inf_nan_mode="constants") for part in parts]

    def is_too_deep(self, document: object) -> bool:
        level = [document]
        for _ in range(self._limits.nesting):
            level = [child for inner in level for child in _children(inner)]
            level = [inner for inner in level if isinstance(inner, dict | list)]
            if not level:
                return False
        return True

    def too_deep(self) -> Refusal:
        return Refusal(f"nested deeper than [limits] nesting, {self._limits.nesting}", "limit")

    def long_pack(self, length: int) -> Refusal:
        most = self._limits.readings_per_record
        return Refusal(
            f"the pack has {length} messages, and [limits] readings_per_record is {most}", "limit"
        )

    def _parse_all(self, values: Sequence[Any], faults: Faults) -> list[Any]:
        """One by one, which is as quick as joined, and cannot make two broken records valid."""
        most = self._limits.message_bytes
        short = values
        if max(map(len, filter(None, values)), default=0) > most:
            short = [value if value and len(value) <= most else b"" for value in values]
        documents: list[Any] = []
        pending = map(orjson.loads, short)
        while len(documents) < len(values):
            try:
                documents.extend(pending)  # keeps what came before a failure
            except orjson.JSONDecodeError:
                documents.append(self._parse_or_note(values, len(documents), faults))
        return documents

    def _parse_or_note(self, values: Sequence[Any], index: int, faults: Faults) -> Any:
        try:
            return self._parse(values[index])
        except Refusal as refusal:
            faults[index, WHOLE] = refusal.with_traceback(None)
            return []

    def _parse(self, value: bytes | None) -> Any:
        """Slower than orjson, but reads the NaN that Python's producers write."""
        if not value:
            raise Refusal(f"the value is {'null' if value is None else 'empty'}", "malformed")
        if len(value) > (most := self._limits.message_bytes):
            raise Refusal(f"the message is longer than [limits] message_bytes, {most:d}", "limit")
        try:
            return from_json(value.removeprefix(BOM_UTF8))
        except ValueError as error:
            raise self._not_json(value, error) from None

    def _not_json(self, value: bytes, error: ValueError) -> Refusal:
        if "recursion limit" in str(error):
            return self.too_deep()
        if not value.startswith((b"{", b"[")) and (seems := binary_format(value)):
            return Refusal(f"the value is not JSON: it seems to be {seems}", "malformed")
        return Refusal(f"the value is not JSON in UTF-8: {error}", "malformed")

    def _translated(self, document: Any, records: Records, index: int, faults: Faults) -> Any:
        value = records.values[index] or b""
        try:
            could_be_deep = value.count(b"{") + value.count(b"[") > self._limits.nesting
            if could_be_deep and self.is_too_deep(document):
                raise self.too_deep()
            parts = self._split(document)
        except (Refusal, ValidationError) as fault:
            faults[index, WHOLE] = _as_refusal(fault)
            return []
        envelope = Envelope(records.keys[index], records.timestamps[index])
        messages = []
        for item, part in enumerate(parts):
            try:
                translate = self._format.adopt if _is_ours(part) else self._format.translate
                messages.append(translate(part, envelope))
            except (Refusal, ValidationError) as fault:
                faults[index, item] = _as_refusal(fault)
                messages.append({})
        return messages

    def _split(self, document: Any) -> list[Any]:
        """Our own form is understood under every format, since labels and `feed` use it."""
        parts = document if isinstance(document, list) else [document]
        if len(parts) <= self._limits.readings_per_record and not any(map(_is_ours, parts)):
            parts = self._format.split(document)
        if len(parts) > self._limits.readings_per_record:
            raise self.long_pack(len(parts))
        return parts


def _is_ours(part: Any) -> bool:
    return type(part) is dict and ("features" in part or "label" in part) and is_own_form(part)


def _as_refusal(fault: Refusal | ValidationError) -> Refusal:
    # A traceback would keep the whole batch alive.
    return fault.with_traceback(None) if isinstance(fault, Refusal) else explain(fault)


def _children(inner: Any) -> Any:
    return inner.values() if isinstance(inner, dict) else inner if isinstance(inner, list) else ()


def _array_items(text: str) -> list[bytes]:
    """
    >>> _array_items('[{"a": 1e999} , 7]')
    [b'{"a": 1e999}', b'7']
    """
    scanner = json.JSONDecoder(parse_int=str)
    items, end = [], text.index("[") + 1
    while (start := _NEXT_ITEM.search(text, end)) and start[0] != "]":
        _, end = scanner.raw_decode(text, start.start())
        items.append(text[start.start() : end].encode())
    return items
