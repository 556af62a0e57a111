"""What the configuration asks of one stream's model."""

import math
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from bayestream.core.bank import Shape, memo_per_class, new_terms
from bayestream.core.families import FAMILIES
from bayestream.core.record import Block, Floats
from bayestream.schemas.config import LearnerConfig
from bayestream.schemas.config.model import LossTable, ModelConfig, class_models
from bayestream.service.errors import UserError

BASE = ""
"""The owner of the updater that serves every class without one of its own."""


class Plan:
    """Updaters, losses and thresholds, shared by all the models that have the same settings."""

    def __init__(self, config: LearnerConfig, model: ModelConfig, loss: LossTable) -> None:
        self.config, self.loss, self.class_priors = config, loss, model.class_priors or {}
        overrides = class_models(model, config.classes)
        models = {BASE: model} | {
            name: own for name, own in overrides.items() if dict(own) != dict(model)
        }
        self.features = next((own.features for own in models.values() if own.features), None)
        shared = {"features": self.features, "compared": len(models) > 1}
        self.owners = list(models)
        self.settings = {
            owner: dict(own) | {"prior": dict(own.prior), "class_priors": None} | shared
            for owner, own in models.items()
        }
        self.updaters = [FAMILIES[own.kind](self.settings[owner]) for owner, own in models.items()]
        self.bindings = {
            owner: {"family": own.family, "covariance": own.kind == "known", **updater.binding}
            for (owner, own), updater in zip(models.items(), self.updaters, strict=True)
        }
        """For each updater, the settings that shape what it stores."""
        self.memo_per_class = memo_per_class(self.updaters)

        self.actions = list(loss) or None
        rows = [row for row in loss.values() if isinstance(row, dict)]
        self.listed = list(dict.fromkeys(name for row in rows for name in row))
        fallback = [] if loss or not config.decision.on_no_model else [config.decision.on_no_model]
        assumed = [config.labels.unlabelled] if config.labels.unlabelled is not None else []
        declared = [*self.listed, *self.class_priors, *config.classes, *fallback, *assumed]
        self.declared = list(dict.fromkeys(declared))
        if len(self.declared) > config.limits.classes:
            raise UserError(
                f"the configuration names {len(self.declared)} classes, "
                f"and limits.classes is {config.limits.classes}"
            )
        self._terms: dict[tuple[Any, ...], Block] = {}

    def shape(self, features: int, classes: int) -> Shape:
        states = tuple(updater.State for updater in self.updaters)
        return Shape(states, features, classes, any(own.retention < 1 for own in self.updaters))

    def slot(self, label: str) -> int:
        """Which updater serves a class."""
        return self.owners.index(label) if label in self.owners else 0

    def losses(self, classes: Sequence[str | None]) -> Floats:
        """λ(α|ω). A class that an action does not list costs it its worst listed loss."""
        if not self.loss:
            return 1 - np.eye(len(classes))
        rows: list[Any] = [
            row if isinstance(row, dict) else {None: row} for row in self.loss.values()
        ]
        return np.array([[row.get(name, max(row.values())) for name in classes] for row in rows])

    def terms(self, shape: Shape, classes: Sequence[str]) -> Block:
        """Classes that the configuration does not name are all alike, so few terms serve all."""
        named = [name if name in self.declared else None for name in classes]
        key = (shape, *named, *[None] * (shape.classes - len(named)))
        if key not in self._terms:
            self._terms[key] = self._build_terms(shape, key[1:])
        return self._terms[key]

    def _build_terms(self, shape: Shape, classes: Sequence[Any]) -> Block:
        terms = new_terms(shape, self.updaters, len(self.loss))
        terms["updater"] = [self.slot(name) for name in classes]
        for key, value in self.config.convergence:
            terms["thresholds"][key] = value
        policy, decision = terms["policy"], self.config.decision
        policy["listed"] = [name in self.listed for name in classes]
        policy["fixed_prior"] = [self.class_priors.get(name, 0.0) for name in classes]
        policy["surprise"] = -math.log(decision.novelty_rate) if decision.novelty_rate else math.inf
        actions = self.actions or list(classes)
        wanted = decision.on_no_model
        policy["without_model"] = actions.index(wanted) if wanted and wanted in actions else -1
        policy["cautious"] = -1
        if self.loss:
            policy["loss"] = self.losses(classes)
            policy["worst"] = worst = self.losses([None])[:, 0]
            if worst.min() < worst.max():
                policy["reckless"] = worst == worst.max()
                chosen = decision.on_novel
                policy["cautious"] = actions.index(chosen) if chosen in actions else worst.argmin()
        return terms


class Plans:
    """Finds each stream's plan: the first matching table that has a setting gives it."""

    def __init__(self, config: LearnerConfig) -> None:
        self.config = config
        self._plans: dict[tuple[str | None, str | None], Plan] = {}

    def of(self, stream: str) -> Plan:
        tables = self.config.streams
        matching = [pattern for pattern in tables if fnmatchcase(stream, pattern)]
        model = next((pattern for pattern in matching if tables[pattern].model is not None), None)
        loss = next((pattern for pattern in matching if tables[pattern].loss is not None), None)
        if (model, loss) not in self._plans:
            self._plans[model, loss] = Plan(
                self.config,
                (model is not None and tables[model].model) or self.config.model,
                self.config.loss if loss is None else tables[loss].loss or {},
            )
        return self._plans[model, loss]

    def stream_of(self, model: str) -> str:
        """A stream name that selects the settings of the model so named, which may be a group."""
        tables = self.config.streams
        return next((pattern for pattern in tables if tables[pattern].group == model), model)
