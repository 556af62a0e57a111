"""bayestream dashboard"""

import re
from typing import Annotated

import typer

from bayestream.service.cli.options import BootstrapServer, ConfigArgument
from bayestream.service.cli.stopping import until_stopped
from bayestream.service.errors import UserError

DEFAULT_PORT = 8050
_HOST_NAME = r"\*|(\*\.)?[\w.-]+|\[[\da-fA-F:.]+\]"


def dashboard(
    config: ConfigArgument = None,
    bootstrap_server: BootstrapServer = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any.")] = DEFAULT_PORT,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A name that browsers reach it by, besides localhost."),
    ] = None,
) -> None:
    """Serve a live view of every stream, and its JSON API."""
    for name in allow_host or ():
        if not re.fullmatch(_HOST_NAME, name):
            raise UserError(f"--allow-host takes a name with no scheme or port, not {name!r}")
    with until_stopped():
        from bayestream.service.dashboard.fleet import Fleet
        from bayestream.service.dashboard.following import follow
        from bayestream.service.dashboard.server import serving
        from bayestream.service.listening import listen
        from bayestream.service.settings import load_config

        settings = load_config(config, kafka={"bootstrap_server": bootstrap_server})
        fleet = Fleet()
        with serving(fleet, listen(host, port), allow_host or ()) as url:
            typer.echo(f"dashboard: {url}", err=True)
            if host != "127.0.0.1" and not allow_host:
                typer.echo("to reach it by another name or address, add --allow-host", err=True)
            for _ in follow(settings, fleet):
                pass
