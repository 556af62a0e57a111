"""Labels that differ only in letter case are one class."""

from collections.abc import Iterable, Iterator

from bayestream.schemas.config import LearnerConfig
from bayestream.schemas.names import class_name


class Spelling:
    """Spells a label as the configuration does.

    >>> Spelling(LearnerConfig(loss={"run": {"ok": 0, "fault": 9}, "stop": 1}))("FAULT")
    'fault'
    """

    def __init__(self, config: LearnerConfig) -> None:
        self._exact = set(declared := list(_declared_classes(config)))
        self._folded = {name.casefold(): name for name in reversed(declared)}

    def __call__(self, label: str | bool) -> str:
        name = class_name(label)
        return name if name in self._exact else self._folded.get(name.casefold(), name)

    def learn(self, labels: Iterable[str]) -> None:
        """A file can also go by its own first spelling. Workers on Kafka could not agree on one."""
        for name in map(class_name, labels):
            if len(self._folded) < _MOST_SPELLINGS:
                self._folded.setdefault(name.casefold(), name)


_MOST_SPELLINGS = 10_000


def _declared_classes(config: LearnerConfig) -> Iterator[str]:
    yield from config.classes
    if config.labels.unlabelled is not None:
        yield config.labels.unlabelled
    for model, loss in [
        (config.model, config.loss),
        *((stream.model, stream.loss) for stream in config.streams.values()),
    ]:
        yield from (model and model.class_priors) or ()
        for row in (loss or {}).values():
            yield from row if isinstance(row, dict) else ()
