"""What an operator can do to a shard: import a model, reset one, or change the configuration."""

import numpy as np

from bayestream.schemas.config import LearnerConfig
from bayestream.service.errors import LimitError, StateError
from bayestream.service.journal import Command
from bayestream.service.learner.recent.rows import ACTION
from bayestream.service.learner.report import Report
from bayestream.service.learner.roster import FORGOTTEN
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
    old_memos = roster.model_table["memo_per_class"].copy()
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

    # A model that has learned nothing may change family, and with it the size of its memos.
    new_memos, owners = roster.model_table["memo_per_class"], roster.stream_models
    if (old_memos != new_memos).any():
        sizes = np.where(owners == FORGOTTEN, 1, new_memos[owners])
        shard.recent.resize_memos(sizes[shard.recent.rows["stream"]])


def _loss_of(shard: Shard, model: int) -> object:
    return shard.roster.vocabularies[model].actions, shard.roster.model_table["table"][model]


def _reset(shard: Shard, name: str) -> Report:
    if (model := shard.roster.models.names.get(name)) is None:
        return Report()
    shard.roster.models.reset(model)
    return Report(notes=[f"{name!r} was reset"], forgotten=_forget_streams(shard, model))


def _import(shard: Shard, name: str, data: bytes) -> Report:
    roster = shard.roster
    model = roster.models.load(name, data)
    streams = _forget_streams(shard, model) or ([] if roster.config.is_group(name) else [name])
    for stream in streams:
        roster.enrol(stream, model)
    shard.make_room()
    return Report(
        updated={(model, label) for label in roster.models.modelled(model)},
        notes=[f"{name!r} was imported"],
        touched=streams,
    )


def _forget_streams(shard: Shard, model: int) -> list[str]:
    """All that they have waiting is numbered by the model's old features and classes."""
    streams = shard.roster.streams_of(model)
    shard.roster.forget(streams)
    shard.roster.replaced(model)
    shard.early.forget(set(streams))
    shard.periods.forget(streams)
    return shard.roster.names(streams)
