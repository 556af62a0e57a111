"""The shards that a worker owns: taking them up, teaching them, and saving them."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from bayestream.schemas.config import Config
from bayestream.service import journal
from bayestream.service.errors import StateError
from bayestream.service.intake import Intake, Records
from bayestream.service.kafka.archive import Archive
from bayestream.service.kafka.clients.port import Commit, Partition
from bayestream.service.kafka.crew import Crew, Entries
from bayestream.service.kafka.outbox import Outbox
from bayestream.service.kafka.shard import Shard
from bayestream.service.monitor import Monitor

log = logging.getLogger(__name__)


@dataclass
class Worker:
    """What outlives a failure."""

    config: Config
    name: str
    monitor: Monitor
    intake: Intake
    shards: dict[int, Shard] = field(default_factory=dict)
    failed_commits: int = 0
    """In a row."""
    stopping: bool = False


class Holdings:
    def __init__(
        self, worker: Worker, archive: Archive, outbox: Outbox, commit: Callable[[], None]
    ) -> None:
        self._config, self._monitor, self._shards = worker.config, worker.monitor, worker.shards
        self._archive, self._outbox, self._commit = archive, outbox, commit
        self._crew = Crew()

    def close(self) -> None:
        self._crew.close()

    def partitions(self) -> set[Partition]:
        return {shard.partition for shard in self._shards.values()}

    def assign(
        self, partitions: frozenset[Partition], commits: Mapping[Partition, Commit]
    ) -> dict[Partition, int]:
        """Takes up the shards among these, and returns the offsets to read their journals from."""
        owned = sorted(partitions.intersection(self._archive.store.journal.partitions()))
        for number, shard in list(self._shards.items()):
            if shard.partition not in owned or not shard.is_current(commits.get(shard.partition)):
                del self._shards[number]
                self._monitor.disown(number)
        self._restore([at for at in owned if at.number not in self._shards], commits)
        for shard in self._shards.values():
            self._reconfigure(shard)
        self._checkpoint([shard for shard in self._shards.values() if shard.needs_checkpoint])
        for shard in self._shards.values():
            if not shard.last_commit or shard.last_commit.offset != shard.offset:
                shard.move_to(shard.offset, self._outbox)  # the group's was lost or rewound
        return {shard.partition: shard.offset for shard in self._shards.values()}

    def learn(self, fetched: Mapping[Partition, Records]) -> None:
        own = {it: fetched[it.partition] for it in self._shards.values() if it.partition in fetched}
        self._learn({shard: zip(it.offsets, it.values, strict=True) for shard, it in own.items()})
        for shard in self._shards.values():
            shard.publish_due(self._outbox)

    def pass_time(
        self, positions: Mapping[Partition, int], lag: Callable[[Partition], int]
    ) -> None:
        for shard in self._shards.values():
            # Markers and aborted entries at a journal's end would otherwise count as lag for ever.
            if (position := positions.get(shard.partition, 0)) > shard.offset:
                shard.move_to(position, self._outbox)
            elif not lag(shard.partition):
                shard.tick(time.time_ns() // 1000, self._outbox)

    def checkpoint_next(self) -> None:
        """One at a time, so that no stream waits for all of them."""
        self._checkpoint([shard for shard in self._shards.values() if shard.needs_checkpoint][:1])

    def checkpoint_all(self) -> None:
        self._checkpoint([shard for shard in self._shards.values() if shard.has_changes])

    def _restore(self, partitions: list[Partition], commits: Mapping[Partition, Commit]) -> None:
        started = time.monotonic()
        for partition in partitions:
            saved = self._archive.load(partition.number)
            shard = Shard(partition.number, saved, self._config, self._archive)
            for entry in saved.entries:
                self._archive.reader.pulse()
                shard.replay(entry)
            shard.last_commit = commits.get(partition)
            self._shards[shard.number] = shard
            self._monitor.own(shard.number, shard.learner)
        if partitions:
            self._monitor.restored(seconds := time.monotonic() - started)
            log.info("restored %d shards in %.1f s", len(partitions), seconds)

    def _reconfigure(self, shard: Shard) -> None:
        """A change that is refused may be possible after a reset that waits in the journal."""
        while True:
            try:
                return shard.reconfigure()
            except StateError:
                if not (entries := self._up_to_a_command(shard)):
                    raise
            self._learn({shard: entries})
            self._commit()

    def _up_to_a_command(self, shard: Shard) -> list[tuple[int, bytes]]:
        entries = []
        for offset, entry in self._archive.pending(shard.number, shard.offset):
            entries.append((offset, entry))
            if isinstance(journal.decode(entry), journal.Command):
                return entries
        return []

    def _learn(self, work: Mapping[Shard, Entries]) -> None:
        for shard, applied in self._crew.apply(work):
            shard.stage(applied, self._outbox)
            self._monitor.observe(shard.number, applied.report)
            if self._outbox.is_full:
                self._commit()
            self._outbox.send_ahead()

    def _checkpoint(self, shards: list[Shard]) -> None:
        for shard in shards:
            for _ in shard.checkpoint(self._outbox):
                self._commit()
        if shards:
            self._archive.trim({shard.partition: shard.offset for shard in shards})
