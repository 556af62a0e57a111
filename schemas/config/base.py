"""What every section of the configuration shares."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
    )


def _read_duration(value: object) -> object:
    if not isinstance(value, str) or value.startswith("P"):  # ISO 8601, as checkpoints have it
        return value
    if match := re.fullmatch(r"(\d+\.?\d*) *(ms|[smhdw])", value):
        return float(match[1]) * _SECONDS[match[2]]
    raise ValueError('write a duration like "500ms", "30s", "5m", "24h" or "7d"')


Duration = Annotated[
    timedelta,
    BeforeValidator(_read_duration),
    Field(ge=timedelta(0), le=timedelta(days=36500)),
]
"""A length of time such as "500ms", "30s", "5m", "24h" or "7d"."""
