"""bayestream feed"""

from pathlib import Path
from typing import Annotated

import typer

from bayestream.service.cli.input_flags import InputFlags, with_input_flags
from bayestream.service.cli.options import BootstrapServer, ConfigOption
from bayestream.service.errors import UserError


@with_input_flags
def feed(
    file: Annotated[Path, typer.Argument(help="A table or JSON Lines, or - for stdin.")],
    bootstrap_server: BootstrapServer = None,
    config: ConfigOption = None,
    topic: Annotated[str | None, typer.Option(help="Left out, the workers' first input.")] = None,
    rate: Annotated[
        float | None, typer.Option(metavar="N", help="Messages a second. Left out, no limit.")
    ] = None,
    *,
    input_flags: InputFlags,
) -> None:
    """Publish a file as observations."""
    from bayestream.service.feeding import publish
    from bayestream.service.settings import load_config

    if rate is not None and not rate > 0:
        raise UserError("--rate must be above 0")
    settings = load_config(config, input=input_flags, kafka={"bootstrap_server": bootstrap_server})
    raise typer.Exit(publish(settings, file, topic, rate))
