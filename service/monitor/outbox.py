"""Choosing which summaries to build next, within a budget of time and bytes."""

from collections import deque
from collections.abc import Callable, Iterable
from itertools import cycle
from time import thread_time

from bayestream.schemas.config.monitor import MonitorConfig
from bayestream.service.monitor.records import Record

_SENDING_SECONDS = 30e-6  # what the Kafka client then spends on a record
_BURST = 1.0  # seconds of unused budget that can be saved up
_MAX_COST = 2.0  # so that one long garbage collection does not silence the monitor for long


class Lane:
    """The names whose record of one type is out of date. Each gets one turn a round."""

    def __init__(self, build: Callable[[str], Record | None], weight: float) -> None:
        self.build = build
        self.weight = weight
        self.served = 0.0
        self._stale: set[str] = set()
        self._urgent: set[str] = set()
        self._first: deque[str] = deque()
        self._urgent_turns = cycle((True, True, True, False))  # so that the round always moves
        self._round: deque[str] = deque()
        self._began = -float("inf")
        self._size = 0
        self._took = self._took_before = 0.0  # the present round's is a forecast

    def mark(self, names: Iterable[str]) -> None:
        self._stale.update(names)

    def hurry(self, name: str) -> None:
        """Puts a name ahead of the round, if it is out of date."""
        if name in self._stale and name not in self._urgent:
            self._urgent.add(name)
            self._first.append(name)

    def hurry_all(self) -> None:
        self._first.extend(self._stale)

    def drop(self, names: Iterable[str]) -> None:
        self._stale.difference_update(names)

    def refill(self, now: float, interval: float) -> None:
        if self._round:
            self._took = (now - self._began) * self._size / max(self._size - len(self._round), 1)
        elif self._stale and now >= self._began + interval:
            self._round.extend(self._stale)
            self._size = len(self._round)
            self._began, self._took, self._took_before = now, 0.0, self._took

    def delay(self) -> float:
        """About how many seconds the budget makes a name wait."""
        return max(self._took, self._took_before) if self._stale else 0.0

    def ready(self) -> bool:
        return bool(self._first or self._round)

    def take(self) -> Record | None:
        urgent_turn = next(self._urgent_turns) or not self._round
        name = (self._first if urgent_turn and self._first else self._round).popleft()
        self._urgent.discard(name)
        if name not in self._stale:
            return None
        self._stale.remove(name)
        return self.build(name)


class Outbox:
    """Shares the budget among lanes by weight. What one leaves, the others may use."""

    def __init__(self, config: MonitorConfig, lanes: list[Lane]) -> None:
        self._config = config
        self._lanes = lanes
        self._paid_until = -float("inf")
        self._turn = 0.0

    def due(self, now: float) -> list[Record]:
        for lane in self._lanes:
            lane.refill(now, self._config.interval.total_seconds())
        self._paid_until = max(self._paid_until, now - _BURST)
        return self._spend(now)

    def flush(self, seconds: float) -> list[Record]:
        """All that is out of date, as far as this many seconds of budget go."""
        self._paid_until, records = 0.0, []
        for lane in self._lanes:  # in turn, since one lane's records put the next out of date
            lane.hurry_all()
            records += self._spend(seconds)
        return records

    def _spend(self, until: float) -> list[Record]:
        records = []
        while self._paid_until < until and (ready := list(filter(Lane.ready, self._lanes))):
            started = thread_time()
            lane = min(ready, key=lambda lane: lane.served)
            record = lane.take()
            cost = self._cost(thread_time() - started, record)
            self._paid_until += cost
            # A lane that was idle resumes level with the others, not ahead of them.
            self._turn = max(self._turn, lane.served)
            lane.served = self._turn + cost / lane.weight
            if record:
                records.append(record)
        return records

    def _cost(self, seconds: float, record: Record | None) -> float:
        """How long the budget takes to pay for a record."""
        size = len(record[0]) + len(record[1] or b"") if record else 0
        time = (seconds + _SENDING_SECONDS * bool(record)) / self._config.time_share
        return max(min(time, _MAX_COST), size / self._config.bytes_per_second)
