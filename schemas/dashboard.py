"""The dashboard's JSON API."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from bayestream.schemas.decision import Decision
from bayestream.schemas.message import Message
from bayestream.schemas.monitor import Heartbeat, ModelSummary, RecentRejection, StreamSummary
from bayestream.schemas.posterior import Status

MAX_ROWS = 1000

Condition = Literal[Status, "alarming", "silent"]
Health = Literal["live", "loading", "waiting", "degraded", "stale", "broker_away"]
Order = Literal[
    "worst", "stream", "learned", "readings", "rate", "novelty", "recent_loss", "last_seen"
]


class Worker(Heartbeat):
    lost: bool
    """Its heartbeats have ceased, and it did not say that it was stopping."""


class Overview(Message):
    """GET /api/overview"""

    time: datetime
    health: Health
    notice: str | None
    """What is wrong, unless `health` is "live"."""
    streams: int
    counts: dict[Condition, int]
    rate: float
    """Decisions a second, over all workers."""
    lag: int
    delay: float
    """About how many seconds the rows of busy streams are behind, at the slowest worker."""
    workers: list[Worker]
    rejected: list[RecentRejection]
    """Newest first."""


class StreamQuery(Message):
    """The parameters of GET /api/streams"""

    search: str = ""
    """Part of a stream's or a group's name, in either case."""
    only: Condition | None = None
    sort: Order = "worst"
    descending: bool = False
    offset: int = Field(0, ge=0)
    limit: int = Field(50, ge=1, le=MAX_ROWS)


class StreamRow(StreamSummary):
    stale: bool
    """No running worker is known to own the stream, so this may be out of date."""
    reason: str | None
    """Why the stream has not converged, once the model's summary has caught up."""


class StreamPage(Message):
    """GET /api/streams"""

    matching: int
    rows: list[StreamRow]


class StreamDetail(Message):
    """GET /api/stream?name=NAME"""

    summary: StreamRow
    model: ModelSummary | None
    decisions: list[Decision]
    rejected: list[RecentRejection]


class CurvesQuery(Message):
    """The parameters of GET /api/curves"""

    model: str
    x: str
    """A feature."""
    y: str | None = None
    """A second one, for the decision regions in a plane."""


class Line(Message):
    x: list[float]
    y: list[float]


class ClassCurves(Message):
    posterior: Line | None
    """p(θ|D) for feature x."""
    predictive: Line | None
    """p(x|D), with the other features marginalised."""
    outline: Line | None
    """The ellipse in the plane that holds 95% of a Gaussian class."""


class Regions(Message):
    x: list[float]
    y: list[float]
    action: list[list[int | None]]
    """By y and then by x, an index into the model's `actions`. Null where no class can be."""


class Curves(Message):
    """GET /api/curves: a model's published posteriors, evaluated for drawing."""

    classes: dict[str, ClassCurves]
    along_x: Regions | None
    """The minimum-risk action given x alone, as one row. Null with fewer than two classes."""
    plane: Regions | None
