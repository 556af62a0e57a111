"""The default: several members decide together, and the all-data Gaussian is what is published.

Factoring a covariance costs far more than a decision, so the members' are renewed only as their
readings grow by a fraction. The schedule counts lessons, never batches.
"""

import math
from typing import Any

import numpy as np

from bayestream.core import wishart
from bayestream.core.auto import additive, neighbours, opening, persistence, pool, screen
from bayestream.core.auto.novelty import Novelty, judge
from bayestream.core.auto.pool import ADDITIVE, NEIGHBOURS, PERSISTENCE, RECENT, SHARED, TEXTBOOK
from bayestream.core.auto.ruler import measure
from bayestream.core.compiled import inner
from bayestream.core.families import gaussian
from bayestream.core.moments import Moments, add, clear, imitate
from bayestream.core.record import Block, Bools, Floats, Ints, Layout, Record, axes, copy_fields
from bayestream.core.scale import Scale, survey
from bayestream.core.student import Densities, evaluate
from bayestream.core.updater import RUN, Operations, Options, Outcome, Reading, Updater, load
from bayestream.core.wishart import choose_columns, has_readings, locate, predict

_HALF_LIFE = 35.0
"""Of the recent member, which makes it as steady as the mean of the last hundred labels."""
_RETENTION = 0.5 ** (1 / _HALF_LIFE)
_BAND = pool.PRIOR
"""The prior needs no memo, so its row holds 1 + persistence's age band, or 0 if not competing."""
_YOUNG = 100
_RESTED = -1.0
_ODDS_PER_READING = 100.0
_CLEAR = -2.0
"""The neighbours were right if they gave every other class log odds below this."""


class Settings(Record):
    full: wishart.Settings
    shared: wishart.Settings
    recent: wishart.Settings


class State(Record):
    moments: Moments
    """Of all the data."""
    recent_moments: Moments
    scale: Scale
    """As it was at the last renewal."""
    published_scale: Scale
    ruler: Scale
    full: Densities
    shared: Densities
    recent: Densities
    neighbours: neighbours.Neighbours
    additive: additive.Additive
    persistence: persistence.Persistence
    plain: pool.Pool
    """Of all but persistence, so that it is still right when labels stop."""
    persistent: pool.Pool
    """Of all, for when persistence has something to say."""
    ration: pool.Ration
    screen: screen.Screen
    opening: opening.Opening
    novelty: Novelty
    lessons: Ints = axes("classes")
    due: Ints = axes("classes")
    """The class's `lessons` at which its own covariance is next renewed."""
    waiting: Bools = axes("classes")
    total: int
    recent_due: int
    """The `total` at which the recent covariance is next renewed."""
    all_due: int
    renewed: bool
    """False if anything is due."""


@inner
def _member(state: State, settings: Settings, member: int) -> tuple[Moments, Scale, Any, Densities]:
    if member == TEXTBOOK:
        return state.moments, state.scale, settings.full, state.full
    if member == SHARED:
        return state.moments, state.scale, settings.shared, state.shared
    return state.recent_moments, state.ruler, settings.recent, state.recent


@inner
def _renew(state: State, settings: Settings, reading: Reading) -> None:
    """Renews whatever is due. It is called before each decision and lesson, so either may."""
    everything, recent = state.total >= state.all_due, state.total >= state.recent_due
    if everything:
        survey(state.moments, state.scale)
        neighbours.weigh_features(state.neighbours, state.moments, state.scale, state.ruler)
    for member in range(RECENT + 1):
        _renew_member(state, settings, member, everything or (recent and member == RECENT), reading)
    size = state.full.size
    growth = 1 + min(max(size / 64, 1 / 4), 1 / 2)
    for c in range(len(state.due)):
        if everything or state.waiting[c]:
            state.due[c], state.waiting[c] = int(state.lessons[c] * growth) + 1, False
    if everything:
        state.all_due = int(state.total * growth) + 1
    if everything or recent:
        state.recent_due = state.total + 64 + size * size // 2
    state.renewed = True


@inner
def _renew_member(
    state: State, settings: Settings, member: int, whole: bool, reading: Reading
) -> None:
    moments, scale, own, densities = _member(state, settings, member)
    if whole:
        choose_columns(state.scale, own, densities)
    with_matrix = whole or member == TEXTBOOK
    for c in range(len(state.due)):
        if whole or state.waiting[c]:
            densities.modelled[c] = False
            if has_readings(state.moments, c):
                predict(moments, scale, own, c, densities, reading, with_matrix)
                with_matrix = member == TEXTBOOK


@inner
def score(state: State, settings: Settings, reading: Reading) -> int:
    if not state.renewed:
        _renew(state, settings, reading)
    evaluate(state.full, reading, reading.log_density)
    competing, explained = 0, False
    for c in range(reading.classes):
        if reading.covered[c]:
            reading.modelled[c], reading.memo[_BAND, c] = state.full.modelled[c], 0.0
        reading.competing[c] = reading.covered[c] and state.full.modelled[c]
        competing += reading.competing[c]
    if competing and wishart.knows_a_feature(state.ruler, settings.full, reading):
        explained = judge(state.novelty, state.full, reading, state.scale.dof)
        reading.usable = True
        reading.explained |= explained
    if competing < 2 or not reading.used:
        return 0
    if pool.rests(state.plain, state.persistent, state.total + state.persistence.age):
        for c in range(reading.classes):
            if reading.competing[c]:
                reading.memo[_BAND, c] = _RESTED
    else:
        _consult(state, reading)
        # Far from all it has seen, only the textbook's model has anything to go on.
        if explained:
            _overrule(state, reading)
    state.persistence.age += reading.live and reading.timely
    return 0


@inner
def _consult(state: State, reading: Reading) -> None:
    """Has each member note its scores in the memo."""
    scores = reading.scores[0]
    _log_priors(reading)
    for member in range(RECENT + 1):
        if member != TEXTBOOK:
            evaluate(state.shared if member == SHARED else state.recent, reading, scores)
        for c in range(reading.classes):
            density = reading.log_density[c] if member == TEXTBOOK else scores[c]
            scores[c] = density + reading.log_prior[c]
        pool.note(reading, member, scores)
    neighbours.score(state.neighbours, reading, scores)
    pool.note(reading, NEIGHBOURS, scores)
    additive.score(state.additive, state.ruler, reading, scores)
    pool.note(reading, ADDITIVE, scores)
    band = persistence.score(state.persistence, reading, scores)
    for c in range(reading.classes):
        reading.memo[PERSISTENCE, c] = scores[c]
        reading.memo[_BAND, c] = 1 + band if reading.competing[c] else 0


@inner
def _log_priors(reading: Reading) -> None:
    for c in range(reading.classes):
        reading.log_prior[c] = math.log(max(reading.prior[c], 1e-300))


@inner
def _persistence_speaks(reading: Reading) -> bool:
    loudest = 0.0
    for c in range(reading.classes):
        loudest = max(loudest, reading.memo[PERSISTENCE, c])
    return loudest > persistence.SILENT


@inner
def _overrule(state: State, reading: Reading) -> None:
    """Gives the densities that yield a trusted pool's odds, keeping the likeliest class's."""
    pooled, textbook, peak = reading.scores[0], -math.inf, -math.inf
    if _persistence_speaks(reading) and pool.trusted(state.persistent):
        pool.combine(state.persistent, reading, pool.VOICES, pooled)
    elif pool.trusted(state.plain):
        pool.combine(state.plain, reading, PERSISTENCE, pooled)
    else:
        return
    for c in range(reading.classes):
        if reading.competing[c]:
            textbook = max(textbook, reading.log_density[c] + reading.log_prior[c])
            peak = max(peak, pooled[c])
    # A pool that has seen few independent readings may be sure by luck, and in the tail that is
    # dear. So it may lengthen the textbook's odds against a class only so far.
    longest = -math.log(_ODDS_PER_READING * max(reading.effective, 1.0))
    for c in range(reading.classes):
        if reading.competing[c]:
            least = min(reading.log_density[c] + reading.log_prior[c] - textbook, longest)
            reading.log_density[c] = textbook + max(pooled[c] - peak, least) - reading.log_prior[c]


@inner
def learn(state: State, settings: Settings, reading: Reading) -> int:
    if not state.renewed:
        _renew(state, settings, reading)
    c = reading.label
    gross = screen.is_gross(state.screen, state.moments, state.ruler, reading)
    # No single reading can move these members far, so they learn even from a gross one.
    hard = _learn_to_decide(state, reading)
    neighbours.learn(state.neighbours, reading, state.moments, hard)
    if gross and not screen.hold(state.screen, reading):
        return Outcome.HELD.value
    for place in range(RUN if gross else 1):
        if gross:
            screen.recall(state.screen, reading, place)
        _absorb(state, reading)
        spike = opening.keep(state.opening, reading)
        if spike >= 0:
            _expel(state, reading, spike)
    state.screen.run[c] = 0
    locate(state.moments, state.scale, settings.full, c, state.full)
    locate(state.recent_moments, state.ruler, settings.recent, c, state.recent)
    state.waiting[c] = gross or state.lessons[c] >= state.due[c]
    state.renewed = not state.waiting[c] and state.total < min(state.all_due, state.recent_due)
    return Outcome.LEARNED.value


@inner
def _learn_to_decide(state: State, reading: Reading) -> bool:
    """Teaches the members that learn from their errors. Returns whether the neighbours erred."""
    label, last, hard = reading.label, -1, False
    if label >= reading.classes or reading.memo[_BAND, label] == 0:
        return True
    fair = pool.takes(state.ration, reading)
    if fair and reading.timely:
        state.persistence.last, state.persistence.age = label, 0
    if reading.memo[_BAND, label] == _RESTED:
        return False
    for c in range(reading.classes):
        reading.competing[c] = reading.memo[_BAND, c] > 0
        hard |= reading.competing[c] and c != label and reading.memo[NEIGHBOURS, c] > _CLEAR
        last = c if reading.memo[PERSISTENCE, c] > 0 else last
    if fair:
        _log_priors(reading)
        pool.learn(state.plain, reading, PERSISTENCE)
        if _persistence_speaks(reading):
            pool.learn(state.persistent, reading, pool.VOICES)
        additive.learn(state.additive, state.ruler, reading)
        if last >= 0:
            persistence.learn(state.persistence, reading, last, int(reading.memo[_BAND, label]) - 1)
    return hard


@inner
def _absorb(state: State, reading: Reading) -> None:
    c = reading.label
    add(state.moments, c, reading, 1.0, 1.0)
    add(state.recent_moments, c, reading, 1.0, _RETENTION)
    state.lessons[c] += 1
    state.total += 1
    if measure(state.ruler, reading):  # soon, but not so that new names can make it every lesson
        state.all_due = min(state.all_due, state.total + state.full.size // 8)


@inner
def _expel(state: State, reading: Reading, spike: int) -> None:
    """Learns the class's first readings afresh, without one of them."""
    c = reading.label
    clear(state.moments, c)
    clear(state.recent_moments, c)
    state.total -= opening.FIRST
    state.lessons[c] = 0
    for place in range(opening.FIRST):
        if place != spike:
            values = state.opening.values[c, place, : state.opening.widths[c, place]]
            load(reading, values, len(state.ruler.count))
            _absorb(state, reading)
    if state.total < _YOUNG:  # it came before the ruler could clip it
        survey(state.moments, state.ruler)
        neighbours.restart(state.neighbours)
    state.all_due, reading.expelled = 0, True


@inner
def unlearn(state: State, settings: Settings, reading: Reading) -> int:
    c = reading.label
    neighbours.unlearn(state.neighbours, reading)
    if reading.weight == 0:
        screen.drop(state.screen, reading)
        return Outcome.HELD.value
    if opening.was_expelled(state.opening, reading):
        return Outcome.HELD.value
    add(state.moments, c, reading, -1.0, 1.0)
    # How far the reading has faded is not known, so the recent member starts again from the rest.
    imitate(state.recent_moments, state.moments, c, 1 / (1 - _RETENTION))
    state.lessons[c] -= 1
    state.total -= 1
    state.all_due, state.renewed = 0, False
    return Outcome.LEARNED.value


@inner
def describe(state: State, settings: Settings, reading: Reading) -> int:
    survey(state.moments, state.published_scale)
    wishart.summarise(state.moments, state.published_scale, settings.full, reading, True)
    return 0


class Auto(Updater):
    State = State
    Settings = Settings
    operations = Operations(score, learn, unlearn, describe)
    memo = pool.VOICES
    counts_unlabelled = True

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.binding = {}
        self.settings = Layout.of(Settings, given=0).zeros()
        for member, form in [("full", "full"), ("shared", "shared"), ("recent", "shared")]:
            own = gaussian.Gaussian({**options, "covariance": form})
            copy_fields(own.settings, self.settings[member])
        self.settings["recent"]["broad"] = 0.1

    def publish(self, state: Block, label: int, summary: Block, names: list[str]) -> dict[str, Any]:
        moments, columns = state["recent_moments"], summary["columns"][: len(names)].tolist()
        counts, means = moments["count"][label].tolist(), moments["mean"][label].tolist()
        scatters = np.diagonal(moments["scatter"][label]).tolist()
        recent = {
            name: {"mean": means[j], "sd": math.sqrt(max(scatters[j], 0) / counts[j])}
            for name, j in zip(names, columns, strict=True)
            if counts[j]
        }
        return gaussian.publish(summary, len(names), "student_t") | {"recent": recent}

    def settle(self, state: Block, label: int, rows: Floats | None) -> None:
        if rows is None:  # the tags may be another learner's, and must match none of ours
            for part in ("neighbours", "screen", "opening"):
                state[part]["tags"][label] = -1

    def refresh(self, state: Block) -> None:
        """It has no settings that could change."""
