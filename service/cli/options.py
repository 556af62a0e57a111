"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

ConfigArgument = Annotated[
    Path | None, typer.Argument(metavar="CONFIG", help="A TOML configuration.")
]
ConfigOption = Annotated[Path | None, typer.Option("--config", help="A TOML configuration.")]
BootstrapServer = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="A Kafka broker to start from.")
]
