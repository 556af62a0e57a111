"""All that a learner knows, and its stored form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bayestream.schemas.config import LearnerConfig
from bayestream.service.framing import frame, unframe
from bayestream.service.journal import Source
from bayestream.service.learner.arrays import Table, from_bytes, with_columns, with_room
from bayestream.service.learner.models import Models
from bayestream.service.learner.periods import Periods
from bayestream.service.learner.recent.store import Recent
from bayestream.service.learner.roster import Roster
from bayestream.service.learner.tallies import TALLY, forget_actions
from bayestream.service.learner.waiting import EarlyLabels


@dataclass(slots=True)
class Shard:
    roster: Roster
    recent: Recent
    early: EarlyLabels
    periods: Periods
    tallies: Table  # of TALLY, by stream
    action_counts: NDArray[np.int64]  # by stream and action
    marks: dict[Source, tuple[int, int]]  # the last offset and item taken from each
    clock: int = 0
    importing: bytes = b""  # the parts of an import that have come so far

    @classmethod
    def empty(cls, config: LearnerConfig, share: float, models: Models) -> Self:
        return cls(
            Roster(config, share, models),
            Recent(config.labels, share),
            EarlyLabels(),
            Periods(),
            np.zeros(0, TALLY),
            np.zeros((0, 1), np.int64),
            {},
        )

    def make_room(self) -> None:
        """Gives a tally to each stream, and a count to each action, that the roster has gained."""
        known, streams = len(self.tallies), len(self.roster.stream_names)
        actions = max(self.roster.most_classes, self.roster.losses.shape[1])
        self.action_counts = with_columns(with_room(self.action_counts, streams), actions)
        if streams > known:
            self.tallies = with_room(self.tallies, streams)
            forget_actions(self.tallies, self.action_counts, slice(known, None))

    def start_time(self, clock: int) -> None:
        """Dates all that came before the first event with a time, so that it has not aged."""
        self.recent.rows["clock"] = clock
        self.early.start_time(clock)
        expires = self.periods.table["expires"]
        np.maximum(expires, clock + self.recent.window, out=expires)

    def snapshot(self) -> dict[str, bytes]:
        roster, count = self.roster, len(self.roster.stream_names)
        settings = {
            "config": roster.config.model_dump(mode="json", exclude_unset=True),
            "share": roster.share,
            "clock": self.clock,
            "marks": [[*source, *mark] for source, mark in self.marks.items()],
        }
        streams = {
            "names": roster.stream_names,
            "live": list(roster.streams.values()),
            "actions": self.action_counts.shape[1],
        }
        return {
            "learner": frame(settings, {"importing": self.importing}),
            "streams": frame(streams, {"models": roster.stream_models[:count].tobytes()}),
            "tallies": self.tallies[:count].tobytes(),
            "actions": self.action_counts[:count].tobytes(),
            "early": self.early.snapshot(),
            "periods": self.periods.snapshot(),
            **self.recent.snapshot(),
            **roster.models.snapshot(),
        }

    @classmethod
    def restore(cls, parts: Mapping[str, bytes]) -> Self:
        settings, blobs = unframe(parts["learner"])
        config, share = LearnerConfig.model_validate(settings["config"]), settings["share"]
        shard = cls.empty(config, share, Models.restore(config, parts, share))
        shard.clock, shard.importing = settings["clock"], blobs["importing"]
        shard.marks = {Source(*mark[:-2]): (mark[-2], mark[-1]) for mark in settings["marks"]}

        streams, blobs = unframe(parts["streams"])
        shard.roster.stream_names = streams["names"]
        shard.roster.streams = {streams["names"][number]: number for number in streams["live"]}
        shard.roster.stream_models = from_bytes(blobs["models"], np.int32)
        shard.tallies = from_bytes(parts["tallies"], TALLY)
        shard.action_counts = from_bytes(parts["actions"], np.int64).reshape(-1, streams["actions"])
        shard.early.restore(parts["early"])
        shard.periods.restore(parts["periods"])
        shard.recent.restore(parts)
        return shard
