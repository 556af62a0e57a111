"""An application's models, from outside its workers. Nothing here can race them."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from secrets import token_hex

from bayestream.schemas.config import Config
from bayestream.service import journal
from bayestream.service.errors import UserError
from bayestream.service.journal import Command, shard_of
from bayestream.service.kafka import topics
from bayestream.service.kafka.archive import Archive, Saved, routing
from bayestream.service.kafka.clients import library
from bayestream.service.kafka.clients.port import Partition
from bayestream.service.kafka.cluster import Cluster
from bayestream.service.kafka.reader import Reader
from bayestream.service.learner import Learner

SUBMIT_SECONDS = 60


def read_learners(config: Config) -> Iterator[Learner]:
    """Each shard's learner, as it stood at its last commit."""
    with Cluster(config.kafka) as cluster, closing(Reader(cluster)) as reader:
        if not (store := topics.Store.find(cluster)):
            raise UserError(f"Kafka has no state for the application {config.kafka.application}")
        archive = Archive(config, store, reader)
        for shard in range(store.journal.width):
            yield _replayed(archive.load(shard))


def submit(config: Config, commands: Iterable[Command]) -> None:
    """Puts all of the commands in the journal, or none. Workers obey them as they reach them."""
    entries = [(each.model, entry) for each in commands for entry in journal.encode(each)]
    with Cluster(config.kafka) as cluster:
        topic = topics.Store.ensure(cluster).journal
    name = f"{config.kafka.application}-state-{token_hex(4)}"
    with closing(library(config.kafka).Producer(config.kafka, name, SUBMIT_SECONDS)) as producer:
        producer.begin()
        for model, entry in entries:
            producer.send(Partition(topic.name, shard_of(model, topic.width)), [None], [entry])
        producer.flush()
        producer.commit()


def check(config: Config, archive: Archive) -> None:
    """Refuses to start if any shard, whoever owns it, belongs to other topics or other groups.

    Intake routes for every shard, so new groups must suit them all before it writes anything.
    """
    for shard in range(archive.store.journal.width):
        cursor = archive.peek(shard)
        if cursor and cursor.routing != routing(config):
            saved = archive.load(shard)
            learner = _replayed(saved)
            for _, entry in archive.pending(shard, saved.cursor or 0):
                learner.apply(journal.decode(entry))
            learner.reconfigure(config.learner())


def _replayed(saved: Saved) -> Learner:
    for entry in saved.entries:
        saved.learner.apply(journal.decode(entry))
    return saved.learner
