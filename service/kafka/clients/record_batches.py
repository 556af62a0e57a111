"""Kafka's record batches to and from columns, for kafka-python.

Its own code spends more on a record's objects and checks than we spend on deciding the reading.
Its networking, transactions, checksums and codecs still do their work here.

    record = length, attributes u8, timestamp delta, offset delta, key, value, headers

Numbers are zigzag varints. A key or a value is its length, or -1 for null, and then its bytes.
"""

import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.record.util import decode_varint, encode_varint

from bayestream.service.intake import Records
from bayestream.service.kafka.clients.port import BATCH_BYTES, Partition, joined


class Batch(NamedTuple):
    offset: int  # the last
    records: Records


class PartitionBatches(Fetcher.PartitionRecords):  # type: ignore[misc]
    """Makes `poll` return a `Batch` where it would return each of the batch's records."""

    def _unpack_records(self, partition: Any, fetched: Any, *_: object) -> Iterator[Batch]:
        for batch in fetched:
            if not batch.validate_crc():
                raise CorruptRecordError(f"{Partition(*partition)} at {batch.base_offset}")
            self._consume_aborted_transactions_up_to(batch.last_offset)
            if self._contains_abort_marker(batch):
                self.aborted_producer_ids.discard(batch.producer_id)
            unwanted = batch.is_control_batch or self._is_batch_aborted(batch)
            records = None if unwanted else _decode(batch, self.fetch_offset)
            self.leader_epoch, self.next_fetch_offset = batch.leader_epoch, batch.next_offset
            if records and records.offsets:
                yield Batch(batch.last_offset, records)
        self.drain()

    def _contains_abort_marker(self, batch: Any) -> bool:
        # Compaction can leave a marker's batch empty, and reading that raises.
        return bool(batch.records_count and super()._contains_abort_marker(batch))


def columns(batches: Sequence[Batch]) -> Records:
    return joined([batch.records for batch in batches])


def _decode(batch: Any, start: int) -> Records:
    batch._maybe_uncompress()
    data, at = bytes(batch._buffer), batch._pos
    first_offset, first_time = batch.base_offset, batch.first_timestamp
    values, keys, offsets, times = [], [], [], []
    for _ in range(batch.records_count):
        length, at = decode_varint(data, at)
        end = at + length
        delta, at = decode_varint(data, at + 1)
        times.append(first_time + delta)
        delta, at = decode_varint(data, at)
        offsets.append(first_offset + delta)
        length, at = decode_varint(data, at)
        keys.append(None if length < 0 else data[at : (at := at + length)])
        length, at = decode_varint(data, at)
        values.append(None if length < 0 else data[at : at + length])
        at = end
    if batch.timestamp_type == batch.LOG_APPEND_TIME:
        times = [batch.max_timestamp] * len(times)
    early = bisect_left(offsets, start)  # a fetch returns whole batches
    return Records(values[early:], keys[early:], offsets[early:], times[early:])


def send(
    producer: Any, to: Partition, keys: Sequence[bytes | None], values: Sequence[bytes | None]
) -> Iterator[Any]:
    """The producer opens each batch with one record, whose future then speaks for them all."""
    partition, accumulator = TopicPartition(*to), producer._accumulator
    pending = zip(keys, values, strict=True)
    while True:
        with accumulator._tp_lock(partition):
            queue = accumulator._batches.get(partition)
            is_open = queue and not queue[-1].records.is_full()
            left = _fill(queue[-1].records, pending) if is_open else next(pending, None)
        if left is None:
            return
        yield producer.send(to.topic, key=left[0], value=left[1], partition=to.number)


class _Varints(dict[int, bytes]):
    def __missing__(self, number: int) -> bytes:
        digits = bytearray()
        encode_varint(number, digits.append)
        if number < 2**16:
            self[number] = bytes(digits)
        return bytes(digits)


_VARINTS = _Varints()
_NULL = _VARINTS[-1]
_Pair = tuple[bytes | None, bytes | None]


def _fill(batch: Any, pending: Iterator[_Pair]) -> _Pair | None:
    """Appends keys and values to a batch, and returns the first that did not fit."""
    builder, varint = batch._builder, _VARINTS
    builder._max_timestamp = max(builder._max_timestamp, int(time.time() * 1000))
    start = b"\0" + varint[builder._max_timestamp - builder._first_timestamp]
    buffer, count, left = builder._buffer, builder._num_records, None
    for key, value in pending:
        record = b"".join(
            (
                start,
                varint[count],
                _NULL if key is None else varint[len(key)] + key,
                _NULL if value is None else varint[len(value)],
                value or b"",
                b"\0",
            )
        )
        if len(buffer) + len(record) > BATCH_BYTES:
            left = key, value
            break
        buffer += varint[len(record)]
        buffer += record
        count += 1
    batch._next_offset = builder._num_records = count
    builder._last_offset = count - 1
    return left
