"""One model: its names, its plan and its block of statistics."""

from dataclasses import dataclass
from typing import Any

from bayestream.core.bank import Shape
from bayestream.core.record import Block
from bayestream.core.updater import Updater
from bayestream.service.learner.models.plan import Plan

Bindings = dict[str, dict[str, Any]]


@dataclass(slots=True)
class Model:
    name: str
    stream: str
    """The stream that opened it, which selects its settings."""
    plan: Plan
    shape: Shape
    block: Block
    features: dict[str, int]
    classes: dict[str, int]
    used: bool = False
    """Whether a reading has been admitted, so that its columns must stay as they are."""

    @classmethod
    def blank(cls, name: str, stream: str, plan: Plan) -> "Model":
        features, classes = numbered(plan.features or []), numbered(plan.declared)
        shape = plan.shape(len(features), max(len(classes), 2))
        return cls(name, stream, plan, shape, shape.layout.zeros(), features, classes)

    @property
    def counts(self) -> Block:
        return self.block["ledger"]["counts"]

    @property
    def progress(self) -> Block:
        return self.block["ledger"]["progress"]

    def updater(self, label: int) -> tuple[Updater, Block]:
        """The updater that serves a class, and its state."""
        slot = self.plan.slot(list(self.classes)[label]) if len(self.plan.owners) > 1 else 0
        return self.plan.updaters[slot], self.block[f"updater{slot}"]


def numbered(names: list[str]) -> dict[str, int]:
    return {name: index for index, name in enumerate(names)}
