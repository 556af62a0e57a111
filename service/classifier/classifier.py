"""river's interface."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ValidationError
from river import base

from bayestream.core import theory
from bayestream.schemas.config import LearnerConfig
from bayestream.service.classifier import frames
from bayestream.service.classifier.engine import Engine, Floats
from bayestream.service.learner.models import REASONS, Results
from bayestream.service.settings import explain

Table = Mapping[Any, Any] | None


class BayesClassifier(base.Classifier):
    """Learns each class by recursive Bayes, and decides at minimum risk.

    Keyword arguments are the keys of the configuration's `[model]`, such as `family`. The named
    ones are its other tables.

    >>> loss = {"run": {"ok": 0, "fault": 100}, "stop": {"ok": 20, "fault": 0}, "inspect": 2}
    >>> model = BayesClassifier(family="gaussian", loss=loss)
    >>> for temp, label in [(69, "ok"), (70, "ok"), (72, "ok"), (86, "fault"), (93, "fault")]:
    ...     model.learn_one({"temp": temp}, label)
    >>> model.predict_one({"temp": 75})
    'ok'
    >>> model.decide_one({"temp": 75})["action"]
    'inspect'
    """

    def __init__(
        self,
        *,
        loss: Table = None,
        classes: Table = None,
        decision: Table = None,
        convergence: Table = None,
        limits: Table = None,
        **kwargs: Any,
    ) -> None:
        self.loss, self.classes, self.decision = loss, classes, decision
        self.convergence, self.limits, self.kwargs = convergence, limits, kwargs
        self._actions = list(loss or ())
        config = _validated(
            {
                "model": {key: _by_text(value) for key, value in kwargs.items()},
                "loss": {str(action): _by_text(row) for action, row in (loss or {}).items()},
                "classes": _by_text(classes or {}),
                "decision": decision or {},
                "convergence": convergence or {},
                "limits": limits or {},
            }
        )
        self._engine = Engine(config, self._declared_labels())

    @classmethod
    def from_config(cls, path: Path | str) -> Self:
        """With the settings of a TOML configuration, less those for particular streams."""
        from bayestream.service.settings import load_config

        tables = {"model", "loss", "classes", "decision", "convergence", "limits"}
        settings = load_config(Path(path)).model_dump(include=tables, exclude_unset=True)
        return cls(**settings.pop("model", {}), **settings)

    def __repr__(self) -> str:
        given = (f"{key}={value!r}" for key, value in self._get_params().items() if value)
        return f"{type(self).__name__}({', '.join(given)})"

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        self._engine.learn_one(x, y)

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        # The table's row goes on with the risks, which `zip` leaves out.
        row = self._engine.score_one(x).table[0].tolist()
        return dict(zip(self._engine.labels, row, strict=False))

    def decide_one(self, x: dict[Any, Any]) -> dict[str, Any]:
        """The action of least risk, with the fields of a decision message that explain it."""
        results, labels = self._engine.score_one(x), self._engine.labels
        actions, action = self._actions or labels, int(results.action[0])
        risks, unseen = results.risks[0].tolist(), int(results.unseen[0])
        return {
            "action": None if action < 0 else actions[action],
            "reason": REASONS[results.reason[0]],
            "risk": None if action < 0 else risks[action],
            "risks": dict(zip(actions, risks, strict=False)),
            "probabilities": dict(zip(labels, results.probabilities[0].tolist(), strict=False)),
            "novel": bool(results.novel[0]),
            "learned": int(results.learned[0]),
            "unseen": [label for at, label in enumerate(labels) if unseen >> at & 1],
        }

    def learn_many(self, X: frames.Frame, y: frames.Series) -> None:
        self._engine.learn_many(*self._read(X), frames.labels(y))

    def predict_proba_many(self, X: frames.Frame) -> frames.Frame:
        labels = self._engine.labels
        return frames.like(X, self._score(X).probabilities[:, : len(labels)], labels)

    def predict_many(self, X: frames.Frame) -> frames.Series:
        """The likeliest class of each row."""
        likeliest = self._score(X).probabilities.argmax(axis=1)
        return frames.series_like(X, _named(likeliest, self._engine.labels))

    def decide_many(self, X: frames.Frame) -> frames.Series:
        """The action of each row."""
        actions = self._actions or self._engine.labels
        return frames.series_like(X, _named(self._score(X).action, actions))

    @property
    def features(self) -> list[Hashable]:
        """The order of the entries of every vector and matrix that this model gives or takes."""
        return self._engine.features

    @property
    def labels(self) -> list[Any]:
        """The classes, in the order of the columns of `predict_proba_many`."""
        return list(self._engine.labels)

    def posterior(self, label: Any) -> dict[str, Any]:
        """p(θ|D) of one class, as the posterior message gives it."""
        posteriors = self._engine.posteriors()
        if label not in posteriors:
            raise KeyError(f"there is no model of {label!r}, only of {list(posteriors)}")
        return posteriors[label]

    def gaussian(self, label: Any) -> theory.Gaussian:
        """One class, with its discriminant, boundaries, Mahalanobis distance and whitening."""
        from bayestream.service.theory import gaussian_of

        return gaussian_of(self._complete(self.posterior(label)))

    def problem(self, draws: int = 50_000) -> theory.Problem:
        """What has been learned, taken as the truth: for its Bayes risk, or that of any rule."""
        from bayestream.service.theory import predictive_of

        posteriors, labels = self._engine.posteriors(), self._engine.labels
        losses = self._engine.losses().tolist()
        return theory.Problem(
            {label: own["class_probability"] for label, own in posteriors.items()},
            {label: predictive_of(self._complete(own)) for label, own in posteriors.items()},
            {
                action: dict(zip(labels, row, strict=True))
                for action, row in zip(self._actions, losses, strict=False)
            },
            draws,
        )

    def rule(self, features: Sequence[Hashable] | None = None) -> theory.Rule:
        """Its decisions as a rule on matrices with these columns, which always takes an action."""

        def decide(x: Floats) -> list[Any]:
            results = self._engine.score_many(features or self.features, x)
            actions = self._actions or self._engine.labels
            least = results.risks[:, : len(actions)].argmin(axis=1)
            return _named(np.where(results.action < 0, least, results.action), actions)

        return decide

    def error_sources(
        self, truth: theory.Problem, features: Sequence[Hashable] | None = None, **settings: Any
    ) -> theory.ErrorSources:
        """Trains fresh copies on samples of `truth`, with the truth's loss table as their own."""

        def train(x: Floats, labels: list[Hashable]) -> theory.Rule:
            model = self.clone({"loss": truth.loss})
            keys = features or self.kwargs.get("features") or range(x.shape[1])
            model._engine.learn_many(keys, x, labels)
            return model.rule(keys)

        return theory.error_sources(truth, train, **settings)

    def _read(self, X: frames.Frame) -> tuple[list[Hashable], Floats]:
        return frames.read(X, self._engine.wanted)

    def _score(self, X: frames.Frame) -> Results:
        return self._engine.score_many(*self._read(X))

    def _complete(self, posterior: dict[str, Any]) -> dict[str, Any]:
        if lacking := [key for key in self.features if str(key) not in posterior["parameters"]]:
            raise ValueError(f"the class {posterior['class']!r} has never had {lacking[0]!r}")
        return posterior

    def _declared_labels(self) -> Iterator[Hashable]:
        yield from self.classes or ()
        yield from self.kwargs.get("class_priors") or ()
        for row in (self.loss or {}).values():
            yield from row if isinstance(row, Mapping) else ()


def _by_text(table: Any) -> Any:
    """The configuration knows a label, of whatever type, by its text."""
    return (
        {str(key): value for key, value in table.items()} if isinstance(table, Mapping) else table
    )


def _named(numbers: Any, names: Sequence[Any]) -> list[Any]:
    """−1, like any number while there are no names, is None."""
    return list(map([*names, None].__getitem__, numbers.tolist()))


def _validated(settings: dict[str, Any]) -> LearnerConfig:
    try:
        return LearnerConfig.model_validate(settings)
    except ValidationError as error:
        raise ValueError(explain(error)) from None
