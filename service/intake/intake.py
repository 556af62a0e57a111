"""From a batch of records to events and dead letters."""

from collections.abc import Iterator
from functools import cache
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayestream.schemas.config import Config
from bayestream.schemas.observation import FIELDS
from bayestream.schemas.rejected import Rejected
from bayestream.service.dead_letters import dead_letter
from bayestream.service.intake import observations
from bayestream.service.intake.columns import Columns
from bayestream.service.intake.decoder import WHOLE, Decoder, Faults, Records
from bayestream.service.intake.notices import Notices
from bayestream.service.intake.observations import Message
from bayestream.service.intake.refusal import not_an_object, quoted
from bayestream.service.intake.spelling import Spelling
from bayestream.service.intake.times import LATEST
from bayestream.service.journal import Events, Source, shard_of

_FEW_FIELDS = 16

_SLICE_BYTES = 2**17  # so that the parsed messages stay in the processor's cache between passes


class Intake:
    """Decodes, validates and maps messages. No result depends on an earlier record.

    >>> values = [b'{"stream": "pump-7", "features": {"temp": 71.2}}', b'{"features": 7}']
    >>> records = Records(values, keys=[None, None], offsets=[0, 1], timestamps=[0, 0])
    >>> events, rejected = Intake(Config()).take(Source("observations", 0), records, now=0)
    >>> events.streams, events.values, rejected[0].reason
    (['pump-7'], array([71.2]), 'features: 7 is not an object of names and numbers')
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._notices = Notices()
        self._spelling = Spelling(config)
        self._decoder = Decoder(config, self._notices)
        self._shards: dict[int, dict[str, int]] = {}  # by shard count, then stream

    def take(self, source: Source, records: Records, now: int) -> tuple[Events, list[Rejected]]:
        """`now`, in µs, is every event's clock."""
        size = sum(map(len, filter(None, records.values)))
        if size <= _SLICE_BYTES:
            return self._take_slice(source, records, now)
        step = len(records.values) * _SLICE_BYTES // size + 1
        taken = [
            self._take_slice(source, Records._make(own[at : at + step] for own in records), now)
            for at in range(0, len(records.values), step)
        ]
        parts, letters = zip(*taken, strict=True)
        return Events.join(parts), list(chain.from_iterable(letters))

    def _take_slice(
        self, source: Source, records: Records, now: int
    ) -> tuple[Events, list[Rejected]]:
        faults: Faults = {}
        messages, record, item = self._unpack(self._decoder.decode(records, faults), faults)
        columns = Columns(
            self._config, self._spelling, np.asarray(records.offsets, np.int64)[record]
        )
        columns.rows["item"], columns.rows["clock"] = item, now
        if messages:
            fields = set[str]().union(*messages)
            if not fields <= FIELDS:
                self._check_other_fields(messages, fields, columns)
            observations.fill(columns, messages, fields, _arrival(records, now)[record])

        streams = {}
        for row, refusal in columns.refusals.items():
            place = int(record[row]), int(item[row])
            named = "stream" in messages[row] and not refusal.reason.startswith("stream:")
            if faults.setdefault(place, refusal) is refusal and named:
                streams[place] = columns.stream_of(row)
        letters = self._dead_letters(source, records, faults, streams) if faults else []
        return columns.events(source), letters

    def by_shard(self, events: Events, shards: int) -> Iterator[tuple[int, Events]]:
        """The events of each shard that has any, in their order."""
        known = self._shards.setdefault(shards, {})
        if len(known) > self._config.limits.streams:
            known.clear()
        for stream in set(events.streams).difference(known):
            known[stream] = shard_of(self._config.model_name(stream), shards)
        of_stream = list(map(known.__getitem__, events.streams))
        present = sorted(set(of_stream)) if len(events) else []
        if len(present) == 1:
            yield present[0], events
        elif present:
            of_row = np.array(of_stream)[events.rows["stream"]]
            for shard in present:
                yield shard, events.take(np.flatnonzero(of_row == shard))

    def _unpack(
        self, decoded: list[Any], faults: Faults
    ) -> tuple[list[Message], NDArray[np.intp], NDArray[np.intp]]:
        """All the messages, with the record that each came in and its place there."""
        if set(map(type, decoded)) <= {dict}:
            return decoded, np.arange(len(decoded)), np.zeros(len(decoded), np.intp)
        packs = [each if type(each) is list else [each] for each in decoded]
        lengths = np.fromiter(map(len, packs), np.intp, len(packs))
        for index in np.flatnonzero(lengths > self._config.limits.readings_per_record).tolist():
            faults[index, WHOLE] = self._decoder.long_pack(len(packs[index]))
            packs[index], lengths[index] = [], 0
        record = np.repeat(np.arange(len(packs)), lengths)
        item = np.arange(len(record)) - (lengths.cumsum() - lengths)[record]
        messages = list(chain.from_iterable(packs))
        if not set(map(type, messages)) <= {dict}:
            for row, message in enumerate(messages):
                if type(message) is not dict:
                    faults[int(record[row]), int(item[row])] = not_an_object(message)
                    messages[row] = {}
        return messages, record, item

    def _check_other_fields(
        self, messages: list[Message], fields: set[str], columns: Columns
    ) -> None:
        """A sender may add fields of its own, which only have to keep within the limits."""
        others = fields - FIELDS
        flat = len(others) <= _FEW_FIELDS and not any(
            {dict, list}.intersection(map(type, map(dict.get, messages, repeat(field))))
            for field in others
        )
        for row, message in enumerate([] if flat else messages):
            if self._decoder.is_too_deep(message):
                columns.refusals[row] = self._decoder.too_deep()
        if any("features" in message for message in messages):
            for field in sorted(others)[:_FEW_FIELDS]:
                self._notices.say(f"field {quoted(field)} is not one of ours, and is ignored")

    def _dead_letters(
        self, source: Source, records: Records, faults: Faults, streams: dict[tuple[int, int], str]
    ) -> list[Rejected]:
        originals = cache(self._decoder.originals)
        letters = []
        for (index, item), refusal in sorted(faults.items()):
            original, reason = records.values[index] or b"", refusal.reason
            if item != WHOLE and len(items := originals(original)) > 1:
                original, reason = items[item], f"{reason} (item {item} of the pack)"
            offset, stream = records.offsets[index], streams.get((index, item))
            letters.append(dead_letter(refusal.kind, reason, source, offset, original, stream))
        return letters


def _arrival(records: Records, now: int) -> NDArray[np.int64]:
    """The records' timestamps in µs. A producer may set none (-1), or any number at all."""
    stamps = np.asarray(records.timestamps, np.int64)
    return np.where((stamps >= 0) & (stamps <= LATEST // 1000), stamps * 1000, now)
