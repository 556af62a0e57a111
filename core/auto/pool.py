"""How far to trust each member: a log-linear pool, with weights ≥ 0 learned by AdaGrad.

It learns from the scores that the members gave before the label was known. It decides only
while it has predicted the labels better than the first member, the textbook's, has alone.
"""

import math

from bayestream.core.compiled import inner
from bayestream.core.record import Floats, Record, axes
from bayestream.core.updater import Reading

TEXTBOOK, SHARED, RECENT, NEIGHBOURS, ADDITIVE, PRIOR, PERSISTENCE = range(7)
VOICES = PERSISTENCE + 1
_START = 0.2
_RATE = 0.07
_BOUND = 8.0
"""No member can speak against a class by more than this many nats."""
_MARGIN = 0.99
"""The pool's log loss must be below this share of the textbook's."""
_PROOF = 3.0
_PROMISE = 1.0
_FEWEST = 50
_TRIAL = 2000
_GOLDEN = (math.sqrt(5) - 1) / 2
_MOST_FOR, _MOST_AGAINST = 100.0, 6.0
"""The evidence is capped, so that the choice can follow a change in the stream."""


class Pool(Record):
    change: Floats = axes(VOICES)
    """Each weight, less its starting value."""
    gradients: Floats = axes(VOICES)
    """The sum of their squares."""
    evidence: float
    """ln P(labels|pool) − ln P(labels|textbook), less the margin."""
    lessons: int


class Ration(Record):
    taught: Floats = axes("classes")


@inner
def note(reading: Reading, member: int, scores: Floats) -> None:
    """Keeps a member's log odds against its favourite in the memo."""
    peak = -math.inf
    for c in range(reading.classes):
        if reading.competing[c]:
            peak = max(peak, scores[c])
    for c in range(reading.classes):
        reading.memo[member, c] = max(scores[c] - peak, -1e4) if reading.competing[c] else 0.0


@inner
def _start(voice: int) -> float:
    return _START if voice < PRIOR else 0.0


@inner
def combine(pool: Pool, reading: Reading, voices: int, out: Floats) -> None:
    """Σ wₘ sₘ(ω) over the first `voices`. Leaves each sₘ in row m + 1 of `reading.scores`."""
    for c in range(reading.classes):
        out[c] = 0.0
    for voice in range(voices):
        weight, said = _start(voice) + pool.change[voice], reading.scores[1 + voice]
        for c in range(reading.classes):
            odds = reading.log_prior[c] if voice == PRIOR else reading.memo[voice, c]
            said[c] = odds / (1 - odds / _BOUND) if voice < PRIOR else odds
            out[c] += weight * said[c]


@inner
def trusted(pool: Pool) -> bool:
    return pool.evidence > _PROOF and pool.lessons >= _FEWEST


@inner
def rests(plain: Pool, persistent: Pool, turn: int) -> bool:
    """Pools that a fair trial has shown to be no better are tried on only one reading in four."""
    if plain.lessons < _TRIAL or max(plain.evidence, persistent.evidence) > _PROMISE:
        return False
    return (turn * _GOLDEN) % 1 >= 0.25  # falls in step with no cycle in the stream


@inner
def softmax(scores: Floats, reading: Reading) -> None:
    """Turns log odds into probabilities, which are zero for the classes not competing."""
    peak, total = -math.inf, 0.0
    for c in range(reading.classes):
        if reading.competing[c]:
            peak = max(peak, scores[c])
    for c in range(reading.classes):
        depth = scores[c] - peak
        scores[c] = math.exp(depth) if reading.competing[c] and depth > -30 else 0.0
        total += scores[c]
    for c in range(reading.classes):
        scores[c] /= total


@inner
def takes(ration: Ration, reading: Reading) -> bool:
    """Whether to learn from this label. Classes that people label more readily are rationed."""
    total = 0.0
    for c in range(reading.classes):
        total += ration.taught[c]
    fair = ration.taught[reading.label] <= 1.25 * reading.prior[reading.label] * total + 10
    ration.taught[reading.label] += fair
    return bool(fair)


@inner
def learn(pool: Pool, reading: Reading, voices: int) -> None:
    label, chances = reading.label, reading.scores[0]
    for c in range(reading.classes):
        chances[c] = reading.memo[TEXTBOOK, c]
    softmax(chances, reading)
    textbook = chances[label]
    combine(pool, reading, voices, chances)
    softmax(chances, reading)
    gain = math.log(max(chances[label], 1e-13)) - _MARGIN * math.log(max(textbook, 1e-13))
    pool.lessons += 1
    pool.evidence = min(max(pool.evidence + gain, -_MOST_AGAINST), _MOST_FOR)
    for voice in range(voices):
        # ∂ ln P(label)/∂wₘ = sₘ(label) − Σ P(ω) sₘ(ω)
        said = reading.scores[1 + voice]
        gradient = said[label]
        for c in range(reading.classes):
            gradient -= chances[c] * said[c]
        pool.gradients[voice] += gradient * gradient
        step = _RATE * gradient / math.sqrt(pool.gradients[voice] + 0.02)
        pool.change[voice] = max(pool.change[voice] + step, -_start(voice))
