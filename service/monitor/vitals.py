"""How a worker is doing: what its heartbeat, metrics and health checks all report."""

from collections import Counter
from dataclasses import dataclass, field
from time import monotonic

from bayestream.schemas.monitor import WorkerState

GAP_ALARM_SECONDS = 3600


@dataclass
class Vitals:
    stalled_after: float
    state: WorkerState = "starting"
    beat_at: float = field(default_factory=monotonic)
    progress_at: float = field(default_factory=monotonic)
    """When the worker last committed, or had nothing to do."""
    gap: str = ""
    gap_at: float = -float("inf")
    lost: int = 0
    input_lag: int = 0
    journal_lag: int = 0
    retries: int = 0
    rejected: Counter[str] = field(default_factory=Counter)

    def why_not_alive(self, now: float) -> str | None:
        """A fault that a restart may cure."""
        if now - self.beat_at > self.stalled_after:
            return f"stalled: the loop has not turned for {now - self.beat_at:.0f} s"
        return None

    def why_not_ready(self, now: float) -> str | None:
        if dead := self.why_not_alive(now):
            return dead
        if self.state != "running":
            return self.state.replace("_", " ")
        if self.input_lag + self.journal_lag and now - self.progress_at > self.stalled_after:
            return f"stalled: records wait, and no commit for {now - self.progress_at:.0f} s"
        return self.recent_gap(now)

    def recent_gap(self, now: float) -> str | None:
        return self.gap if now - self.gap_at < GAP_ALARM_SECONDS else None
