from collections import Counter

import pytest

from bayestream.schemas.config.monitor import MonitorConfig
from bayestream.service.monitor import outbox
from bayestream.service.monitor.outbox import Lane, Outbox


class Work:
    """Stands in for the clock: building a record takes as long as it is told to."""

    def __init__(self):
        self.seconds = 0.0

    def lane(self, kind, seconds, weight=1):
        def build(name):
            self.seconds += seconds
            return kind, name.encode()

        return Lane(build, weight)


@pytest.fixture
def work(monkeypatch):
    work = Work()
    monkeypatch.setattr(outbox, "thread_time", lambda: work.seconds)
    return work


def names(count):
    return map(str, range(count))


def test_time_is_spent_up_to_the_share_and_by_weight(work):
    lanes = [work.lane(b"cheap", 0.001, weight=3), work.lane(b"dear", 0.004)]
    box = Outbox(MonitorConfig(time_share=0.05), lanes)
    for lane in lanes:
        lane.mark(names(100_000))

    kinds = Counter(kind for tenth in range(1000) for kind, _ in box.due(tenth / 10))

    assert work.seconds == pytest.approx(0.05 * 100, rel=0.03)
    assert kinds[b"cheap"] * 0.001 / (kinds[b"dear"] * 0.004) == pytest.approx(3, rel=0.05)


def test_idle_time_is_not_saved_up(work):
    lane = work.lane(b"row", 0.001)
    box = Outbox(MonitorConfig(time_share=0.05), [lane])
    box.due(0)
    lane.mark(names(100_000))

    box.due(3600)

    assert work.seconds == pytest.approx(0.05, abs=0.002)


def test_one_long_pause_is_soon_forgiven(work):
    lane = work.lane(b"row", 600)
    box = Outbox(MonitorConfig(), [lane])
    lane.mark(names(2))

    assert [len(box.due(now)) for now in (0, 2)] == [1, 1]


def test_the_delay_is_known_long_before_the_round_ends(work):
    lane = work.lane(b"row", 0.001)
    box = Outbox(MonitorConfig(time_share=0.05), [lane])
    lane.mark(names(10_000))
    for second in range(10):
        box.due(second)

    assert lane.delay() == pytest.approx(10_000 * 0.001 / 0.05, rel=0.1)


def test_endless_urgency_does_not_stop_the_round(work):
    lane = work.lane(b"row", 0.01)
    box, built = Outbox(MonitorConfig(), [lane]), set()
    lane.mark(["calm"])
    for second in range(200):
        lane.mark(names(50))
        for name in names(50):
            lane.hurry(name)
        built |= {name for _, name in box.due(second)}

    assert b"calm" in built


def test_a_name_that_is_hurried_comes_first_and_once(work):
    lane = work.lane(b"row", 0)
    lane.mark(names(100))
    for name in ("42", "42", "up to date"):
        lane.hurry(name)

    built = [name for _, name in Outbox(MonitorConfig(), [lane]).due(0)]

    assert built[0] == b"42"
    assert len(built) == 100
