"""What `bayestream init` does: look at a sample, and write a configuration to start from."""

from pathlib import Path

from bayestream.schemas.config import Config
from bayestream.service.errors import UserError
from bayestream.service.files import Input
from bayestream.service.files.block import wall_clock
from bayestream.service.files.lines import as_bytes
from bayestream.service.intake import Intake
from bayestream.service.journal import Source
from bayestream.service.starter.guesses import Settings, for_messages, for_table
from bayestream.service.starter.survey import survey
from bayestream.service.starter.writing import write_config

SAMPLE_RECORDS = 5000


def for_file(path: Path, config: Config) -> str:
    file = Input(path, config)
    if file.live:
        raise UserError("init reads its file twice, so it cannot be a pipe: save a sample first")
    block = next(file.blocks(), None)
    if block is None:
        raise UserError(f"{path} is empty")
    if block.roles:
        settings = for_table(block.roles, config.input)
    else:
        settings = for_messages(list(map(as_bytes, block.records)), [], config.input)
    file = Input(path, _with(config, settings))
    return write_config(path.name, settings, survey(map(file.read, file.blocks())), config, None)


def for_topic(topic: str | None, config: Config) -> str:
    from bayestream.service.kafka import reader

    topic = topic or config.kafka.inputs[0]
    records = reader.sample(config, topic, SAMPLE_RECORDS)
    if not records.values:
        raise UserError(f"the topic {topic} is empty")
    settings = for_messages(records.values, records.keys, config.input)
    batch = Intake(_with(config, settings)).take(Source(topic, 0), records, wall_clock())
    return write_config(f"the topic {topic}", settings, survey([batch]), config, topic)


def _with(config: Config, settings: Settings) -> Config:
    values = {key: setting.value for key, setting in settings.items() if setting.certain}
    return config.model_copy(update={"input": type(config.input).model_validate(values)})
