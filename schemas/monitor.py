"""The records of the monitor topic. Each is keyed "TYPE/NAME", and only the last is kept."""

from datetime import datetime
from typing import Literal

from bayestream.schemas.decision import Decision
from bayestream.schemas.message import Message
from bayestream.schemas.posterior import Posterior, Status
from bayestream.schemas.rejected import Fault, FileOrigin, TopicOrigin

WorkerState = Literal[
    "starting", "waiting_for_broker", "joining", "restoring", "running", "stopped"
]

HEARTBEAT_SECONDS = 2


class Heartbeat(Message):
    """A worker's sign of life, keyed "worker/NAME"."""

    type: Literal["worker"] = "worker"
    worker: str
    time: datetime
    state: WorkerState
    problem: str | None
    """Why the worker is not ready."""
    address: str | None
    """HOST:PORT of its metrics and health checks."""
    shards: list[int]
    rate: float
    """Decisions a second, since the heartbeat before."""
    lag: int
    """Records that wait in the input topics and the journal."""
    rejected: int
    """Dead letters since the worker started."""
    delay: float
    """About how many seconds a stream's summary waits for the monitor's budget."""


class StreamSummary(Message):
    """A row of the fleet, keyed "stream/NAME"."""

    type: Literal["stream"] = "stream"
    stream: str
    time: datetime
    """When the summary was made."""
    model: str
    """The stream's name, or its group's."""
    shard: int
    status: Status
    """The worst convergence status of the model's classes."""
    learned: int
    """Readings that the model has learned."""
    readings: int
    novel: int
    labels: int
    rate: float | None
    """Readings a second, of late."""
    actions: dict[str, int]
    """How often each action was chosen."""
    sustained_action: str | None
    alarming: bool
    """The sustained action is more cautious than the least cautious one."""
    alarms: int
    loss: float | None
    """The mean loss of the decisions that have since had a label."""
    recent_loss: float | None
    error: float | None
    last_seen: datetime | None
    """When the last reading came in. Null if there have only been labels."""
    silent: bool

    def conditions(self) -> tuple[str, ...]:
        """The status, then "alarming" and "silent" where they hold."""
        return (self.status,) + ("alarming",) * self.alarming + ("silent",) * self.silent


class LatestDecisions(Message):
    """Keyed "decisions/STREAM"."""

    type: Literal["decisions"] = "decisions"
    stream: str
    decisions: list[Decision]
    """Oldest first."""


class Trace(Message):
    """One feature's θ at each mark of a history."""

    mean: list[float | None]
    low: list[float | None]
    high: list[float | None]
    ml: list[float | None]


class History(Message):
    n: list[int]
    """The marks, about geometric."""
    features: dict[str, Trace]


class ClassSummary(Message):
    posterior: Posterior
    """Of the summary's features alone, and without the covariances."""
    history: History


class ModelSummary(Message):
    """What the charts of one model need, keyed "model/NAME"."""

    type: Literal["model"] = "model"
    model: str
    time: datetime
    features: list[str]
    """Those summarised. Of a wide model, the drifting ones and then the first."""
    features_left_out: int
    actions: list[str]
    losses: list[list[float]]
    """λ(α|ω), by action and then by class."""
    classes: list[ClassSummary]

    def reason(self, status: Status) -> str | None:
        """What keeps the model at this status, if it is not converged and a class still has it."""
        behind = {
            each.posterior.label: each.posterior.convergence
            for each in self.classes
            if each.posterior.convergence.status == status != "converged"
        }
        if not behind:
            return None
        label, worst = max(behind.items(), key=lambda item: item[1].labels_needed or 0)
        if status == "learning" and worst.labels_needed:
            return f"{label}: about {worst.labels_needed:,} more labels"
        return f"{label}: {worst.reason}"


class RecentRejection(Message):
    """A dead letter without its original, keyed "rejected/SLOT". There are 1,024 slots."""

    type: Literal["rejected"] = "rejected"
    time: datetime
    kind: Fault
    reason: str
    stream: str | None
    origin: TopicOrigin | FileOrigin
