"""What the dashboard and the backtest's report share: plotly.js, a theme, and a few helpers."""

from importlib.metadata import distribution
from pathlib import Path


def assets() -> dict[str, Path]:
    """The files that a page needs, in the order that it must load them."""
    here = Path(__file__).parent
    plotly = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return {
        "theme.css": here / "theme.css",
        "plotly.js": Path(str(plotly)),
        "charts.js": here / "charts.js",
    }
