"""One configuration's learner, and its decisions in the scorecard's terms."""

import logging
from collections import Counter
from typing import Any

import numpy as np

from bayestream.schemas.config import LearnerConfig
from bayestream.schemas.rejected import Rejected
from bayestream.service.backtest.alarms import Alarms
from bayestream.service.backtest.delay import Delayed
from bayestream.service.backtest.scorecard import NONE, Answers, Cases, Ints, Loss, Scorecard
from bayestream.service.backtest.truth import Names
from bayestream.service.journal import Events
from bayestream.service.learner import Learner
from bayestream.service.learner.arrays import with_room
from bayestream.service.learner.decisions import Decisions
from bayestream.service.learner.frugal import frugal
from bayestream.service.learner.models import REASONS
from bayestream.service.learner.roster import MAX_CLASSES

log = logging.getLogger(__name__)

_TERMS = np.dtype([("known", "i4"), ("loss", "i4"), ("classes", "i2", MAX_CLASSES)])
"""A model's loss table, and the number among all classes of each of the `known` ones it has."""


class Trial:
    def __init__(self, name: str, config: LearnerConfig, classes: Names, delay: int) -> None:
        self.name, self.learner = name, Learner(frugal(config, delay))
        self.scorecard, self._alarms = Scorecard(), Alarms()
        self.losses: list[Loss] = []
        self._classes = classes
        self._terms = np.zeros(0, _TERMS)
        self._counts: Counter[str] = Counter()

    def decide(self, readings: Events, delayed: Delayed) -> tuple[Cases | None, list[Rejected]]:
        report = self.learner.apply(delayed.events)
        decisions = report.decisions
        self._counts.update(novel=int(decisions.novel.sum()), retries=report.retries)
        self._counts["rejected"] += len(report.rejected)
        for note in report.notes:
            log.info("%s", note)
        if not len(decisions):
            return None, report.rejected
        self._update_terms(decisions)
        rows = delayed.reading[decisions.event]
        decided = readings.rows.take(rows)
        truth = decided["label"].astype(np.intp)
        if (assumed := self.learner.config.labels.unlabelled) is not None:
            truth[truth == NONE] = self._classes.numbers([assumed])[0]
        losses = self._terms["loss"][decisions.model].astype(np.intp)
        cases = Cases(rows, decisions.model, truth, losses, self._classes.names, self.losses)
        self.scorecard.add(cases, self._answers(decisions, losses))
        self._alarms.add(decided, truth, decisions.alarming)
        return cases, report.rejected

    def summary(self, unreadable: int) -> dict[str, Any]:
        normal = self._normal_classes()
        return {
            "name": self.name,
            **self.scorecard.summary(),
            "novel": self._counts["novel"] / self.scorecard.rows,
            "retries": self._counts["retries"],
            "rejected": unreadable + self._counts["rejected"],
            "alarms": {"normal": normal, **self._alarms.summary(self._classes.numbers(normal))},
        }

    def _normal_classes(self) -> list[str]:
        """Those in which the riskiest action is the best. If there is none, the commonest class."""
        counts = self.scorecard.class_counts()
        classes = sorted(counts)
        tables = [loss for loss in self.losses if len(set(loss.worst)) > 1]
        if not tables:
            return [max(classes, key=counts.__getitem__)]
        normal = [
            (matrix := loss.matrix(classes))[np.argmax(loss.worst)] == matrix.min(axis=0)
            for loss in tables
        ]
        return [classes[at] for at in np.flatnonzero(np.any(normal, axis=0))]

    def _update_terms(self, decisions: Decisions) -> None:
        models = self.learner.models
        self._terms = with_room(self._terms, len(models.names))
        # A model with no class yet is looked at every time, since it cannot be told from a new one.
        behind = self._terms["known"][decisions.model] < np.maximum(decisions.classes, 1)
        for model in np.unique(decisions.model[behind]).tolist():
            terms, classes = self._terms[model], models.classes(model)
            if (loss := self._loss(model)) not in self.losses:
                self.losses.append(loss)
            terms["known"], terms["loss"] = len(classes), self.losses.index(loss)
            terms["classes"][: len(classes)] = self._classes.numbers(classes)

    def _loss(self, model: int) -> Loss:
        models = self.learner.models
        if (actions := models.actions(model)) is None:
            return Loss()
        matrix = models.losses(model)
        worst = tuple(matrix.max(axis=1).tolist())
        by_class = zip(models.classes(model), map(tuple, matrix.T.tolist()), strict=True)
        return Loss(tuple(actions), worst, tuple(sorted(p for p in by_class if p[1] != worst)))

    def _answers(self, decisions: Decisions, losses: Ints) -> Answers:
        # A tie between the declared classes, before any label, is no more than a baseline has.
        informed = (decisions.learned > 0) | (decisions.reason != REASONS.index("no_model"))
        own = decisions.probabilities[:, :MAX_CLASSES] * informed[:, None]
        width = own.shape[1]
        known = np.arange(width) < decisions.classes[:, None]
        numbers = self._terms["classes"][decisions.model, :width].astype(np.intp)

        # The last column takes whatever stands beyond a model's own classes.
        probabilities = np.zeros((len(own), len(self._classes) + 1))
        cases, top = np.arange(len(own)), own.argmax(axis=1)
        probabilities[cases[:, None], np.where(known, numbers, -1)] = own
        likeliest = np.where(own[cases, top] > 0, numbers[cases, top], NONE)

        action = decisions.action.astype(np.intp)
        zero_one = np.array([not loss.actions for loss in self.losses])[losses]
        named = np.flatnonzero(zero_one & (action != NONE))
        action[named] = numbers[named, action[named]]
        return Answers(probabilities[:, :-1], likeliest, action)
