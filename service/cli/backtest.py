"""bayestream backtest"""

from pathlib import Path
from typing import Annotated

import typer

from bayestream.service.cli.input_flags import InputFlags, with_input_flags


@with_input_flags
def backtest(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Labelled readings, or - for stdin.")
    ],
    config: Annotated[
        list[Path] | None, typer.Option(help="A TOML configuration. Repeat it to compare several.")
    ] = None,
    label_delay: Annotated[
        int,
        typer.Option(metavar="ROWS", min=0, max=10**9, help="How late each label comes."),
    ] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    baselines: Annotated[
        bool | None,
        typer.Option(help="Score river's models too. Left out, it does unless --json is given."),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Write a page with charts.")
    ] = None,
    show: Annotated[
        str | None,
        typer.Option(metavar="STREAM", help="Whose model the report draws. Left out, the first's."),
    ] = None,
    plane: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="X Y", help="The features of the report's decision regions."),
    ] = None,
    *,
    input_flags: InputFlags,
) -> None:
    """Decide each row of a file before learning its label, and score the decisions."""
    from bayestream.service.backtest import command

    command.backtest(
        file,
        command.load_configs(config or [], input_flags),
        label_delay,
        as_json,
        not as_json if baselines is None else baselines,
        command.Page(report, show, plane or ()) if report else None,
    )
