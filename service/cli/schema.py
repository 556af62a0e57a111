"""bayestream schema"""

from typing import Annotated

import typer

from bayestream.service.errors import UserError


def schema(
    name: Annotated[str | None, typer.Argument(help="One schema. Left out, all by name.")] = None,
) -> None:
    """Print the JSON Schemas of the messages and the configuration."""
    import json

    from bayestream.schemas.catalogue import json_schemas

    schemas = json_schemas()
    if name is not None and name not in schemas:
        raise UserError(f"there is no schema {name!r}: choose from {', '.join(schemas)}")
    print(json.dumps(schemas[name] if name else schemas, indent=2))
