"""The three sources of error, drawn against n."""

from dataclasses import asdict
from pathlib import Path

from bayestream.core.theory import ErrorSources
from bayestream.service import pages


def plot_error_sources(sources: ErrorSources, path: Path | str) -> None:
    """Writes a page that needs no network."""
    page = pages.render("Three sources of error", "errors.js", asdict(sources))
    Path(path).write_text(page, "utf-8")
