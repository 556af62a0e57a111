"""How a plant's own messages and files map to readings and labels."""

import codecs
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, field_validator

from bayestream.schemas.config.base import Section
from bayestream.schemas.names import Name

RECORD_KEY = "@key"
"""As `stream`, names the Kafka record's key."""

Format = Literal["bayestream", "json", "telegraf", "senml"]


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int | float) else value


Names = Annotated[
    tuple[Name, ...], BeforeValidator(_listed, json_schema_input_type=str | list[str])
]


class InputConfig(Section):
    format: Format | None = None
    """The shape of JSON messages. Left out, "json" if any field is named below, else our own."""
    stream: Names = ()
    """The field or column that names the stream, or several, or "@key" for the record's key."""
    id: Name | None = None
    """The field or column that a late label refers to."""
    time: Names = ()
    """The field or column of the time, or two for a date and a time of day."""
    label: Name | None = None
    """The field or column of the true class."""
    features: Names = ()
    """The fields or columns to learn from; `*` matches anything. Left out, the measurements."""
    ignore: Names = ()
    """Fields or columns that are not features; `*` matches anything."""
    missing: Annotated[
        tuple[float, ...], BeforeValidator(_listed, json_schema_input_type=float | list[float])
    ] = ()
    """Values that stand for "no reading", such as -999."""
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    """The unit of times that are numbers. Left out, it follows from their size."""
    time_format: str | None = None
    """A `strptime` pattern such as "%d/%m/%Y %H:%M", for times that are not ISO 8601."""
    timezone: ZoneInfo | None = None
    """The zone of times that have no offset, such as "Europe/Berlin". Left out, UTC."""
    delimiter: str | None = Field(None, min_length=1, max_length=1)
    """What separates a table's cells. Left out, it is detected."""
    decimal: Literal[".", ","] | None = None
    """A table's decimal mark. Left out, it follows from the numbers."""
    header: int | None = Field(None, ge=0)
    """The line that holds a table's column names, or 0 for none. Left out, it is detected."""
    encoding: str | None = None
    """A file's encoding, such as "cp1252". Left out, UTF-8, or what its byte order mark says."""

    @field_validator("delimiter", mode="before")
    @classmethod
    def _spelled_tab(cls, delimiter: object) -> object:
        return "\t" if delimiter in ("tab", r"\t") else delimiter

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"there is no encoding {encoding!r}") from None
        return encoding and codecs.lookup(encoding).name

    def maps(self) -> bool:
        return any((self.stream, self.id, self.time, self.label, self.features, self.ignore))

    def message_format(self) -> Format:
        return self.format or ("json" if self.maps() else "bayestream")
