"""Every public schema, by name."""

from typing import Any

from pydantic import TypeAdapter

from bayestream.schemas import dashboard, monitor
from bayestream.schemas.config import Config
from bayestream.schemas.decision import Decision
from bayestream.schemas.observation import Record
from bayestream.schemas.posterior import Posterior
from bayestream.schemas.rejected import Rejected
from bayestream.schemas.senml import SenmlRecord
from bayestream.schemas.telegraf import TelegrafMetric

SCHEMAS: dict[str, Any] = {
    "observation": Record,
    "telegraf": TelegrafMetric,
    "senml": list[SenmlRecord],
    "decision": Decision,
    "posterior": Posterior,
    "rejected": Rejected,
    "config": Config,
    "heartbeat": monitor.Heartbeat,
    "stream_summary": monitor.StreamSummary,
    "model_summary": monitor.ModelSummary,
    "latest_decisions": monitor.LatestDecisions,
    "recent_rejection": monitor.RecentRejection,
    "overview": dashboard.Overview,
    "streams": dashboard.StreamPage,
    "stream": dashboard.StreamDetail,
    "curves": dashboard.Curves,
}


def json_schemas() -> dict[str, dict[str, Any]]:
    return {name: TypeAdapter(shape).json_schema() for name, shape in SCHEMAS.items()}
