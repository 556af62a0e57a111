"""Keeping a fleet up to date from the monitor topic."""

from collections.abc import Iterator
from time import monotonic

from rich.console import Console, Group
from rich.live import Live

from bayestream.schemas.config import Config
from bayestream.schemas.dashboard import StreamQuery
from bayestream.service.dashboard.fleet import Fleet
from bayestream.service.dashboard.terminal import fleet_view
from bayestream.service.errors import UserError
from bayestream.service.kafka import reader, topics

_PATIENCE = 10  # seconds that a single look waits for the broker
_LINES_AROUND_ROWS = 8


def follow(config: Config, fleet: Fleet) -> Iterator[reader.Batch]:
    """For ever, yielding each batch once the fleet has it."""
    for batch in reader.follow(config, topics.monitor_topic(config)):
        records = [(key, value) for key, value, _ in batch.records]
        fleet.absorb(records, batch.caught_up, batch.connected)
        yield batch


def watch(config: Config, query: StreamQuery, console: Console) -> None:
    fleet, drawn_at = Fleet(), 0.0
    with Live(console=console, screen=True, auto_refresh=False) as live:
        for _ in follow(config, fleet):
            if monotonic() - drawn_at >= 1:
                room = min(query.limit, max(1, console.height - _LINES_AROUND_ROWS))
                live.update(_view(fleet, query.model_copy(update={"limit": room})), refresh=True)
                drawn_at = monotonic()


def look_once(config: Config, query: StreamQuery, console: Console) -> None:
    fleet, started = Fleet(), monotonic()
    for batch in follow(config, fleet):
        if batch.caught_up and batch.connected:
            break
        if not batch.connected and monotonic() - started > _PATIENCE:
            raise UserError(f"no Kafka broker answers at {config.kafka.bootstrap_server}")
    console.print(_view(fleet, query))


def _view(fleet: Fleet, query: StreamQuery) -> Group:
    return fleet_view(fleet.overview(), fleet.page(query))
