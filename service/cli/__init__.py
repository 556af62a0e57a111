"""The command line. Commands import what they need when they run, so that --help is quick."""

import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from bayestream.service.cli import (
    backtest,
    dashboard,
    demo,
    feed,
    init,
    run,
    schema,
    simulate,
    state,
    watch,
)
from bayestream.service.errors import UserError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.command()(run.run)
app.command()(feed.feed)
app.command()(init.init)
app.command()(simulate.simulate)
app.command()(dashboard.dashboard)
app.command()(watch.watch)
app.command()(backtest.backtest)
app.command()(schema.schema)
app.add_typer(state.app, name="state")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("bayestream"))
        raise typer.Exit


@app.callback()
def bayestream(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True)] = False,
) -> None:
    """Learn sensor streams by recursive Bayes, and decide at minimum risk."""
    logging.basicConfig(format="%(message)s", stream=sys.stderr)
    logging.getLogger("bayestream").setLevel(logging.INFO)


def main() -> None:
    gc.set_threshold(100_000)  # a batch makes many containers and no cycles
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except KeyboardInterrupt:
        sys.exit(130)
    except UserError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        # Python flushes stdout as it exits, which would fail again on a full disk.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(f"error: {place}{error.strerror or error}")
    finally:
        gc.freeze()  # or the exit would wait for a last collection
