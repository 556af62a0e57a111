"""One pass over a file, in which every contender meets the same rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from bayestream.schemas.config import LearnerConfig
from bayestream.schemas.rejected import Rejected
from bayestream.service.backtest.delay import LabelDelay
from bayestream.service.backtest.scorecard import Cases
from bayestream.service.backtest.trial import Trial
from bayestream.service.backtest.truth import Truth
from bayestream.service.errors import UserError
from bayestream.service.journal import Events


class Backtest:
    """The baselines follow the first configuration: its groups, features and loss table."""

    def __init__(
        self, configs: Mapping[str, LearnerConfig], delay: int = 0, baselines: bool = True
    ) -> None:
        self.delay, self.truth = delay, Truth()
        self.trials = [Trial(*named, self.truth.classes, delay) for named in configs.items()]
        self._unreadable = 0
        self.baselines = None
        if baselines:
            from bayestream.service.backtest.baselines import Baselines  # river is slow to import

            self.baselines = Baselines(delay, self.trials[0].learner.models)

    def run(
        self,
        batches: Iterable[tuple[Events, list[Rejected]]],
        reject: Callable[[list[Rejected]], None] = lambda letters: None,
    ) -> Iterator[tuple[Events, Cases]]:
        """Yields each batch of readings once all have decided it."""

        def accepted() -> Iterator[Events]:
            for events, letters in batches:
                self._unreadable += len(letters)
                reject(letters)
                yield events

        delay, (first, *others) = LabelDelay(self.delay), self.trials
        for readings in filter(len, self.truth.readings(accepted())):
            delayed = delay.apply(readings)
            cases, letters = first.decide(readings, delayed)
            reject(letters)
            for trial in others:
                trial.decide(readings, delayed)
            if cases is None:
                continue
            if self.baselines is not None:
                self.baselines.decide(readings, cases)
            yield readings, cases

    def summary(self) -> dict[str, Any]:
        """The first configuration's figures, with the others' and the baselines' inside."""
        for trial in self.trials:
            if not trial.scorecard.rows:
                raise UserError("the file has no usable readings")
            if not trial.scorecard.scored:
                raise UserError("no reading has a label: name its column or field with --label")
        first, *others = (trial.summary(self._unreadable) for trial in self.trials)
        baselines = []
        if self.baselines is not None:
            baselines = [*self.baselines.summaries(), self.trials[0].scorecard.best_constant()]
        return first | {
            "label_delay": self.delay,
            "unmatched_labels": self.truth.unmatched,
            "others": others,
            "baselines": baselines,
        }
