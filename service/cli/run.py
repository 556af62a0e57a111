"""bayestream run"""

from pathlib import Path
from typing import Annotated

import typer

from bayestream.service.cli.input_flags import InputFlags, with_input_flags
from bayestream.service.cli.options import BootstrapServer, ConfigArgument
from bayestream.service.errors import UserError


@with_input_flags
def run(
    config: ConfigArgument = None,
    bootstrap_server: BootstrapServer = None,
    file: Annotated[
        Path | None,
        typer.Option("--input", metavar="FILE|-", help="Read this, with no Kafka. - is stdin."),
    ] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="With --input, keep what is learned here.")
    ] = None,
    *,
    input_flags: InputFlags,
) -> None:
    """Learn and decide: as a Kafka worker, or on a file or a pipe."""
    from bayestream.service.settings import load_config

    if file and bootstrap_server:
        raise UserError("give --input or --bootstrap-server, not both; `feed` publishes a file")
    if state and not file:
        raise UserError("--state goes with --input: a worker keeps its state in Kafka")
    settings = load_config(config, input=input_flags, kafka={"bootstrap_server": bootstrap_server})
    if file:
        from bayestream.service import embedded

        raise typer.Exit(embedded.run(settings, file, state))
    if not settings.kafka.bootstrap_server:
        raise UserError("say what to read: --bootstrap-server HOST:PORT, or --input FILE")
    from bayestream.service.kafka import worker

    worker.run(settings)
