"""bayestream watch"""

from typing import Annotated

import typer

from bayestream.service.cli.options import BootstrapServer, ConfigArgument
from bayestream.service.cli.stopping import until_stopped


def watch(
    config: ConfigArgument = None,
    bootstrap_server: BootstrapServer = None,
    search: Annotated[str, typer.Option(help="Only streams whose name holds this.")] = "",
    once: Annotated[
        bool, typer.Option("--once", help="Print the view and end, as without a terminal.")
    ] = False,
) -> None:
    """Show every stream in the terminal, worst first."""
    with until_stopped():
        from rich.console import Console

        from bayestream.schemas.dashboard import MAX_ROWS, StreamQuery
        from bayestream.service.dashboard import following
        from bayestream.service.settings import load_config

        settings = load_config(config, kafka={"bootstrap_server": bootstrap_server})
        console = Console()
        if not console.is_terminal:
            console.width = 200
        show = following.watch if console.is_terminal and not once else following.look_once
        show(settings, StreamQuery(search=search, limit=MAX_ROWS), console)
