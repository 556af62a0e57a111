"""Decisions as JSON, from their columns.

A dict per decision would cost more than deciding does. So orjson writes each column in one call,
escapes and all, and a kernel only copies those tokens into place.
"""

from typing import TYPE_CHECKING

import numpy as np
import orjson
from numpy.typing import NDArray

from bayestream.core.compiled import compiled, inner
from bayestream.service.learner.models import REASONS

if TYPE_CHECKING:
    from bayestream.service.learner.decisions import Decisions

Bytes = NDArray[np.uint8]
Indices = NDArray[np.int64]

_FORM = (
    b'{"type":"decision","stream":@,"id":@,"time":@,"action":@,"sustained_action":@,"reason":@,'
    b'"risk":@,"risks":{@},"probabilities":{@},"novel":@,"learned":@,"unseen":[@]}\n'
)
_RISKS, _PROBABILITIES, _UNSEEN, _SLOTS = 7, 8, 11, 12
_PIECES = np.frombuffer(_FORM, np.uint8)
_PIECE_ENDS = np.array([-1, *np.flatnonzero(ord("@") == _PIECES), len(_FORM)])

_WORDS = (None, False, True, *REASONS)
_NULL, _FALSE, _FIRST_REASON = 0, 1, 3
_QUOTE, _BACKSLASH, _COMMA, _COLON = b'"\\,:'
_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NAIVE_UTC | orjson.OPT_UTC_Z


def iso_times(microseconds: Indices) -> list[str]:
    """
    >>> iso_times(np.array([0, 1_500_000]))
    ['1970-01-01T00:00:00Z', '1970-01-01T00:00:01.500000Z']
    """
    times: list[str] = orjson.loads(orjson.dumps(microseconds.astype("M8[us]"), option=_OPTIONS))
    return times


def json_lines(decisions: "Decisions") -> bytes:
    if not len(decisions):
        return b""
    # The words come first among the tokens, and then the names of each vocabulary.
    words: list[object] = list(_WORDS)
    vocabularies = decisions.vocabulary.tolist()
    places = dict.fromkeys(vocabularies, 0)
    names = []
    for place, vocabulary in enumerate(places):
        places[vocabulary] = place
        classes, actions = vocabulary.classes, vocabulary.actions or ()
        names.append((len(words), len(words) + len(classes) * bool(actions), len(actions)))
        words += classes + actions
    own_names = np.array(names)[np.fromiter(map(places.__getitem__, vocabularies), np.intp)]

    known = decisions.classes.astype(np.int64)
    figures = _figures(decisions.risks, decisions.probabilities, own_names, known)
    columns = (
        words + decisions.keys() + decisions.id.tolist(),
        decisions.time.astype("M8[us]"),
        decisions.learned,
        figures,
    )
    tokens = b"".join(orjson.dumps(column, option=_OPTIONS)[1:-1] + b"," for column in columns)
    text = _assemble(
        np.frombuffer(tokens, np.uint8),
        len(words),
        len(figures),
        own_names,
        known,
        decisions.action,
        decisions.sustained,
        decisions.reason,
        decisions.novel,
        decisions.unseen,
    )
    return text.tobytes()


@compiled
def _figures(
    risks: NDArray[np.float64], probabilities: NDArray[np.float64], names: Indices, known: Indices
) -> NDArray[np.float64]:
    """Each decision's risks and then its probabilities, without the matrices' padding."""
    figures, count = np.empty(risks.size + probabilities.size), 0
    for row in range(len(known)):
        for action in range(names[row, 2] or known[row]):
            figures[count] = risks[row, action]
            count += 1
        for label in range(known[row]):
            figures[count] = probabilities[row, label]
            count += 1
    return figures[:count]


@compiled
def _assemble(
    tokens: Bytes,
    words: int,
    figures: int,
    names: Indices,
    known: Indices,
    actions: NDArray[np.int32],
    sustained: NDArray[np.int32],
    reasons: NDArray[np.int8],
    novel: NDArray[np.bool_],
    unseen: NDArray[np.uint64],
) -> Bytes:
    """`tokens` are the words, then every stream, id, time and count, and then the figures."""
    rows = len(known)
    starts = np.empty(words + 4 * rows + figures + 1, np.int64)
    _find_tokens(tokens, starts)
    longest_word = 0
    for word in range(words):
        longest_word = max(longest_word, starts[word + 1] - starts[word])
    room = rows * (len(_PIECES) + 32) + len(tokens) + (5 * rows + 2 * figures) * longest_word
    out, at, figure = np.empty(room, np.uint8), 0, words + 4 * rows

    for row in range(rows):
        first_class, first_action, action_count = names[row, 0], names[row, 1], names[row, 2]
        action_count = action_count or known[row]
        stream, id, action = words + row, words + rows + row, actions[row]
        slots = (
            stream,
            id if starts[id + 1] - starts[id] > len('"",') else _NULL,
            stream + 2 * rows,
            first_action + action if action >= 0 else _NULL,
            first_action + sustained[row] if sustained[row] >= 0 else _NULL,
            _FIRST_REASON + reasons[row],
            figure + action if action >= 0 else _NULL,
            first_action,
            first_class,
            _FALSE + novel[row],
            stream + 3 * rows,
            first_class,
        )
        for slot in range(_SLOTS):
            at = _copy(_PIECES, _PIECE_ENDS[slot] + 1, _PIECE_ENDS[slot + 1], out, at)
            token = slots[slot]
            if slot in (_RISKS, _PROBABILITIES):
                count = action_count if slot == _RISKS else known[row]
                at = _copy_pairs(tokens, starts, token, figure, count, out, at)
                figure += count
            elif slot == _UNSEEN:
                at = _copy_chosen(tokens, starts, token, unseen[row], known[row], out, at)
            else:
                at = _copy(tokens, starts[token], starts[token + 1] - 1, out, at)
        at = _copy(_PIECES, _PIECE_ENDS[_SLOTS] + 1, len(_PIECES), out, at)
    return out[:at]


@inner
def _find_tokens(tokens: Bytes, starts: Indices) -> None:
    """Each token ends with the first comma that is outside a string."""
    at = 0
    for token in range(len(starts) - 1):
        starts[token] = at
        if tokens[at] == _QUOTE:
            at += 1
            while tokens[at] != _QUOTE:
                at += 2 if tokens[at] == _BACKSLASH else 1
        while tokens[at] != _COMMA:
            at += 1
        at += 1
    starts[-1] = at


@inner
def _copy(source: Bytes, start: int, end: int, out: Bytes, at: int) -> int:
    for offset in range(np.uint64(end - start)):  # unsigned, to spare the test for a negative index
        out[np.uint64(at) + offset] = source[np.uint64(start) + offset]
    return at + end - start


@inner
def _copy_pairs(
    tokens: Bytes, starts: Indices, name: int, value: int, count: int, out: Bytes, at: int
) -> int:
    for pair in range(count):
        at = _copy(tokens, starts[name + pair], starts[name + pair + 1], out, at)
        out[at - 1] = _COLON
        at = _copy(tokens, starts[value + pair], starts[value + pair + 1], out, at)
    return at - (count > 0)  # without the last comma


@inner
def _copy_chosen(
    tokens: Bytes, starts: Indices, name: int, chosen: np.uint64, count: int, out: Bytes, at: int
) -> int:
    before = at
    for bit in range(count):
        if chosen >> np.uint64(bit) & np.uint64(1):
            at = _copy(tokens, starts[name + bit], starts[name + bit + 1], out, at)
    return at - (at > before)
