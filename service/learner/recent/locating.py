"""Storing new readings, and finding the reading that a label or a retry is about."""

import numpy as np
from numpy.typing import NDArray

from bayestream.core.compiled import compiled, inner
from bayestream.service.journal import NO_LABEL, Kind
from bayestream.service.learner.arrays import Table
from bayestream.service.learner.arrivals import NO_ID, NO_ROW
from bayestream.service.learner.recent.rows import ROW_BYTES, Match


@compiled
def locate(
    arrivals: Table,
    sent: NDArray[np.float64],
    columns: Table,
    tallies: Table,
    window: int,
    cap: int,
    counts: Table,
    rows: Table,
    labellings: Table,
    values: NDArray[np.float64],
    by_key: NDArray[np.int32],
    by_fingerprint: NDArray[np.int32],
) -> int:
    """Sets each arrival's `match` and `row`, and returns how many it did.

    It stops at a period, and as soon as the store needs thinning, so that both happen at the
    same event however the events are cut into batches.
    """
    used, keys, fingerprints = counts[0], rows["key"], rows["fingerprint"]
    for done, arrival in enumerate(arrivals):
        if arrival["kind"] == Kind.PERIOD or _needs_thinning(
            counts, rows, arrival["clock"], window, cap
        ):
            return done

        is_reading = arrival["kind"] == Kind.READING
        row = NO_ROW
        if arrival["key"] != NO_ID and is_reading:
            row = by_fingerprint[_slot(by_fingerprint, fingerprints, arrival["fingerprint"])]
        elif arrival["key"] != NO_ID:
            row = by_key[_slot(by_key, keys, arrival["key"])]

        if row != NO_ROW and arrival["clock"] - rows[row]["clock"] <= window:
            arrival["row"], arrival["match"] = row, Match.RETRY if is_reading else Match.FOUND
            tallies[arrival["stream"]]["retries"] += is_reading
        elif not is_reading:
            arrival["match"] = Match.NONE if row == NO_ROW else Match.TOO_LATE
        else:
            row = used["rows"]
            arrival["row"], arrival["match"] = row, Match.NEW
            tallies[arrival["stream"]]["readings"] += 1
            _append(arrival, tallies[arrival["stream"]]["readings"], used, rows[row])
            labellings[row]["label"] = NO_LABEL
            labellings[row]["sent"] = arrival["label"]
            labellings[row]["assumed"], labellings[row]["outcome"] = False, 0
            _place(arrival, sent, columns, values[rows[row]["start"] : used["values"]])
            _enter(row, keys, fingerprints, by_key, by_fingerprint)
    return len(arrivals)


@inner
def _needs_thinning(counts: Table, rows: Table, clock: int, window: int, cap: int) -> bool:
    used = counts[0]
    size = used["rows"] * ROW_BYTES + used["values"] * 8 + used["memos"] * 4
    # Expired rows are dropped well after they stop being found, so that it is done seldom.
    return bool(used["rows"] and (size > cap or clock - rows[0]["clock"] > 1.25 * window + 1e6))


@compiled
def index(rows: Table, by_key: NDArray[np.int32], by_fingerprint: NDArray[np.int32]) -> None:
    keys, fingerprints = rows["key"], rows["fingerprint"]
    for row in range(len(rows)):
        _enter(row, keys, fingerprints, by_key, by_fingerprint)


@inner
def _enter(
    row: int,
    keys: NDArray[np.uint64],
    fingerprints: NDArray[np.uint64],
    by_key: NDArray[np.int32],
    by_fingerprint: NDArray[np.int32],
) -> None:
    if keys[row] != NO_ID:
        by_key[_slot(by_key, keys, keys[row])] = row
    if fingerprints[row] != NO_ID:
        by_fingerprint[_slot(by_fingerprint, fingerprints, fingerprints[row])] = row


@inner
def _slot(table: NDArray[np.int32], hashes: NDArray[np.uint64], wanted: np.uint64) -> int:
    """Where the row with this hash is, or would go. The table's length is a power of two."""
    slot = int(wanted >> np.uint64(32)) & (len(table) - 1)
    while table[slot] != NO_ROW and hashes[table[slot]] != wanted:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@inner
def _append(arrival: np.void, ordinal: int, used: np.void, row: np.void) -> None:
    row["key"], row["fingerprint"] = arrival["key"], arrival["fingerprint"]
    row["serial"], row["ordinal"] = used["serial"], ordinal
    row["time"], row["clock"] = arrival["time"], arrival["clock"]
    row["start"], row["memo"] = used["values"], used["memos"]
    row["stream"], row["width"] = arrival["stream"], arrival["width"]
    row["classes"] = arrival["classes"]
    used["rows"] += 1
    used["serial"] += 1
    used["values"] += arrival["width"]
    used["memos"] += arrival["memo"]


@inner
def _place(
    arrival: np.void, sent: NDArray[np.float64], columns: Table, kept: NDArray[np.float64]
) -> None:
    """Puts the features in the order of the model's columns."""
    kept[:] = np.nan
    for feature in range(arrival["count"]):
        column = columns[arrival["columns"] + feature]["column"]
        if column >= 0:
            kept[column] = sent[arrival["start"] + feature]
