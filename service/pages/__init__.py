"""Pages that stand alone: one file with its data, scripts and styles, which needs no network."""

from html import escape
from pathlib import Path
from string import Template

import orjson

from bayestream.service.charts import assets

_HERE = Path(__file__).parent


def render(title: str, script: str, data: object) -> str:
    """A page that `script`, a file of this folder, builds from the constant `data`."""
    files = [*assets().values(), *(_HERE / name for name in ("page.css", "page.js", script))]
    styles, scripts = (
        [file.read_text("utf-8") for file in files if file.suffix == suffix]
        for suffix in (".css", ".js")
    )
    # With no "<" in it, a name from outside cannot end the script that holds it.
    text = orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY).decode().replace("<", r"\u003c")
    return Template((_HERE / "page.html").read_text("utf-8")).substitute(
        title=escape(title),
        styles="\n".join(styles),
        data=text,
        scripts="\n".join(f"<script>{source}</script>" for source in scripts),
    )
