"""bayestream init"""

from pathlib import Path
from typing import Annotated

import typer

from bayestream.service.cli.input_flags import InputFlags, with_input_flags
from bayestream.service.cli.options import BootstrapServer, ConfigOption
from bayestream.service.errors import UserError


@with_input_flags
def init(
    source: Annotated[
        str | None,
        typer.Argument(metavar="FILE|TOPIC", help="A topic, if there is a --bootstrap-server."),
    ] = None,
    bootstrap_server: BootstrapServer = None,
    config: ConfigOption = None,
    *,
    input_flags: InputFlags,
) -> None:
    """Look at a sample, and print a configuration to start from."""
    from bayestream.service import starter
    from bayestream.service.settings import load_config

    settings = load_config(config, input=input_flags, kafka={"bootstrap_server": bootstrap_server})
    if source and not bootstrap_server and (not config or Path(source).exists()):
        toml = starter.for_file(Path(source), settings)
    elif settings.kafka.bootstrap_server:
        toml = starter.for_topic(source, settings)
    else:
        raise UserError("give a file that exists, or a topic and --bootstrap-server")
    typer.echo(toml.encode(), nl=False)  # TOML is UTF-8, whatever the locale
