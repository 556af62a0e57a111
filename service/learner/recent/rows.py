"""What is kept of a recent reading."""

from enum import IntEnum

import numpy as np

READING = np.dtype(
    [
        ("key", "<u8"),
        ("fingerprint", "<u8"),
        ("serial", "<i8"),  # its number in the shard
        ("ordinal", "<i8"),  # its number in the stream
        ("time", "<i8"),
        ("clock", "<i8"),
        ("start", "<i8"),  # of its features in `values`, in the model's columns
        ("memo", "<i8"),  # of its decision in `memos`
        ("stream", "<i4"),
        ("width", "<i2"),
        ("classes", "<i2"),
    ]
)
"""Written once, so a checkpoint need not write it again."""

LABELLING = np.dtype(
    [
        ("label", "i1"),
        ("sent", "i1"),  # the label that the reading itself last carried
        ("assumed", "?"),  # `label` is `[labels] unlabelled`
        ("outcome", "i1"),  # of learning `label`
    ]
)
"""The few bytes that change."""

USED = np.dtype(
    [
        ("rows", "<i8"),
        ("values", "<i8"),
        ("memos", "<i8"),
        ("serial", "<i8"),  # of the next reading
        ("planned", "<i8"),  # rows that have been given to the models
        ("matured", "<i8"),  # rows that have waited for as long as `[labels] after`
    ]
)

# A memo starts with the decision.
NOVEL, ACTION, PROBABILITIES = 0, 1, 2

ROW_BYTES = READING.itemsize + LABELLING.itemsize + 24  # the last is its part of the indexes


class Match(IntEnum):
    NONE = 0  # a label whose reading is not here
    NEW = 1
    RETRY = 2
    FOUND = 3
    TOO_LATE = 4  # a label whose reading has left the window
