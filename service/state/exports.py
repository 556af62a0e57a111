"""Models as one file, and as the journal commands that bring them back."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from bayestream.schemas.config import LearnerConfig
from bayestream.schemas.names import MAX_NAME_LENGTH
from bayestream.service.errors import LimitError, StateError, UserError
from bayestream.service.framing import frame, unframe
from bayestream.service.journal import Command
from bayestream.service.learner.models import Models
from bayestream.service.state.checkpoint import pieces

_KIND = "export"


def write_export(path: Path, models: Mapping[str, bytes]) -> None:
    # By way of a second file, so that a full disk cannot spoil an earlier export.
    unfinished = path.with_name(f"{path.name}.part")
    unfinished.write_bytes(frame(_KIND, models))
    unfinished.replace(path)


def read_export(path: Path) -> dict[str, bytes]:
    try:
        kind, models = unframe(path.read_bytes())
    except StateError as error:
        raise StateError(f"{path}: {error}") from None
    if kind != _KIND:
        raise StateError(f"{path} was not written by `bayestream state export`")
    return models


def fitted(models: Mapping[str, bytes], config: LearnerConfig) -> dict[str, bytes]:
    """The models under the names that this configuration gives them, if it can use them all."""
    trial, named = Models(config), {}
    for stream, data in models.items():
        name = stream if config.is_group(stream) else config.model_name(stream)
        if name in named:
            raise UserError(f"several models would become {name!r}, so choose one with --stream")
        if not 0 < len(name) <= MAX_NAME_LENGTH:
            raise UserError(f"a model's name must have 1 to {MAX_NAME_LENGTH} characters")
        try:
            trial.load(name, data)
        except (StateError, LimitError) as error:
            raise UserError(f"{stream!r} cannot be imported: {error}") from None
        named[name] = data
    return named


def import_commands(models: Mapping[str, bytes]) -> Iterator[Command]:
    for name, data in models.items():
        parts = pieces(data)
        for number, part in enumerate(parts):
            yield Command("import", name, number, len(parts), part)
