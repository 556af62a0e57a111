"""The learner's one entry point: a journal entry in, a report out."""

import math
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Self

import numpy as np

from bayestream.schemas.config import LearnerConfig
from bayestream.service.journal import Command, Entry, Events, Source, Tick
from bayestream.service.learner import changes, tallies
from bayestream.service.learner.arrivals import admit
from bayestream.service.learner.models import Models
from bayestream.service.learner.report import Report
from bayestream.service.learner.shard import Shard
from bayestream.service.learner.teaching import Teaching

_NEVER_CAME = "id: no reading with this id came before the input ended"


class Learner:
    """Owns one shard's models. `share` is its part of the limits on memory and streams."""

    def __init__(self, config: LearnerConfig, share: float = 1.0) -> None:
        self._shard = Shard.empty(config, share, Models(config, share))
        self.every_posterior = False

    @property
    def config(self) -> LearnerConfig:
        return self._shard.roster.config

    @property
    def models(self) -> Models:
        return self._shard.roster.models

    @property
    def clock(self) -> int:
        return self._shard.clock

    @property
    def marks(self) -> dict[Source, tuple[int, int]]:
        """The last offset and item taken from each Kafka source."""
        return self._shard.marks

    def apply(self, entry: Entry) -> Report:
        match entry:
            case Command():
                return changes.obey(self._shard, entry)
            case Tick(clock):
                return self._take(Events.none(), clock)
            case Events():
                report = self._take(fresh := self._not_yet_taken(entry), 0)
                if again := len(entry) - len(fresh):
                    topic, partition, _ = entry.source
                    report.notes.append(
                        f"{topic}[{partition}]: passed over {again:,} messages at offsets that "
                        "were taken before"
                    )
                return report

    def deadline(self) -> int | None:
        """When a Tick would next have something to do."""
        shard, recent = self._shard, self._shard.recent
        due = shard.periods.table["expires"].tolist()
        if (oldest := shard.early.oldest()) is not None:
            due.append(oldest + recent.window)
        matured = recent.used["matured"][0]
        if self.config.labels.unlabelled is not None and matured < len(recent):
            due.append(int(recent.rows["clock"][matured]) + recent.after)
        return min(due) + 1 if due else None

    def close(self) -> Report:
        """Gives up on the labels that still wait, when there will be no more input."""
        early, periods = self._shard.early, self._shard.periods
        unmatched = [*early.expire(math.inf, _NEVER_CAME), *periods.expire(math.inf)]
        return self._counted(Report(rejected=unmatched, notes=self._unused_tables()))

    def streams(self) -> list[str]:
        return list(self._shard.roster.streams)

    def tally(self, stream: str) -> tallies.Tally:
        shard, roster = self._shard, self._shard.roster
        number = roster.streams[stream]
        vocabulary = roster.vocabularies[roster.stream_models[number]]
        return tallies.describe(
            shard.tallies[number],
            shard.action_counts[number].tolist(),
            self.config.model_name(stream),
            vocabulary.actions or vocabulary.classes,
        )

    def reconfigure(self, config: LearnerConfig) -> None:
        """Raises StateError, and changes nothing, if what was learned cannot serve it."""
        changes.reconfigure(self._shard, config)

    def snapshot(self) -> dict[str, bytes]:
        return self._shard.snapshot()

    @classmethod
    def restore(cls, parts: Mapping[str, bytes]) -> Self:
        """The learner as it was, with the configuration that it had."""
        learner = cls(LearnerConfig())
        learner._shard = Shard.restore(parts)
        return learner

    def _not_yet_taken(self, events: Events) -> Events:
        """Leaves out what intake has read twice, as it does when offsets are lost or rewound."""
        if events.source.partition is None or not len(events):
            return events
        offsets, items = events.rows["offset"], events.rows["item"]
        mark = offset, item = self.marks.get(events.source, (-1, 0))
        self.marks[events.source] = max(mark, (int(offsets[-1]), int(items[-1])))
        if (offsets[0], items[0]) > mark:
            return events
        return events.take(
            np.flatnonzero((offsets > offset) | (offsets == offset) & (items > item))
        )

    def _take(self, events: Events, tick: int) -> Report:
        shard = self._shard
        clocks = np.maximum(np.maximum.accumulate(events.rows["clock"]), shard.clock)
        if shard.clock == 0 and (tick or clocks.any()):
            start = tick or int(clocks[clocks > 0][0])
            clocks[clocks == 0] = start
            shard.start_time(start)
        shard.clock = max(shard.clock, tick, int(clocks.max(initial=0)))

        batch, refused = admit(events, clocks, shard.roster)
        shard.make_room()
        report = Report(rejected=refused)
        teaching = Teaching(shard, batch, report, self.every_posterior)
        teaching.run()
        if tick:
            teaching.pass_time(shard.clock)
        report.rejected += shard.early.expire(shard.clock - shard.recent.window)
        report.rejected += shard.periods.expire(shard.clock)
        report.touched = teaching.touched()
        self._advise(report)
        return self._counted(report)

    def _unused_tables(self) -> list[str]:
        """A name in the configuration that the input never had may be misspelt."""
        models, streams = self.models, self.streams()
        taught = {name for model in models.names.values() for name in models.taught(model)}
        tables = [f"[classes.{name}]" for name in self.config.classes if name not in taught]
        for pattern in self.config.streams:
            if not any(fnmatchcase(stream, pattern) for stream in streams):
                tables.append(f'[streams."{pattern}"]')
        return [f"no name in the input matched {table}" for table in tables]

    def _counted(self, report: Report) -> Report:
        for letter in report.rejected:
            if letter.kind == "unmatched_label" and letter.stream is not None:
                number = self._shard.roster.streams[letter.stream]
                self._shard.tallies["unmatched_labels"][number] += 1
                report.touched.append(letter.stream)
        return report

    def _advise(self, report: Report) -> None:
        shard, decided = self._shard, len(report.decisions)
        report.notes += shard.roster.take_notes()
        readings = int(shard.recent.used["serial"][0])
        passed_a_power_of_ten = len(str(readings)) > max(2, len(str(readings - decided)))
        if passed_a_power_of_ten and not (
            shard.tallies["labels"].any() or self.config.labels.unlabelled
        ):
            report.notes.append(
                f"{readings:,} readings have come and no labels, so nothing is being learned. "
                'If only faults are labelled, set unlabelled = "ok" under [labels]'
            )
