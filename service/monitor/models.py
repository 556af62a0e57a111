"""Each model's posteriors and how they came to be, cut down to what charts can show."""

from datetime import UTC, datetime
from typing import Any

import numpy as np

from bayestream.service.learner.models import Models
from bayestream.service.monitor.outbox import Lane
from bayestream.service.monitor.records import Record, record

MAX_FEATURES = 16
MAX_PARAMETERS = 64  # classes × features, which keeps a record far below Kafka's 1 MB

Json = dict[str, Any]


class ModelSummaries:
    def __init__(self) -> None:
        self.lane = Lane(self._summarise, weight=3)
        self._homes: dict[str, Models] = {}

    def mark(self, name: str, models: Models) -> None:
        self._homes[name] = models
        self.lane.mark([name])

    def forget(self, models: Models) -> None:
        self.lane.drop(models.names)
        for name in models.names:
            self._homes.pop(name, None)

    def _summarise(self, name: str) -> Record:
        return record("model", name, _summary(self._homes.pop(name), name))


def _summary(models: Models, name: str) -> Json | None:
    model = models.names[name]
    labels = models.modelled(model)
    if not labels:
        return None
    posteriors = [models.posterior(model, label) for label in labels]
    features = list({feature: None for each in posteriors for feature in each["parameters"]})
    shown = _most_telling(features, posteriors)
    histories = [models.history(model, label) for label in labels]
    return {
        "model": name,
        "time": datetime.now(UTC),
        "features": shown,
        "features_left_out": len(features) - len(shown),
        "actions": models.actions(model) or models.classes(model),
        "losses": models.losses(model)[:, labels].tolist(),
        "classes": [
            {
                "posterior": _marginal(posterior, shown),
                "history": {"n": history["n"], "features": _only(history["features"], shown)},
            }
            for posterior, history in zip(posteriors, histories, strict=True)
        ],
    }


def _most_telling(features: list[str], posteriors: list[Json]) -> list[str]:
    room = max(1, min(MAX_FEATURES, MAX_PARAMETERS // len(posteriors)))
    drifting = {feature for each in posteriors for feature in each["convergence"]["drifting"]}
    chosen = set(sorted(features, key=lambda feature: feature not in drifting)[:room])
    return [feature for feature in features if feature in chosen]


def _marginal(posterior: Json, features: list[str]) -> Json:
    cut: Json = posterior | {"covariance": None, "mean_covariance": None}
    axes = [axis for axis, name in enumerate(posterior["parameters"]) if name in features]
    if len(axes) == len(posterior["parameters"]):
        return cut
    for key in ("parameters", "recent", "grid"):
        if cut.get(key):
            cut[key] = _only(cut[key], features)
    drifting = [name for name in cut["convergence"]["drifting"] if name in features]
    cut["convergence"] = cut["convergence"] | {"drifting": drifting}
    if predictive := cut.get("predictive"):
        scale = predictive["scale"]
        cut["predictive"] = predictive | {
            "location": np.take(predictive["location"], axes),
            "spread": np.take(predictive["spread"], axes),
            "scale": None if scale is None else np.asarray(scale)[np.ix_(axes, axes)].tolist(),
        }
    return cut


def _only(by_feature: Json, features: list[str]) -> Json:
    return {name: value for name, value in by_feature.items() if name in features}
