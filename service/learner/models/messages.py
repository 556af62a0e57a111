"""A class's posterior and its history, as plain values by name."""

import math
from typing import Any

import numpy as np

from bayestream.core.bank import Standing
from bayestream.core.convergence import CONVERGED, DRIFTING, STATUSES, WARMING_UP
from bayestream.core.record import Block
from bayestream.core.updater import SD
from bayestream.service.learner.models.model import Model

_NAMED_IN_REASON = 5


def posterior(model: Model, label: int, standing: Standing, summary: Block) -> dict[str, Any]:
    """The fields of `schemas.posterior.Posterior`."""
    features, name = list(model.features), list(model.classes)[label]
    names = [features[column] for column in summary["columns"][: standing.size].tolist()]
    parameters = {
        feature: {"mean": mean, "sd": sd, "interval": [low, high], "ml": _number(ml)}
        for feature, (mean, low, high, ml, sd) in zip(
            names, summary["theta"][: standing.size].tolist(), strict=True
        )
    }
    updater, state = model.updater(label)
    return {
        "type": "posterior",
        "stream": model.name,
        "class": name,
        "n": standing.n,
        "class_probability": standing.class_probability,
        "parameters": parameters,
        "convergence": _convergence(model, label, standing, names),
        "held_back": standing.held,
        "refused": standing.refused,
        "in_loss_table": not model.plan.listed or name in model.plan.listed,
        **updater.publish(state, label, summary, names),
    }


def _convergence(model: Model, label: int, standing: Standing, names: list[str]) -> dict[str, Any]:
    thresholds, retention = model.plan.config.convergence, model.updater(label)[0].retention
    # Σ rᵏ: what n lessons still weigh.
    weight = standing.n if retention == 1 else (1 - retention**standing.n) / (1 - retention)
    needed = 0 if standing.status == CONVERGED else _labels_needed(model, label, standing, weight)
    drifting = []
    if standing.status == DRIFTING:
        moved = model.progress["drift"]["moved"][label].tolist()
        drifting = [feature for feature, column in model.features.items() if moved[column]]
        others = len(drifting) - _NAMED_IN_REASON
        reason = f"the level of {', '.join(drifting[:_NAMED_IN_REASON])}"
        reason += f" and {others} more has moved" if others > 0 else " has moved"
    elif not names:
        reason = "no feature has been learned"
    elif standing.status == WARMING_UP:
        reason = f"{standing.n} of the first {thresholds.warm_up} labels"
    elif standing.status == CONVERGED:
        reason = f"every parameter is known to {standing.width:.2g} of the noise"
    else:
        reason = f"{names[standing.widest]} is known to {standing.width:.2g} of its noise"
        reason += f", and the tolerance is {thresholds.tolerance:g}"
    return {
        "status": STATUSES[standing.status],
        "reason": reason,
        "effective_n": max(weight / standing.correlation_time, min(weight, 1.0)),
        "width": standing.width if names else None,
        "information_gain": standing.gain,
        "labels_needed": needed,
        "drifting": drifting,
    }


def _labels_needed(model: Model, label: int, standing: Standing, weight: float) -> int | None:
    thresholds, updater = model.plan.config.convergence, model.updater(label)[0]
    # The width falls as 1/√n, but as 1/n for a bound, which each new maximum pins down.
    excess = min(standing.width / thresholds.tolerance, 1e7) ** (1 if updater.bounded else 2)
    target = max(weight, 1.0) * excess
    more = target - weight
    if (retention := updater.retention) < 1:
        if target * (1 - retention) >= 1:
            return None
        more = math.log1p(-target * (1 - retention)) / math.log(retention) - standing.n
    unsettled = int(model.progress["drift"]["unsettled"][label])
    return max(math.ceil(min(more, 1e15)), thresholds.warm_up - standing.n, unsettled, 1)


def history(model: Model, label: int, standing: Standing, summary: Block) -> dict[str, Any]:
    """`n`, and under `features` each one's `mean`, `low`, `high` and `ml` there, or None."""
    progress, columns = model.progress, summary["columns"][: standing.size]
    marked = progress["marked"][label, : progress["marks"][label]]
    earlier = np.flatnonzero(marked < standing.n)
    past = progress["history"][label][earlier][:, columns]
    past[~past.any(axis=2)] = np.nan
    points = np.concatenate([past, summary["theta"][None, : standing.size, :SD]])
    series = np.where(np.isnan(points), np.array(None), points).transpose(1, 2, 0).tolist()
    features = list(model.features)
    return {
        "n": [*marked[earlier].tolist(), standing.n],
        "features": {
            features[column]: dict(zip(("mean", "low", "high", "ml"), rows, strict=True))
            for column, rows in zip(columns, series, strict=True)
        },
    }


def _number(value: float) -> float | None:
    return None if math.isnan(value) else value
