"""Writes the reference tables of the docs from the schemas. `make docs` runs it."""

import json
from datetime import timedelta
from pathlib import Path

from pydantic import TypeAdapter

from bayestream.schemas.catalogue import json_schemas

DOCS = Path(__file__).parents[2] / "docs"
MARK = "<!-- From here on, `make docs` writes this page from the schemas. -->\n"


def pages():
    """Each generated page's whole text, by path."""
    schemas = json_schemas()
    config = schemas.pop("config")
    tables = {
        "configuration.md": tables_of(config, "The top level", config["$defs"], set(), True),
        "messages.md": message_tables(schemas),
    }
    return {
        DOCS / name: (DOCS / name).read_text("utf-8").partition(MARK)[0] + MARK + "".join(text)
        for name, text in tables.items()
    }


def message_tables(schemas):
    described = set()
    for name in ("observation", "decision", "posterior", "rejected"):
        schema = schemas[name]
        yield from tables_of(schema, f"`{name}`", schema.get("$defs", {}), described, False)


def tables_of(schema, title, definitions, described, settings, path=""):
    """A table of an object's keys, and then one for each object within it."""
    if keys := schema.get("properties"):
        about = " ".join(schema.get("description", "").split()) if path or not settings else ""
        yield f"\n## {title}\n\n" + (f"{about}\n\n" if about else "")
        yield f"| key | type | {'default' if settings else 'always there'} | meaning |\n"
        yield "|---|---|---|---|\n"
        for key, own in keys.items():
            third = default_of(own) if settings else "yes" * (key in schema.get("required", ()))
            meaning = " ".join(own.get("description", "").split())
            cells = [f"`{key}`", type_of(own, definitions, settings), third, meaning]
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"
    for key, own in (keys or {"": schema}).items():
        for name, named in objects_in(own, definitions):
            if name not in described:
                described.add(name)
                inner = f"{path}.{key}{'.NAME' * named}".strip(".")
                heading = f"`[{inner}]`" if settings else name
                yield from tables_of(
                    definitions[name], heading, definitions, described, settings, inner
                )


def objects_in(schema, definitions, named=False):
    """The objects that a value can hold, and whether they are under names of the user's."""
    if name := schema.get("$ref", "").rpartition("/")[2]:
        yield name, named
    for option in schema.get("anyOf", schema.get("oneOf", ())):
        yield from objects_in(option, definitions, named)
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            yield from objects_in(schema[key], definitions, key != "items")


def type_of(schema, definitions, settings):
    if name := schema.get("$ref", "").rpartition("/")[2]:
        return "table" if settings else name
    if options := schema.get("anyOf"):
        shown = [one for one in options if not (settings and one.get("type") == "null")]
        return " or ".join(dict.fromkeys(type_of(one, definitions, settings) for one in shown))
    if values := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return ", ".join(f"`{json.dumps(value)}`" for value in values)
    if inner := schema.get("items") or next(iter(schema.get("prefixItems", ())), None):
        return f"list of {type_of(inner, definitions, settings)}"
    if isinstance(inner := schema.get("additionalProperties"), dict):
        return f"{{name: {type_of(inner, definitions, settings)}}}"
    kind = schema.get("format") or schema.get("type", "any")
    return kind if isinstance(kind, str) else " or ".join(kind)


def default_of(schema):
    default = schema.get("default")
    if default in (None, []) or isinstance(default, dict):
        return ""
    if schema.get("format") == "duration":
        seconds = TypeAdapter(timedelta).validate_python(default).total_seconds()
        default = in_units(seconds, {"d": 86_400, "m": 60, "s": 1, "ms": 0.001})
    elif isinstance(default, int) and "anyOf" in schema:
        default = in_units(default, {"GiB": 2**30, "MiB": 2**20, "KiB": 2**10, "B": 1})
    return f"`{json.dumps(default)}`"


def in_units(amount, units):
    return next(f"{amount / size:g}{unit}" for unit, size in units.items() if amount >= size)


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
