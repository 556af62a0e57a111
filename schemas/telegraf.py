"""What Telegraf's `json` serializer writes."""

from typing import Any

from pydantic import BaseModel, ConfigDict, StrictFloat, StrictInt


class TelegrafMetric(BaseModel):
    """One metric. In batch format, a record is `{"metrics": [...]}`."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    name: str
    tags: dict[str, str] = {}
    fields: dict[str, Any]
    timestamp: StrictInt | StrictFloat | str | None = None
    """In `json_timestamp_units` since 1970, or text if `json_timestamp_format` is set."""
