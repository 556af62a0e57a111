"""The two places where models live, as the `state` commands see them."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from bayestream.schemas.config import Config
from bayestream.service.errors import UserError
from bayestream.service.journal import Command
from bayestream.service.kafka import stored, topics
from bayestream.service.kafka.cluster import Cluster
from bayestream.service.learner import Learner
from bayestream.service.state.folder import StateFolder

logger = logging.getLogger(__name__)


class Store(Protocol):
    learners: list[Learner]

    def submit(self, commands: Iterable[Command]) -> str:
        """Returns when the change takes effect, in words."""


class KafkaStore:
    """Changes go through the journal, so they cannot race a worker's checkpoint."""

    def __init__(self, config: Config, create: bool) -> None:
        self._config = config
        with Cluster(config.kafka) as cluster:
            is_new = create and not topics.Store.find(cluster)
        self.learners = [] if is_new else list(stored.read_learners(config))

    def submit(self, commands: Iterable[Command]) -> str:
        stored.submit(self._config, commands)
        return "as soon as a worker runs"


class FolderStore:
    def __init__(self, config: Config, folder: StateFolder) -> None:
        self._config, self._folder = config, folder
        self.learners = [learner] if (learner := folder.load()) else []

    def submit(self, commands: Iterable[Command]) -> str:
        [learner] = self.learners or [Learner(self._config.learner())]
        for command in commands:
            for note in learner.apply(command).notes:
                logger.info(note)
        self.learners = [learner]
        if not models_of(self):  # with nothing left to count twice, files may be read again
            self._folder.bookmarks = []
        self._folder.save(learner)
        return "now"


@contextmanager
def open_store(config: Config, folder: Path | None, create: bool = False) -> Iterator[Store]:
    if folder is not None:
        if not (create or folder.is_dir()):
            raise UserError(f"there is no state folder at {folder}")
        with StateFolder(folder) as locked:
            yield FolderStore(config, locked)
    elif config.kafka.bootstrap_server:
        yield KafkaStore(config, create)
    else:
        raise UserError("say where the state is, with --state DIR or --bootstrap-server HOST:PORT")


def models_of(store: Store, only: str | None = None) -> dict[str, tuple[Learner, int]]:
    """Models by name, or just the one of a stream or group. A reset one is left out."""
    found = {}
    for learner in store.learners:
        in_use = set(map(learner.config.model_name, learner.streams()))
        wanted = None if only is None else {only, learner.config.model_name(only)}
        for name, model in learner.models.names.items():
            if (wanted is None or name in wanted) and (
                name in in_use or learner.models.learned(model)
            ):
                found[name] = learner, model
    if only is not None and not found:
        raise UserError(f"there is no model for {only!r}: `bayestream state list` shows them all")
    return dict(sorted(found.items()))
