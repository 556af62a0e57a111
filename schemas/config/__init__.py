"""The configuration: one TOML table per section."""

from fnmatch import fnmatchcase
from typing import Self

from pydantic import Field, model_validator

from bayestream.schemas.config.base import Section
from bayestream.schemas.config.input import InputConfig
from bayestream.schemas.config.kafka import KafkaConfig
from bayestream.schemas.config.labels import LabelsConfig
from bayestream.schemas.config.limits import LimitsConfig
from bayestream.schemas.config.model import (
    ConvergenceConfig,
    DecisionConfig,
    LossTable,
    ModelConfig,
    StreamConfig,
    check_models,
)
from bayestream.schemas.config.monitor import MonitorConfig
from bayestream.schemas.config.output import AlarmsConfig, OutputConfig
from bayestream.schemas.names import ClassName


class LearnerConfig(Section):
    """All that shapes what is learned and decided. Checkpoints hold it, so it has no secrets."""

    model: ModelConfig = ModelConfig()
    classes: dict[ClassName, ModelConfig] = Field(default_factory=dict)
    """Overrides `[model]` for one class."""
    loss: LossTable = Field(default_factory=dict)
    """Each action's loss by true class, or one loss for all. Left out, zero-one loss."""
    streams: dict[str, StreamConfig] = Field(default_factory=dict)
    """Settings for the streams whose names match a pattern such as `pump-*`."""
    decision: DecisionConfig = DecisionConfig()
    convergence: ConvergenceConfig = ConvergenceConfig()
    alarms: AlarmsConfig = AlarmsConfig()
    labels: LabelsConfig = LabelsConfig()
    limits: LimitsConfig = LimitsConfig()

    @model_validator(mode="after")
    def _models_agree(self) -> Self:
        check_models(
            self.model, self.classes, self.loss, self.streams, self.decision, self.labels.unlabelled
        )
        return self

    def model_name(self, stream: str) -> str:
        """The name of the model that a stream teaches: its group's, or its own."""
        for pattern, settings in self.streams.items():
            if settings.group and fnmatchcase(stream, pattern):
                return settings.group
        return stream

    def is_group(self, name: str) -> bool:
        return any(settings.group == name for settings in self.streams.values())


class Config(LearnerConfig):
    """The whole configuration."""

    kafka: KafkaConfig = KafkaConfig()
    input: InputConfig = InputConfig()
    output: OutputConfig = OutputConfig()
    monitor: MonitorConfig = MonitorConfig()

    def learner(self) -> LearnerConfig:
        """The learner's part alone."""
        return LearnerConfig(**{key: getattr(self, key) for key in LearnerConfig.model_fields})
