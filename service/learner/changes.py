"""What an operator can do to a shard: import a model, reset one, or change the configuration."""

from bayestream.schemas.config import LearnerConfig
from bayestream.service.errors import LimitError, StateError
from bayestream.service.journal import Command
from bayestream.service.learner.recent.rows import ACTION
from bayestream.service.learner.report import Report
from bayestream.service.learner.shard import Shard
from bayestream.service.learner.sustaining import NO_ACTION
from bayestream.service.learner.tallies import forget_actions


def obey(shard: Shard, command: Command) -> Report:
    if command.verb == "reset":
        return _reset(shard, command.model)
    shard.importing = (shard.importing if command.part else b"") + command.payload
    if command.part + 1 < command.parts:
        return Report()
    data, shard.importing = shard.importing, b""
    try:
        return _import(shard, command.model, data)
    except (StateError, LimitError) as error:
        # The journal would replay a failure for ever, so it must not stop the learner.
        return Report(notes=[f"{command.model!r} was not imported: {error}"])


def reconfigure(shard: Shard, config: LearnerConfig) -> None:
    roster, models = shard.roster, shard.roster.models
    for stream in roster.streams:
        before, after = roster.config.model_name(stream), config.model_name(stream)
        if before != after:
            raise StateError(
                f"streams.group: {stream!r} has taught the model {before!r}, and would now teach "
                f"{after!r}. Put the setting back, or first run `bayestream state reset` on "
                f"{before!r} with the old one"
            )
    old_tables = {model: _loss_of(shard, model) for model in models.names.values()}
    models.reconfigure(config)
    roster.config = config
    shard.recent.configure(config.labels, roster.share)
    for model in old_tables:
        roster.replaced(model)
    shard.make_room()

    changed = {model for model, table in old_tables.items() if table != _loss_of(shard, model)}
    streams = [n for n in roster.streams.values() if roster.stream_models[n] in changed]
    forget_actions(shard.tallies, shard.action_counts, streams)
    memos = shard.recent.rows["memo"][shard.recent.of_streams(streams)]
    shard.recent.memos[memos + ACTION] = NO_ACTION


def _loss_of(shard: Shard, model: int) -> object:
    return shard.roster.vocabularies[model].actions, shard.roster.model_table["table"][model]


def _reset(shard: Shard, name: str) -> Report:
    roster = shard.roster
    if (model := roster.models.names.get(name)) is None:
        return Report()
    roster.models.reset(model)
    streams = _start_afresh(shard, model)
    roster.forget(streams)
    return Report(notes=[f"{name!r} was reset"], forgotten=roster.names(streams))


def _import(shard: Shard, name: str, data: bytes) -> Report:
    roster = shard.roster
    model = roster.models.load(name, data)
    streams = _start_afresh(shard, model)
    if name not in roster.streams and not roster.config.is_group(name):
        streams.append(roster.enrol(name, model))
        shard.make_room()
    return Report(
        updated={(model, label) for label in roster.models.modelled(model)},
        notes=[f"{name!r} was imported"],
        touched=roster.names(streams),
    )


def _start_afresh(shard: Shard, model: int) -> list[int]:
    """Drops all that was numbered by the model's old features and classes."""
    streams = shard.roster.streams_of(model)
    shard.roster.replaced(model)
    shard.make_room()
    if len(rows := shard.recent.of_streams(streams)):
        shard.recent.drop(rows)
    shard.early.forget(set(streams))
    shard.periods.forget(streams)
    forget_actions(shard.tallies, shard.action_counts, streams)
    return streams
