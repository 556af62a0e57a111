"""One model, driven with arrays."""

from types import SimpleNamespace

import numpy as np

from bayestream.schemas.config import LearnerConfig
from bayestream.schemas.posterior import Posterior
from bayestream.service.learner.models import REASONS, STEP, Models

PUMP_LOSS = {"run": {"ok": 0, "fault": 100}, "stop": {"ok": 20, "fault": 0}, "inspect": 2}


def table(rows):
    rows = np.array(rows, float)
    return rows[:, None] if rows.ndim == 1 else rows


def named(width):
    return [f"x{j}" for j in range(width)]


class Rig:
    """Features are x0, x1, ... Keywords are the keys of `[model]`, or other sections."""

    def __init__(self, **settings):
        sections = {key: settings.pop(key) for key in LearnerConfig.model_fields if key in settings}
        self.config = LearnerConfig(model=settings, **sections)
        self.models = Models(self.config)
        self.models.open("s", "s")
        self.tag = 0

    def play(self, rows, labels=None, delay=0, every=False):
        """Decides each row, and learns its label (None: it has none) `delay` rows later."""
        rows = table(rows)
        count, width = rows.shape
        labels = np.broadcast_to(np.array(labels, object), count)
        steps = self._steps(count, width, labels)
        memo = np.zeros(count * self._memo_size(), np.float32)
        if delay:
            late = steps[: count - delay].copy()
            late["decide"], steps["label"] = False, -1
            order = np.argsort(np.r_[np.arange(count), np.arange(len(late)) + delay + 0.5])
            steps = np.concatenate([steps, late])[order]
        return self._read(self.models.run(steps, rows.ravel(), memo, every), steps["decide"])

    def _memo_size(self):
        return 2 + len(self.models.classes(0)) * self.models.memo_per_class(0)

    def _steps(self, count, width, labels):
        declared = len(self.models.classes(0))
        self.models.admit(0, named(width), None)
        index = {name: self.models.admit(0, [], name)[1] for name in dict.fromkeys(labels)}
        steps, serial = np.zeros(count, STEP), np.arange(count)
        steps["label"] = [index[name] for name in labels]
        steps["classes"] = np.maximum.accumulate(np.r_[declared, steps["label"][:-1] + 1])
        steps["start"], steps["width"], steps["decide"] = serial * width, width, True
        steps["memo"], steps["tag"] = serial * self._memo_size(), self.tag + serial
        self.tag += count
        return steps

    def teach(self, **classes):
        for label, rows in classes.items():
            self.play(rows, label)
        return self

    def ask(self, rows):
        rows = table(rows)
        self.models.admit(0, named(rows.shape[1]), None)
        return self._read(self.models.score(0, rows), np.ones(len(rows), bool))

    def _read(self, results, decided):
        classes = self.models.classes(0)
        actions = np.array([*(self.models.actions(0) or classes), None], object)
        return SimpleNamespace(
            action=actions[results.action[decided]].tolist(),
            reason=np.array(REASONS)[results.reason[decided]].tolist(),
            novel=results.novel[decided],
            probabilities=results.probabilities[decided, : len(classes)],
            risks=results.risks[decided, : len(actions) - 1],
            results=results,
        )

    def index(self, label):
        return self.models.classes(0).index(label)

    def density(self, label, rows):
        return np.exp(self.log_density(label, rows))

    def log_density(self, label, rows):
        return self.models.log_densities(0, table(rows))[:, self.index(label)]

    def posterior(self, label):
        """Checked against the schema, which allows no NaN or infinity."""
        message = self.models.posterior(0, self.index(label))
        Posterior.model_validate(message)
        return message

    def parameters(self, label, key):
        return np.array([theta[key] for theta in self.posterior(label)["parameters"].values()])

    def convergence(self, label):
        return self.posterior(label)["convergence"]

    def unlearn(self, label, rows, tags, survivors=(), held=False):
        rows, held = table(rows), np.full(len(tags), held)
        self.models.unlearn(0, self.index(label), rows, tags, held, lambda: table(survivors))

    def reload(self):
        self.models = Models.restore(self.config, self.models.snapshot())
