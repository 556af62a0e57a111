"""A backtest as one page."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayestream.service import pages
from bayestream.service.backtest.replay import Backtest
from bayestream.service.backtest.sample import Sample
from bayestream.service.backtest.scorecard import Floats, Scorecard
from bayestream.service.backtest.tables import headline, tables
from bayestream.service.errors import UserError
from bayestream.service.learner.models import Models

RESOLUTION = 160
MAX_HISTORIES = 12


def render(title: str, backtest: Backtest, sample: Sample, plane: Sequence[str] = ()) -> str:
    """`plane` names the features of the decision regions. Left out, the two that tell most."""
    summary = backtest.summary()
    contenders = [_contender(trial.name, trial.scorecard, True) for trial in backtest.trials]
    if backtest.baselines is not None:
        baselines = backtest.baselines.contenders
        contenders += [_contender(name, one.scorecard, False) for name, one in baselines.items()]
    data = {
        "headline": headline(summary),
        "tables": [table._asdict() for table in tables(summary)],
        "contenders": contenders,
        "model": _model(backtest.trials[0].learner.models, sample, plane),
    }
    return pages.render(title, "backtest.js", data)


def _contender(name: str, card: Scorecard, ours: bool) -> dict[str, Any]:
    return {"name": name, "ours": ours, "curves": card.curves(), "reliability": card.reliability()}


def _model(models: Models, sample: Sample, plane: Sequence[str]) -> dict[str, Any]:
    if sample.name not in models.names:
        known = ", ".join(map(repr, list(models.names)[:10]))
        raise UserError(f"--show: there is no stream or group {sample.name!r}; there are {known}")
    model = models.names[sample.name]
    features = models.features(model)
    if unknown := [name for name in plane if name not in features]:
        known = ", ".join(map(repr, features))
        raise UserError(f"--plane: there is no feature {unknown[0]!r}; there are {known}")
    clouds = sample.matrices(features)
    telling = _most_telling(list(clouds.values()))
    chosen = [features.index(name) for name in plane] or telling[:2]
    return {
        "name": "the model" if len(models.names) == 1 else sample.name,
        "classes": list(dict.fromkeys([*models.classes(model), *clouds])),
        "regions": _regions(models, model, clouds, chosen) if chosen else None,
        "histories": _histories(models, model, [features[at] for at in telling[:MAX_HISTORIES]]),
    }


def _most_telling(clouds: list[Floats]) -> list[int]:
    """The features that were seen, by how far apart the classes' mean ranks lie."""
    if not clouds:
        return []
    labels = np.repeat(np.arange(len(clouds)), list(map(len, clouds)))
    spreads = {}
    for feature, values in enumerate(np.concatenate(clouds).T):
        if (seen := ~np.isnan(values)).any():
            ordered, own = np.sort(values[seen]), labels[seen]
            ranks = sum(ordered.searchsorted(values[seen], side) for side in ("left", "right"))
            means = np.bincount(own, ranks)[own] / np.bincount(own)[own]
            spreads[feature] = means.std() / len(values)
    return sorted(spreads, key=spreads.__getitem__, reverse=True)


def _regions(
    models: Models, model: int, clouds: dict[str, Floats], chosen: list[int]
) -> dict[str, Any]:
    features, everything = models.features(model), np.concatenate(list(clouds.values()))
    x = _axis(everything[:, chosen[0]])
    y = _axis(everything[:, chosen[1]]) if len(chosen) > 1 else np.array([-1.0, len(clouds)])
    rows = np.full((len(y), len(x), len(features)), np.nan)
    for column, values in zip(chosen, (x, y[:, None]), strict=False):
        rows[:, :, column] = values
    taken = models.score(model, rows.reshape(-1, len(features))).action.reshape(len(y), len(x))
    points = {
        name: [
            cloud[:, chosen[0]].tolist(),
            cloud[:, chosen[1]].tolist() if len(chosen) > 1 else [lane] * len(cloud),
        ]
        for lane, (name, cloud) in enumerate(clouds.items())
    }
    return {
        "features": [features[column] for column in chosen],
        "x": x,
        "y": y,
        "z": np.where(taken < 0, np.nan, taken),
        "actions": _actions(models, model),
        "points": points,
    }


def _axis(values: Floats) -> Floats:
    """Even steps across all but the spikes."""
    seen = values[np.abs(values) < 1e100]
    low, high = np.quantile(seen, [0.005, 0.995], method="nearest") if len(seen) else (0, 0)
    margin = 0.1 * (high - low or abs(high) or 1)
    return np.linspace(low - margin, high + margin, RESOLUTION)


def _actions(models: Models, model: int) -> list[dict[str, str | None]]:
    """Each action, and a class that it is the best for, whose colour it then shares."""
    classes, actions = models.classes(model), models.actions(model)
    if actions is None:
        return [{"name": name, "suits": name} for name in classes]
    suits = dict(zip(models.losses(model).argmin(axis=0).tolist(), classes, strict=True))
    return [{"name": name, "suits": suits.get(at)} for at, name in enumerate(actions)]


def _histories(models: Models, model: int, features: list[str]) -> list[dict[str, Any]]:
    classes = models.classes(model)
    by_class = {classes[label]: models.history(model, label) for label in models.modelled(model)}
    return [
        {"feature": feature, "bands": bands}
        for feature in features
        if (
            bands := [
                {"label": label, "n": history["n"], **history["features"][feature]}
                for label, history in by_class.items()
                if feature in history["features"]
            ]
        )
    ]
