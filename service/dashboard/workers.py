"""Which workers are there, and so how far the fleet's figures can be trusted."""

from collections import Counter
from time import time

from bayestream.schemas.dashboard import Health, Worker
from bayestream.schemas.monitor import HEARTBEAT_SECONDS, Heartbeat

LOST_AFTER = 5 * HEARTBEAT_SECONDS
_LISTED_FOR = 600  # seconds, once a worker is gone


class Workers:
    def __init__(self) -> None:
        self.streams_by_shard: Counter[int] = Counter()
        self._heard: dict[str, tuple[float, Heartbeat]] = {}
        self._caught_up = self._loaded = False
        self._connected = True

    def reading(self, caught_up: bool, connected: bool) -> None:
        self._caught_up, self._connected = caught_up and connected, connected
        self._loaded |= self._caught_up

    def hear(self, heartbeat: Heartbeat) -> None:
        # A heartbeat that has just come is timed by our clock, as the worker's may differ.
        heard = time() if self._caught_up else heartbeat.time.timestamp()
        self._heard[heartbeat.worker] = heard, heartbeat

    def listed(self) -> list[Worker]:
        now = time()
        return [
            Worker(**dict(beat), lost=now - heard > LOST_AFTER)
            for _, (heard, beat) in sorted(self._heard.items())
            if beat.state != "stopped" and now - heard < _LISTED_FOR
        ]

    def shards_served(self) -> set[int]:
        present = [worker for worker in self.listed() if not worker.lost and self._connected]
        return {shard for worker in present for shard in worker.shards}

    def health(self) -> tuple[Health, str | None]:
        if not self._connected:
            return "broker_away", f"The broker does not answer. {self._last_report()}"
        if not self._loaded:
            return "loading", "Reading the monitor topic."
        if not self._heard:
            return "waiting", self._last_report()
        present = [worker for worker in self.listed() if not worker.lost]
        if not present:
            return "stale", self._last_report()
        problems = [f"Worker {each.worker}: {each.problem}." for each in present if each.problem]
        served = self.shards_served()
        if orphans := sum(n for shard, n in self.streams_by_shard.items() if shard not in served):
            problems.insert(0, f"Streams with no running worker: {orphans:,}.")
        return ("degraded", " ".join(problems)) if problems else ("live", None)

    def _last_report(self) -> str:
        last = max((beat.time for _, beat in self._heard.values()), default=None)
        when = f"since {last:%Y-%m-%d %H:%M:%S} UTC" if last else "yet"
        return f"No worker has reported {when}."
