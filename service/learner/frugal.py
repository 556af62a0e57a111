"""Settings for a run that knows how late its labels can be."""

from bayestream.schemas.config import LearnerConfig

_SPARE_BYTES = 2**23
_BYTES_PER_WAITING_ROW = 2**15  # twice the largest reading, since half of the cap is kept whole


def frugal(config: LearnerConfig, delay: int = 0) -> LearnerConfig:
    """Keeps little more than the last `delay` readings, since nothing will ask for the others."""
    if config.labels.unlabelled is not None:
        return config
    memory = min(config.labels.memory, _SPARE_BYTES + delay * _BYTES_PER_WAITING_ROW)
    labels = type(config.labels)(**config.labels.model_dump() | {"memory": memory})
    return config.model_copy(update={"labels": labels})
