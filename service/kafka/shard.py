"""A shard in a worker's hands: its learner, and what each change to it must write."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

from bayestream.schemas.config import Config
from bayestream.schemas.shard import Checkpoint
from bayestream.service import journal
from bayestream.service.journal import Source, Tick
from bayestream.service.kafka import archive
from bayestream.service.kafka.archive import Archive, Saved
from bayestream.service.kafka.clients.port import Commit, Partition
from bayestream.service.kafka.outbox import Outbox
from bayestream.service.learner import Report
from bayestream.service.publisher import Publisher, Records
from bayestream.service.state import checkpoint

ENTRY_COST = 2**15  # applying any entry takes as long as this many bytes of a large one


def cost(entry: bytes) -> int:
    return max(len(entry), ENTRY_COST)


class Applied(NamedTuple):
    offset: int
    report: Report
    records: Records


class Shard:
    def __init__(self, number: int, saved: Saved, config: Config, source: Archive) -> None:
        self.number, self.learner = number, saved.learner
        self.partition, self._state, self._cursors = (
            Partition(topic.name, number) for topic in source.store
        )
        self.offset = saved.cursor or 0
        self.last_commit: Commit | None = None
        self._config, self._cursor_at = config, source.cursor_at
        self._publisher = Publisher(self.learner, config.output)
        self._chunks = saved.chunks
        self._unsaved = math.inf if saved.cursor is None else 0.0  # the cost of replay
        self._saved_at, self._saved_bytes = time.monotonic(), 0

    def is_current(self, committed: Commit | None) -> bool:
        """Whether the last transaction to touch it is the last that we know of."""
        return bool(committed and committed.stamp and committed == self.last_commit)

    def replay(self, entry: bytes) -> None:
        """Applies an entry whose decisions have been published already."""
        self._publisher.note(self.learner.apply(journal.decode(entry)))
        self._unsaved += cost(entry)

    def apply(self, offset: int, entry: bytes | None) -> Applied:
        """Touches nothing but this shard, so any thread may call it. `stage` must come next."""
        self.last_commit = None  # the learner is now ahead of every transaction
        self._unsaved += cost(entry or b"")
        report = self.learner.apply(journal.decode(entry or b""))
        return Applied(offset, report, self._publisher.records(report))

    def stage(self, applied: Applied, outbox: Outbox) -> None:
        self.move_to(applied.offset + 1, outbox)
        self._publish(applied.records, outbox)
        outbox.reject(applied.report.rejected)

    def move_to(self, offset: int, outbox: Outbox) -> None:
        self.offset = offset
        self._claim(outbox)
        cursor = self._cursor_at(offset, self.learner.config)
        outbox.replace(self._cursors, archive.CURSOR_KEY, archive.encode(cursor))

    def publish_due(self, outbox: Outbox) -> None:
        self._publish(self._publisher.due(time.monotonic()), outbox)

    def tick(self, now: int, outbox: Outbox) -> None:
        """Time comes through the journal, so that replay meets it at the same place."""
        if (deadline := self.learner.deadline()) is not None and deadline <= now:
            self._claim(outbox)
            outbox.put(self.partition, None, *journal.encode(Tick(now)))

    def reconfigure(self) -> None:
        """It must be checkpointed before it applies anything more, or replay would differ."""
        wanted = self._config.learner()
        # As text, since the order of patterns and of actions matters.
        old, new = (it.model_dump_json(exclude_unset=True) for it in (self.learner.config, wanted))
        if old != new:
            self.learner.reconfigure(wanted)
            self._unsaved = math.inf

    @property
    def has_changes(self) -> bool:
        return self._unsaved > 0

    @property
    def needs_checkpoint(self) -> bool:
        # A large state is written less often, so that checkpoints stay a fixed share of the work.
        if self._unsaved >= max(self._config.kafka.checkpoint_bytes, self._saved_bytes):
            return True
        interval = self._config.kafka.checkpoint_interval.total_seconds()
        return self.has_changes and time.monotonic() - self._saved_at >= interval

    def checkpoint(self, outbox: Outbox) -> Iterator[None]:
        """Yields wherever the outbox must be committed. The journal may then be trimmed."""
        self._publish(self._publisher.flush(), outbox)
        manifest, chunks = checkpoint.split(self.learner.snapshot())
        fresh = [key for key in chunks if key not in self._chunks]
        for key in fresh:
            self._claim(outbox)
            self._chunks.add(key)
            outbox.put(self._state, key.encode(), chunks[key])
            if outbox.is_full:
                yield

        self.move_to(self.offset, outbox)
        index = Checkpoint(
            cursor=self._cursor_at(self.offset, self.learner.config), manifest=manifest
        )
        outbox.put(self._state, archive.CHECKPOINT_KEY, archive.encode(index))
        self._unsaved, self._saved_at = 0, time.monotonic()
        self._saved_bytes = sum(len(chunks[key]) for key in fresh)
        yield

        for key in self._chunks - chunks.keys():
            self._claim(outbox)
            outbox.put(self._state, key.encode(), None)
        self._chunks = set(chunks)
        yield

    def _claim(self, outbox: Outbox) -> None:
        self.last_commit = outbox.advance(self.partition, self.offset)

    def _publish(self, records: Records, outbox: Outbox) -> None:
        if records[0]:
            self._claim(outbox)
            outbox.publish(*records, Source(*self.partition), self.offset)
