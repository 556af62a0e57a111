"""Class names, which messages, files and the configuration all spell in their own ways."""

import re
import unicodedata
from functools import lru_cache
from typing import Annotated

from pydantic import BeforeValidator, StringConstraints

MAX_NAME_LENGTH = 256

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0*")


@lru_cache(maxsize=1024, typed=True)
def class_name(label: str | float | bool) -> str:
    """One spelling per class.

    >>> [class_name(label) for label in (1, "1", 1.0, "1.0", False, " ok ")]
    ['1', '1', '1', '1', 'false', 'ok']
    >>> class_name("use\\u0301") == "usé"
    True
    """
    text = unicodedata.normalize("NFC", str(label).strip())  # macOS writes accents apart
    if text.lower() in ("true", "false"):
        return text.lower()
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def _read_class(label: object) -> object:
    return class_name(label) if isinstance(label, str | int | float) else label


Name = Annotated[str, StringConstraints(min_length=1, max_length=MAX_NAME_LENGTH)]
ClassName = Annotated[Name, BeforeValidator(_read_class, json_schema_input_type=str | float | bool)]
