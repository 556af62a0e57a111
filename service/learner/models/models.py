"""One shard's models. No clock and no I/O: the same steps always give the same results."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from bayestream.core.bank import Bank
from bayestream.core.convergence import CONVERGED, DRIFTING, LEARNING, STATUSES, WARMING_UP
from bayestream.core.families import FAMILIES
from bayestream.core.kernel import EVERY_LESSON, PEEK, QUIET, STEP, Rows
from bayestream.core.record import Bools, Floats, Ints, Singles, copy_fields
from bayestream.core.updater import Outcome
from bayestream.schemas.config import LearnerConfig
from bayestream.service.errors import LimitError, StateError
from bayestream.service.learner.models import messages, storage
from bayestream.service.learner.models.model import Model
from bayestream.service.learner.models.plan import Plans
from bayestream.service.learner.models.results import Results

_MODELS_PER_PART = 48
_WORST_FIRST = (DRIFTING, WARMING_UP, LEARNING, CONVERGED)


class Models:
    """Models, features and classes are numbered as they come, and keep their numbers.

    >>> models = Models(LearnerConfig())
    >>> pump = models.open("pump-7", "pump-7")
    >>> for temperature, label in [(70, "ok"), (71, "ok"), (90, "fault"), (93, "fault")]:
    ...     _, index = models.admit(pump, ["temp"], label)
    ...     models.learn(pump, np.array([[temperature]], float), [index])
    >>> models.classes(pump)[models.score(pump, np.array([[88.0]])).action[0]]
    'fault'
    """

    def __init__(self, config: LearnerConfig, share: float = 1.0) -> None:
        self.config, self._share = config, share
        self.names: dict[str, int] = {}
        self._models: list[Model] = []
        self._plans = Plans(config)
        self._bank = Bank()
        self._bytes = 0

    @classmethod
    def warm_up(cls, config: LearnerConfig | None = None) -> None:
        """Compiles or loads the kernels that a configuration needs or, with None, all of them."""
        families = set(FAMILIES.values())
        if config is not None:
            plans = map(Plans(config).of, ["", *config.streams])
            families = {type(updater) for plan in plans for updater in plan.updaters}
        for family in families:
            family.addresses()
        Bank().warm_up()

    def open(self, name: str, stream: str) -> int:
        """Finds or creates a model. `stream` selects its settings."""
        if name not in self.names:
            model = Model.blank(name, stream, self._plans.of(stream))
            self._check_memory(model.block.nbytes)
            self._install(model)
        return self.names[name]

    def admit(
        self, model: int, features: Sequence[str], label: str | None
    ) -> tuple[list[int], int]:
        """Registers names, all or nothing. Returns their numbers, and −1 for any not used."""
        own, limits = self._models[model], self.config.limits
        fresh = [] if own.plan.features else [name for name in features if name not in own.features]
        new_class = label is not None and label not in own.classes
        if fresh or new_class:
            fresh = list(dict.fromkeys(fresh))
            width, classes = len(own.features) + len(fresh), len(own.classes) + new_class
            if fresh and width > limits.features:
                raise LimitError(
                    f"features: {own.name} would have {width}, "
                    f"and limits.features is {limits.features}"
                )
            if new_class and classes > limits.classes:
                raise LimitError(
                    f"label: {own.name} would have {classes} classes, "
                    f"and limits.classes is {limits.classes}"
                )
            self._grow(model, width, classes)
            own.features.update(
                {name: column for column, name in enumerate(fresh, len(own.features))}
            )
            if label is not None:
                own.classes.setdefault(label, len(own.classes))
        own.used = own.used or bool(features)
        columns = [own.features.get(name, -1) for name in features]
        return columns, -1 if label is None else own.classes[label]

    def _grow(self, model: int, features: int, classes: int) -> None:
        own, limits = self._models[model], self.config.limits
        shape = own.plan.shape(
            _room(own.shape.features, features, limits.features),
            _room(own.shape.classes, classes, limits.classes),
        )
        if shape == own.shape:
            return
        more = shape.layout.dtype.itemsize - own.block.nbytes
        self._check_memory(more)
        block = shape.layout.zeros()
        if own.used or own.block["ledger"]["lessons"].any():
            copy_fields(own.block, block)
        own.shape, own.block = shape, block
        self._bytes += more
        self._place(model)

    def _check_memory(self, more: int) -> None:
        limit = self.config.limits.model_memory
        if more > 0 and self._bytes + more > limit * self._share:
            raise LimitError(
                f"the models would pass their shard's share of limits.model_memory, "
                f"{limit.human_readable()}"
            )

    def _install(self, model: Model) -> int:
        index = self.names.setdefault(model.name, len(self._models))
        replaced = sum(old.block.nbytes for old in self._models[index : index + 1])
        self._bytes += model.block.nbytes - replaced
        self._models[index : index + 1] = [model]
        self._place(index)
        return index

    def _place(self, index: int) -> None:
        model = self._models[index]
        terms = model.plan.terms(model.shape, list(model.classes))
        self._bank.place(index, model.shape, model.block, terms)

    def features(self, model: int) -> list[str]:
        return list(self._models[model].features)

    def classes(self, model: int) -> list[str]:
        return list(self._models[model].classes)

    def actions(self, model: int) -> list[str] | None:
        """None under zero-one loss, where the actions are the classes."""
        return self._models[model].plan.actions

    def fixed_priors(self, model: int) -> Mapping[str, float]:
        return self._models[model].plan.class_priors

    def losses(self, model: int) -> Floats:
        """By action and class."""
        return self._models[model].plan.losses(self.classes(model))

    def memo_per_class(self, model: int) -> int:
        """A step's memo holds 2 numbers, and this many more for each of its classes."""
        return self._models[model].plan.memo_per_class

    def learned(self, model: int) -> int:
        return int(self._models[model].counts["total"])

    def run(
        self,
        steps: Rows,
        values: Floats,
        memo: Singles,
        every_posterior: bool = False,
        peek: bool = False,
    ) -> Results:
        """Takes the steps in order. With `peek`, their decisions leave no trace in the models."""
        bank, count, at = self._bank, len(steps), -1
        mode = PEEK if peek else EVERY_LESSON if every_posterior else QUIET
        rows, table, split = bank.blank_results(count)
        results = Results(rows, table, split)
        while (at := bank.run(steps, values, memo, rows, table, at + 1, mode)) < count:
            results.released_tags += bank.released()
            step, row = steps[at], rows[at]
            if row["changed"] or (every_posterior and row["outcome"] != Outcome.REFUSED):
                model, label = int(step["model"]), int(step["label"])
                # Classes that were admitted after this step must not show.
                classes = max(int(step["classes"]) - 1, label, *self.taught(model).values()) + 1
                results.posteriors.append((at, model, label, self._message(model, label, classes)))
        return results

    def taught(self, model: int) -> dict[str, int]:
        """The classes that have had a label, with their numbers."""
        own = self._models[model]
        lessons = own.block["ledger"]["lessons"].tolist()
        return {name: label for name, label in own.classes.items() if lessons[label]}

    def score(self, model: int, rows: Floats) -> Results:
        """Decides rows of values, in the model's column order, and changes nothing."""
        return self.run(*self._steps(model, rows), peek=True)

    def learn(self, model: int, rows: Floats, labels: Iterable[int]) -> None:
        """Decides each row and then learns it, unless its label is −1."""
        steps, values, memo = self._steps(model, rows)
        steps["label"] = np.fromiter(labels, np.int32, len(rows))
        steps["stream"] = 0
        self.run(steps, values, memo)

    def log_densities(self, model: int, rows: Floats) -> Floats:
        """ln p(x|ω, D) by row and class. NaN for a class with no model."""
        steps, values, memo = self._steps(model, rows)
        classes = len(self._models[model].classes)
        out = np.empty((len(rows), classes))
        reading = self._bank.reading
        density, modelled = reading["log_density"][:classes], reading["modelled"][:classes]
        for row in range(len(rows)):
            self.run(steps[row : row + 1], values, memo, peek=True)
            out[row] = np.where(modelled, density, np.nan)
        return out

    def _steps(self, model: int, rows: Floats) -> tuple[Rows, Floats, Singles]:
        (count, width), classes = rows.shape, len(self._models[model].classes)
        steps = np.array([(model, 0, width, classes, 0, -1, True, False, 0, -1)], STEP).repeat(
            count
        )
        if count > 1:
            steps["start"] = np.arange(count) * width
        memo = np.empty(2 + classes * self.memo_per_class(model), np.float32)
        return steps, np.array(rows, np.float64, order="C").ravel(), memo

    def unlearn(
        self,
        model: int,
        label: int,
        rows: Floats,
        tags: Ints,
        held: Bools,
        survivors: Callable[[], Floats],
    ) -> None:
        """Undoes lessons. `survivors` gives the class's others that can still be corrected."""
        updater, state = self._models[model].updater(label)
        rows = np.array(rows, np.float64, order="C")
        updater.rebound(state, label, rows, survivors)
        self._bank.unlearn(model, label, rows, np.array(tags, np.int64), np.array(held, np.bool_))

    def bounded(self, model: int, label: int) -> bool:
        """Whether the class's family keeps a maximum, and so needs `settle` and survivors."""
        return self._models[model].updater(label)[0].bounded

    def settle(self, model: int, label: int, rows: Floats) -> None:
        """These lessons can no longer be corrected."""
        updater, state = self._models[model].updater(label)
        updater.settle(state, label, rows)

    def posterior(self, model: int, label: int) -> dict[str, Any]:
        return self._message(model, label, len(self._models[model].classes))

    def _message(self, model: int, label: int, classes: int) -> dict[str, Any]:
        standing = self._bank.describe(model, label, classes, whole=True)
        return messages.posterior(self._models[model], label, standing, self._bank.summary)

    def history(self, model: int, label: int) -> dict[str, Any]:
        """`{"n": [...], "features": {name: {"mean": [...], "low", "high", "ml"}}}`, up to now."""
        own = self._models[model]
        standing = self._bank.describe(model, label, len(own.classes), whole=False)
        return messages.history(own, label, standing, self._bank.summary)

    def modelled(self, model: int) -> list[int]:
        """The classes that have a posterior to publish."""
        own = self._models[model]
        learned = own.counts["learned"].tolist()
        return [
            label
            for label in own.classes.values()
            if learned[label] or (own.plan.features and own.updater(label)[0].has_prior)
        ]

    def status(self, model: int) -> str:
        """The worst convergence status among the classes that have learned something."""
        own = self._models[model]
        statuses = own.progress["status"][own.counts["learned"] > 0].tolist()
        return STATUSES[min(statuses, key=_WORST_FIRST.index, default=WARMING_UP)]

    def snapshot(self) -> dict[str, bytes]:
        return {
            f"models/{first:09}": storage.encode(self._models[first : first + _MODELS_PER_PART])
            for first in range(0, len(self._models), _MODELS_PER_PART)
        }

    @classmethod
    def restore(cls, config: LearnerConfig, parts: Mapping[str, bytes], share: float = 1.0) -> Self:
        """`config` is the one in force at the snapshot. Parts that are not its own are ignored."""
        models = cls(config, share)
        for part in sorted(name for name in parts if name.startswith("models/")):
            for stored in storage.decode(parts[part]):
                models._install(storage.adopt(stored, models._plans.of(stored.stream), True))
        return models

    def reconfigure(self, config: LearnerConfig) -> None:
        """Raises StateError, with nothing changed, if some model cannot serve the new settings."""
        plans = Plans(config)
        adopted = [storage.readopt(model, plans.of(model.stream)) for model in self._models]
        self.config, self._plans = config, plans
        for model in adopted:
            self._install(model)

    def export(self, model: int) -> bytes:
        return storage.encode([self._models[model]])

    def load(self, name: str, data: bytes) -> int:
        """Creates or replaces a model from an export. All its lessons count as settled."""
        existing = self._models[self.names[name]] if name in self.names else None
        stream = existing.stream if existing else self._plans.stream_of(name)
        stored = next(storage.decode(data))._replace(name=name, stream=stream)
        model = storage.adopt(stored, self._plans.of(stream), False)
        if len(model.features) > self.config.limits.features:
            raise StateError(f"{name} has {len(model.features)} features, past limits.features")
        try:
            self._check_memory(model.block.nbytes - (existing.block.nbytes if existing else 0))
        except LimitError as error:
            raise StateError(f"{name} cannot be imported: {error}") from None
        model.block["ledger"]["tags"] = -1
        for label in model.classes.values():
            updater, state = model.updater(label)
            updater.settle(state, label, None)
        return self._install(model)

    def reset(self, model: int) -> None:
        """Makes the model as it was when opened, its features and classes too."""
        own = self._models[model]
        self._install(Model.blank(own.name, own.stream, own.plan))


def _room(capacity: int, needed: int, limit: int) -> int:
    """Capacity grows by half, so that names that trickle in cause few copies."""
    return capacity if needed <= capacity else max(needed, min(capacity * 3 // 2, limit))
