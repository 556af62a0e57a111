"""Published posteriors, evaluated where a chart needs them."""

import numpy as np
from numpy.typing import NDArray

from bayestream.schemas.dashboard import ClassCurves, Curves, Line, Regions
from bayestream.schemas.monitor import ModelSummary
from bayestream.service.dashboard.densities import Array, Densities, densities_of

_LINE_POINTS = 401
_PLANE_POINTS = 141


@np.errstate(all="ignore")
def curves(model: ModelSummary, x: str, y: str | None) -> Curves:
    classes = [densities_of(each.posterior) for each in model.classes]
    line = _axis(classes, x, _LINE_POINTS)
    plane = None
    if y is not None and y != x:
        across, up = _axis(classes, x, _PLANE_POINTS), _axis(classes, y, _PLANE_POINTS)
        plane = _regions(model, classes, {x: across[None, :], y: up[:, None]})
    return Curves(
        classes={each.posterior.label: _class_curves(each, line, x, y) for each in classes},
        along_x=_regions(model, classes, {x: line[None, :]}),
        plane=plane,
    )


def _axis(classes: list[Densities], feature: str, points: int) -> Array:
    """Spans every class's readings."""
    ends = [end for each in classes if each.knows(feature) for end in each.extent(feature)]
    low, high = min(ends, default=0.0), max(ends, default=0.0)
    margin = 0.04 * ((high - low) or abs(high) or 1.0)
    return np.linspace(low - margin, high + margin, points)


def _class_curves(densities: Densities, line: Array, x: str, y: str | None) -> ClassCurves:
    if not densities.knows(x):
        return ClassCurves(posterior=None, predictive=None, outline=None)
    # The class's own points too, or a narrow one could fall between the axis's.
    own = np.union1d(line, np.linspace(*densities.extent(x), _LINE_POINTS // 4))
    return ClassCurves(
        posterior=_line(densities.of_parameter(x)),
        predictive=_line((own, np.exp(densities.log_predictive({x: own})))),
        outline=_line(densities.outline(x, y)) if y and y != x and densities.knows(y) else None,
    )


def _line(points: tuple[Array, Array] | None) -> Line | None:
    if points is None or not np.isfinite(points).all():
        return None
    return Line(x=points[0].tolist(), y=points[1].tolist())


def _regions(model: ModelSummary, classes: list[Densities], at: dict[str, Array]) -> Regions | None:
    if len(classes) < 2 or not all(each.knows(feature) for each in classes for feature in at):
        return None
    joint = np.array(
        [np.log(each.posterior.class_probability) + each.log_predictive(at) for each in classes]
    )
    # R(α|x) ∝ Σ λ(α|ω) P(ω|D) p(x|ω, D)
    risks = np.tensordot(model.losses, np.exp(joint - joint.max(axis=0)), axes=1)
    action: NDArray[np.object_] = risks.argmin(axis=0).astype(object)
    action[np.isnan(risks).any(axis=0)] = None
    across, *up = (axis.ravel().tolist() for axis in at.values())
    return Regions(x=across, y=up[0] if up else [], action=action.tolist())
