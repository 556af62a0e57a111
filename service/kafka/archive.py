"""The shards as Kafka holds them: a checkpoint, a cursor, and the journal between the two."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import orjson
from xxhash import xxh3_64_hexdigest

from bayestream.schemas.config import Config, LearnerConfig
from bayestream.schemas.message import Message
from bayestream.schemas.shard import Checkpoint, Cursor
from bayestream.service.errors import StateError
from bayestream.service.framing import frame, unframe
from bayestream.service.kafka.clients.port import BrokerError, Partition
from bayestream.service.kafka.reader import Reader
from bayestream.service.kafka.topics import Store
from bayestream.service.learner import Learner
from bayestream.service.state import checkpoint

CHECKPOINT_KEY = b"checkpoint"  # any other key in the state topic is a chunk's
CURSOR_KEY = b"cursor"
LOAD_ATTEMPTS = 5

Stored = TypeVar("Stored", Cursor, Checkpoint)


@dataclass
class Saved:
    """A shard's last checkpoint."""

    learner: Learner
    chunks: set[str]
    """All that the state topic holds, with any left by a checkpoint that was cut short."""
    entries: list[bytes] = field(default_factory=list)
    """The journal from the checkpoint to the cursor."""
    cursor: int | None = None
    """None if the shard has never had a checkpoint."""


def routing(config: LearnerConfig) -> str:
    rules = [(pattern, streams.group) for pattern, streams in config.streams.items()]
    return xxh3_64_hexdigest(orjson.dumps([rule for rule in rules if rule[1]]))


def encode(message: Message) -> bytes:
    return frame(message.model_dump(), {})


class Archive:
    def __init__(self, config: Config, store: Store, reader: Reader) -> None:
        self.store, self.reader = store, reader
        self._config, self._cluster = config, reader.cluster
        self._topic_ids = {topic.name: topic.id for topic in store}

    def cursor_at(self, offset: int, config: LearnerConfig) -> Cursor:
        shards = self.store.journal.width
        return Cursor(
            offset=offset, shards=shards, topic_ids=self._topic_ids, routing=routing(config)
        )

    def load(self, shard: int) -> Saved:
        """Waits for open transactions, so a former owner's last commit is either whole or void."""
        state = Partition(self.store.state.name, shard)
        for _ in range(LOAD_ATTEMPTS):
            end = self._cluster.ends([state])[state]
            try:
                return self._load(shard, end)
            except (StateError, BrokerError) as error:
                # An owner that checkpoints while we read may delete what we had yet to read.
                if self._cluster.ends([state])[state] == end:
                    raise type(error)(f"shard {shard}: {error}") from None
        raise BrokerError(f"shard {shard} changed faster than it could be read")

    def peek(self, shard: int) -> Cursor | None:
        """The last committed cursor, without waiting."""
        cursors = Partition(self.store.cursors.name, shard)
        return self._last_cursor(cursors, self._cluster.stable_ends([cursors])[cursors])

    def pending(self, shard: int, offset: int) -> Iterator[tuple[int, bytes]]:
        """The offsets and entries of the journal from there to its end."""
        at = Partition(self.store.journal.name, shard)
        for record in self.reader.read(at, offset, self._cluster.stable_ends([at])[at]):
            yield record.offset, record.value or b""

    def trim(self, offsets: Mapping[Partition, int]) -> None:
        """Deletes journal entries that a committed checkpoint has made needless."""
        self._cluster.trim(offsets)

    def _load(self, shard: int, end: int) -> Saved:
        journal, state, cursors = (Partition(topic.name, shard) for topic in self.store)
        starts = self._cluster.starts([journal, state])
        latest = {it.key: it.value for it in self.reader.read(state, starts[state], end)}
        index = latest.pop(CHECKPOINT_KEY, None)
        chunks = {key.decode(errors="replace"): it for key, it in latest.items() if key and it}
        ends = self._cluster.ends([journal, cursors])
        cursor = self._last_cursor(cursors, ends[cursors])

        if index is None and cursor is None and starts[journal] == 0:
            return Saved(Learner(self._config.learner(), 1 / self.store.journal.width), set(chunks))
        saved = self._decode(Checkpoint, index) if index else None
        if saved is None or cursor is None:
            lacking = cursors.topic if saved else state.topic
            raise StateError(f"the topic {lacking} has lost its records: {self._way_out()}")
        if not starts[journal] <= saved.cursor.offset <= cursor.offset <= ends[journal]:
            raise StateError(f"the topic {journal.topic} has lost records: {self._way_out()}")
        learner = Learner.restore(checkpoint.join(saved.manifest, chunks))
        replayed = self.reader.read(journal, saved.cursor.offset, cursor.offset)
        return Saved(learner, set(chunks), [it.value or b"" for it in replayed], cursor.offset)

    def _last_cursor(self, cursors: Partition, end: int) -> Cursor | None:
        """Reads back from the end, so the time does not depend on when compaction last ran."""
        first, reach = self._cluster.starts([cursors])[cursors], 16
        while end > first:
            start = max(first, end - reach)
            if records := list(self.reader.read(cursors, start, end)):
                return self._decode(Cursor, records[-1].value or b"")
            end, reach = start, reach * 16
        return None

    def _decode(self, kind: type[Stored], record: bytes) -> Stored:
        stored = kind.model_validate(unframe(record)[0])
        cursor = stored if isinstance(stored, Cursor) else stored.cursor
        if cursor.shards != self.store.journal.width:
            raise StateError(
                f"the state has {cursor.shards} shards, and its journal now has "
                f"{self.store.journal.width} partitions: {self._way_out()}"
            )
        for name, topic_id in self._topic_ids.items():
            if cursor.topic_ids.get(name) != topic_id:
                raise StateError(
                    f"the topic {name} is not the one that the state was written with: "
                    f"{self._way_out()}"
                )
        return stored

    def _way_out(self) -> str:
        names = ", ".join(self._topic_ids)
        return f"to start again, choose another kafka.application or delete all of {names}"
