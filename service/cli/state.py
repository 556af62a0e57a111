"""bayestream state"""

import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bayestream.service.cli.options import BootstrapServer, ConfigOption
from bayestream.service.errors import UserError

if TYPE_CHECKING:
    from bayestream.service.state.stores import Store

app = typer.Typer(
    help="List, show, export, import and reset what has been learned.", no_args_is_help=True
)

Folder = Annotated[Path | None, typer.Option("--state", metavar="DIR", help="A state folder.")]
Stream = Annotated[str | None, typer.Option(metavar="NAME", help="Only this stream or group.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask before destroying anything.")]


@app.command("list")
def list_models(
    config: ConfigOption = None, state: Folder = None, bootstrap_server: BootstrapServer = None
) -> None:
    """Print one line of JSON for each model."""
    from bayestream.service.state.stores import models_of

    with _store(config, state, bootstrap_server) as store:
        for name, (learner, model) in models_of(store).items():
            models = learner.models
            _print(
                {
                    "stream": name,
                    "learned": models.learned(model),
                    "status": models.status(model),
                    "classes": models.classes(model),
                    "features": models.features(model),
                }
            )


@app.command()
def show(
    stream: Stream = None,
    config: ConfigOption = None,
    state: Folder = None,
    bootstrap_server: BootstrapServer = None,
) -> None:
    """Print each class's posterior, as the output topic has it."""
    from bayestream.service.state.stores import models_of

    with _store(config, state, bootstrap_server) as store:
        for learner, model in models_of(store, stream).values():
            for label in learner.models.modelled(model):
                _print(learner.models.posterior(model, label))


@app.command()
def export(
    file: Path,
    stream: Stream = None,
    config: ConfigOption = None,
    state: Folder = None,
    bootstrap_server: BootstrapServer = None,
    yes: Yes = False,
) -> None:
    """Write models to a file."""
    from bayestream.service.state.exports import write_export
    from bayestream.service.state.stores import models_of

    with _store(config, state, bootstrap_server) as store:
        found = models_of(store, stream)
    if not found:
        raise UserError("there are no models to export")
    if file.exists():
        _confirm(f"This overwrites {file}.", yes)
    write_export(file, {name: own.models.export(model) for name, (own, model) in found.items()})
    typer.echo(f"Exported {_listed(list(found))} to {file}.", err=True)


@app.command("import")
def import_models(
    file: Path,
    stream: Stream = None,
    rename: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="The stream or group that gets it.")
    ] = None,
    config: ConfigOption = None,
    state: Folder = None,
    bootstrap_server: BootstrapServer = None,
    yes: Yes = False,
) -> None:
    """Take models from an export, in place of any with the same names."""
    from bayestream.service.settings import load_config
    from bayestream.service.state.exports import fitted, import_commands, read_export
    from bayestream.service.state.stores import models_of

    models = read_export(file)
    if stream is not None and stream not in models:
        raise UserError(f"{file} has no model {stream!r}: it has {_listed(list(models))}")
    models = models if stream is None else {stream: models[stream]}
    if rename is not None and len(models) > 1:
        raise UserError("--as names one model, so choose it with --stream")
    models = {rename or name: data for name, data in models.items()}

    with _store(config, state, bootstrap_server, create=True) as store:
        in_force = store.learners[0].config if store.learners else load_config(config).learner()
        models = fitted(models, in_force)
        if replaced := sorted(models.keys() & models_of(store).keys()):
            _confirm(f"This replaces all that was learned for {_listed(replaced)}.", yes)
        when = store.submit(import_commands(models))
    typer.echo(f"The import of {_listed(list(models))} takes effect {when}.", err=True)


@app.command()
def reset(
    stream: Stream = None,
    everything: Annotated[bool, typer.Option("--all", help="Every model.")] = False,
    config: ConfigOption = None,
    state: Folder = None,
    bootstrap_server: BootstrapServer = None,
    yes: Yes = False,
) -> None:
    """Forget models, with their recent readings and waiting labels."""
    from bayestream.service.journal import Command
    from bayestream.service.state.stores import models_of

    if everything == (stream is not None):
        raise UserError("say what to reset, with either --stream NAME or --all")
    with _store(config, state, bootstrap_server) as store:
        if not (names := list(models_of(store, stream))):
            raise UserError("there are no models to reset")
        _confirm(f"This destroys all that was learned for {_listed(names)}.", yes)
        when = store.submit(Command("reset", name) for name in names)
    typer.echo(f"The reset of {_listed(names)} takes effect {when}.", err=True)


def _store(
    config: Path | None, folder: Path | None, server: str | None, create: bool = False
) -> AbstractContextManager["Store"]:
    from bayestream.service.settings import load_config
    from bayestream.service.state.stores import open_store

    if folder and server:
        raise UserError("give either --state or --bootstrap-server, not both")
    return open_store(load_config(config, kafka={"bootstrap_server": server}), folder, create)


def _confirm(warning: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise UserError(f"{warning} Add --yes to confirm")
    typer.confirm(f"{warning} Go on?", abort=True, err=True)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return ", ".join(map(repr, names[:3])) + more


def _print(message: object) -> None:
    import orjson

    typer.echo(orjson.dumps(message, option=orjson.OPT_SERIALIZE_NUMPY))
