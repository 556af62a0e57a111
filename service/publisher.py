"""Turning a learner's reports into output records, and thinning posteriors by the clock."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import filterfalse, islice
from typing import Any

import orjson

from bayestream.schemas.config.output import OutputConfig
from bayestream.service.learner import Learner, Report

logger = logging.getLogger(__name__)

MAX_PACK_BYTES = 2**19
POSTERIORS_PER_SECOND = 250  # of one shard, when thinned
POSTERIOR_BYTES = 2**13  # a longer one counts as several: it grows as the square of the features
BUSY_DECISIONS_PER_SECOND = 1000  # past this, it earns a tenth as many

Records = tuple[list[str], list[bytes]]
"""Keys and values."""
Class = tuple[int, int]
"""A model, and a label of it."""


class Publisher:
    def __init__(self, learner: Learner, config: OutputConfig) -> None:
        learner.every_posterior = config.posteriors == "every"
        self._learner, self._pack = learner, config.pack
        self._interval = config.posterior_interval.total_seconds()
        self._unpublished: dict[Class, None] = {}  # the longest waiting first
        self._published: dict[Class, float] = {}  # when, if within the interval
        self._allowance, self._allowed_at = float(POSTERIORS_PER_SECOND), 0.0
        self._decided = self._retries = 0

    def records(self, report: Report) -> Records:
        """The report's decisions, with the posteriors that cannot wait among them."""
        self._log(report)
        self._decided += len(report.decisions)
        self.note(report)
        keys, values = report.decisions.keys(), report.decisions.lines()
        if report.posteriors:
            keys, values = _interleave(keys, values, report.posteriors)
        return self._packed(keys, values)

    def note(self, report: Report) -> None:
        """Takes a replayed report too, whose last posteriors may never have been published."""
        fresh = filterfalse(self._unpublished.__contains__, report.updated)
        self._unpublished |= dict.fromkeys(sorted(fresh))

    def due(self, now: float) -> Records:
        """The posteriors whose time has come. `now` is in seconds, on any steady clock."""
        if self._learner.every_posterior:
            return self.flush()
        self._earn(now)
        if not self._unpublished:
            return [], []
        self._published = {
            key: time for key, time in self._published.items() if now - time < self._interval
        }
        rested = (key for key in self._unpublished if key not in self._published)
        keys, values = [], []
        for key, stream, value in self._posteriors(islice(rested, max(int(self._allowance), 0))):
            keys.append(stream)
            values.append(value)
            self._published[key] = now
            self._allowance -= max(1, len(value) / POSTERIOR_BYTES)
            if self._allowance < 1:
                break
        return self._packed(keys, values)

    def flush(self) -> Records:
        taken = list(self._posteriors(self._unpublished))
        return self._packed([stream for _, stream, _ in taken], [value for *_, value in taken])

    def _earn(self, now: float) -> None:
        """A posterior costs as much as ten decisions, so on a backlog the decisions go first."""
        elapsed = now - self._allowed_at
        is_busy = self._decided > elapsed * BUSY_DECISIONS_PER_SECOND
        earned = elapsed * POSTERIORS_PER_SECOND / (10 if is_busy else 1)
        self._allowance = min(self._allowance + earned, POSTERIORS_PER_SECOND)
        self._allowed_at, self._decided = now, 0

    def _posteriors(self, chosen: Iterable[Class]) -> Iterator[tuple[Class, str, bytes]]:
        """Each with its stream. It counts as published once it has been given."""
        models = self._learner.models
        for model, label in list(chosen):
            del self._unpublished[model, label]
            if label < len(models.classes(model)):  # unless a reset has removed it
                message = models.posterior(model, label)
                yield (model, label), message["stream"], _json(message)

    def _packed(self, keys: list[str], values: list[bytes]) -> Records:
        if self._pack == 1:
            return keys, values
        by_stream = defaultdict(list)
        for key, value in zip(keys, values, strict=True):
            by_stream[key].append(value)
        packs = [(key, pack) for key, own in by_stream.items() for pack in _packs(own, self._pack)]
        return [key for key, _ in packs], [pack for _, pack in packs]

    def _log(self, report: Report) -> None:
        for note in report.notes:
            logger.warning(note)
        before, self._retries = self._retries, self._retries + report.retries
        if self._retries.bit_length() > before.bit_length():  # ever more seldom
            logger.info("retries of readings that were already decided: %d so far", self._retries)


def _json(message: dict[str, Any]) -> bytes:
    return orjson.dumps(message, option=orjson.OPT_SERIALIZE_NUMPY)


def _interleave(
    keys: list[str], values: list[bytes], posteriors: list[tuple[int, dict[str, Any]]]
) -> Records:
    all_keys: list[str] = []
    all_values: list[bytes] = []
    start = 0
    for end, posterior in posteriors:
        all_keys += [*keys[start:end], posterior["stream"]]
        all_values += [*values[start:end], _json(posterior)]
        start = end
    return all_keys + keys[start:], all_values + values[start:]


def _packs(messages: list[bytes], size: int) -> Iterable[bytes]:
    for start in range(0, len(messages), size):
        group = messages[start : start + size]
        pack = b"[%b]" % b",".join(group)
        if len(pack) <= MAX_PACK_BYTES or len(group) == 1:
            yield pack
        else:
            yield from _packs(group, (len(group) + 1) // 2)
