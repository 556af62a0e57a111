"""bayestream dashboard"""

from typing import Annotated

import typer

from bayestream.service.cli.options import BootstrapServer, ConfigArgument
from bayestream.service.cli.stopping import until_stopped

DEFAULT_PORT = 8050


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
            for _ in follow(settings, fleet):
                pass
