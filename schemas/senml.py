"""Sensor Measurement Lists in JSON (RFC 8428). A pack is an array of records."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

VERSION = 10


class SenmlBase(BaseModel):
    """The fields that hold for their record and all later ones, until they are given again."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False, use_attribute_docstrings=True)

    bn: str = ""
    """Put before each name."""
    bt: float = 0
    """Added to each time."""
    bu: str | None = None
    """The unit of records that have none."""
    bv: float = 0
    """Added to each value."""
    bs: float = 0
    """Added to each sum."""
    bver: int = Field(VERSION, ge=1, le=VERSION)
    """The version of the format."""


class SenmlRecord(SenmlBase):
    """One measurement."""

    n: str = ""
    """The name."""
    u: str | None = None
    """The unit."""
    t: float = 0
    """Seconds since 1970 or, below 2²⁸, from now."""
    v: float | None = None
    """A number."""
    vb: bool | None = None
    """A boolean."""
    vs: str | None = None
    """A string."""
    vd: str | None = None
    """Bytes, in base64."""
    s: float | None = None
    """The integral of the values over time."""

    @model_validator(mode="after")
    def _named_with_one_value(self) -> Self:
        values = sum(value is not None for value in (self.v, self.vb, self.vs, self.vd))
        if values > 1 or (not values and self.s is None):
            raise ValueError("a record needs exactly one of v, vb, vs and vd, or a sum")
        if not self.bn and not self.n:
            raise ValueError("a record needs a name, in n or bn")
        return self
