"""What comes in, in our own form. Intake validates a batch's messages a field at a time."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field, StrictBool, WithJsonSchema, with_config
from typing_extensions import TypedDict

from bayestream.schemas.names import MAX_NAME_LENGTH

DEFAULT_STREAM = "default"

Text = Annotated[
    str,
    Field(max_length=MAX_NAME_LENGTH, coerce_numbers_to_str=True),
    WithJsonSchema({"type": ["string", "number"], "maxLength": MAX_NAME_LENGTH}),
]
Label = Annotated[Text | StrictBool, Field(union_mode="left_to_right")]
Value = Annotated[float, WithJsonSchema({"type": ["number", "boolean", "string"]})]
# Times are read a column at a time, with the configured unit and zone.
Time = Annotated[Any, WithJsonSchema({"type": ["string", "number", "null"]})]

Observation = TypedDict(
    "Observation",
    {
        "stream": Annotated[Text | None, Field(description=f'Left out, "{DEFAULT_STREAM}".')],
        "id": Annotated[Text | None, Field(description="What a late label refers to.")],
        "time": Annotated[
            Time, Field(description="ISO 8601, or s, ms, µs or ns since 1970. Left out, now.")
        ],
        "features": Annotated[
            dict[str, Value | None] | None,
            Field(description="Makes this a reading. A feature that is null is missing."),
        ],
        "label": Annotated[
            Label | None,
            Field(description="The true class. Null, without features, retracts a label."),
        ],
        "from": Annotated[Time, Field(description="The first moment of a labelled period.")],
        "to": Annotated[Time, Field(description="The last moment of a labelled period.")],
    },
    total=False,
)
Observation.__doc__ = "A reading, a label for an id, or a label for a period."
with_config(ConfigDict(extra="allow"))(Observation)

FIELDS = frozenset(Observation.__annotations__)

Record = Observation | list[Observation]
"""One Kafka record, or one line of a file: a message, or a pack of them."""
