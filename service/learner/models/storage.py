"""Models as bytes, and back under a configuration that may have changed.

A frame's header lists, for each model, its names and the settings that shaped its statistics.
Models of one shape share a blob: their blocks end to end, compressed with Zstandard. The header
gives every statistic's name, type, axes and place in the block, and they are read by name. So a
release may add, drop or move statistics, and one that is absent starts from zero.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import orjson
import zstandard

from bayestream.core.bank import Shape
from bayestream.core.record import Block, as_bytes, copy_fields, structure
from bayestream.service.errors import StateError
from bayestream.service.framing import frame, unframe
from bayestream.service.learner.models.model import Bindings, Model, numbered
from bayestream.service.learner.models.plan import BASE, Plan


class Stored(NamedTuple):
    """A model apart from any configuration."""

    name: str
    stream: str
    features: list[str]
    classes: list[str]
    used: bool
    bindings: Bindings
    block: Block

    @classmethod
    def of(cls, model: Model) -> "Stored":
        names = list(model.features), list(model.classes)
        return cls(model.name, model.stream, *names, model.used, model.plan.bindings, model.block)


def encode(models: Sequence[Model]) -> bytes:
    groups: dict[Shape, list[Model]] = {}
    for model in models:
        groups.setdefault(model.shape, []).append(model)
    blobs = {str(number): _compress(group) for number, group in enumerate(groups.values())}
    numbers = {shape: str(number) for number, shape in enumerate(groups)}
    entries = [Stored.of(model)._asdict() | {"block": numbers[model.shape]} for model in models]
    layouts = {numbers[shape]: _describe(shape.layout.dtype) for shape in groups}
    return frame({"models": entries, "layouts": layouts}, blobs)


def _compress(models: Sequence[Model]) -> bytes:
    compressor = zstandard.ZstdCompressor(level=-1).compressobj()
    pieces = [compressor.compress(as_bytes(model.block).data) for model in models]
    return b"".join([*pieces, compressor.flush()])


def decode(data: bytes) -> Iterator[Stored]:
    header, blobs = unframe(data)
    if not isinstance(header, dict) or "layouts" not in header:
        raise StateError("the stored data holds no models")
    blocks = {}
    for number, layout in header["layouts"].items():
        raw = zstandard.ZstdDecompressor().decompressobj().decompress(blobs[number])
        blocks[number] = iter(
            np.frombuffer(raw, _stored_dtype(orjson.dumps(layout))).reshape(-1, 1)
        )
    for entry in header["models"]:
        yield Stored(**entry | {"block": next(blocks[entry["block"]]).reshape(())})


@cache
def _describe(dtype: np.dtype[Any]) -> Any:
    if dtype.fields is None:
        return {"type": dtype.base.str, "axes": dtype.shape}
    fields = {name: [field[1], _describe(field[0])] for name, field in dtype.fields.items()}
    return {"bytes": dtype.itemsize, "fields": fields}


@cache
def _stored_dtype(layout: bytes) -> np.dtype[Any]:
    return _dtype(orjson.loads(layout))


@cache
def _same(ours: np.dtype[Any], stored: np.dtype[Any]) -> bool:
    """Cached, as comparing takes longer than copying a small model."""
    return ours == stored


def _dtype(layout: Any) -> np.dtype[Any]:
    if "type" in layout:
        return np.dtype((layout["type"], tuple(layout["axes"])))
    offsets, inner = zip(*layout["fields"].values(), strict=True)
    return structure(layout["fields"], map(_dtype, inner), offsets, layout["bytes"])


def adopt(stored: Stored, plan: Plan, same_settings: bool) -> Model:
    """The stored model under a plan. Raises StateError if its statistics cannot serve that."""
    _check(stored, plan)
    features = stored.features if stored.used else plan.features or []
    classes = list(dict.fromkeys([*stored.classes, *plan.declared]))
    if len(classes) > max(plan.config.limits.classes, len(stored.classes)):
        raise _refusal(stored, "the classes that it names would pass limits.classes")
    room_for_classes, room = stored.block["ledger"]["progress"]["mean"].shape
    shape = plan.shape(room if stored.used else len(features), max(room_for_classes, len(classes)))
    block = shape.layout.zeros()
    if same_settings and _same(block.dtype, stored.block.dtype):
        as_bytes(block)[:] = as_bytes(stored.block)
    else:
        _carry_over(stored, plan, block)
    names = numbered(features), numbered(classes)
    return Model(stored.name, stored.stream, plan, shape, block, *names, stored.used)


def readopt(model: Model, plan: Plan) -> Model:
    """A live model under a new plan. New losses and thresholds alone leave its block untouched."""
    same = plan.owners == model.plan.owners and plan.settings == model.plan.settings
    if same and model.classes.keys() >= set(plan.declared):
        return replace(model, plan=plan)
    return adopt(Stored.of(model), plan, same_settings=False)


def _carry_over(stored: Stored, plan: Plan, block: Block) -> None:
    copy_fields(stored.block["ledger"], block["ledger"])
    slots = numbered(list(stored.bindings))
    for slot, (owner, updater) in enumerate(zip(plan.owners, plan.updaters, strict=True)):
        if stored.bindings.get(owner) == plan.bindings[owner]:
            state = block[f"updater{slot}"]
            copy_fields(stored.block[f"updater{slots[owner]}"], state)
            if key := updater.conflict(state):
                raise _refusal(stored, f"`{key}` rules out readings that it has learned")
            updater.refresh(state)


def _check(stored: Stored, plan: Plan) -> None:
    if stored.used and plan.features not in (None, stored.features):
        raise _refusal(stored, f"`features` is not the list that it has, {stored.features}")
    counts = stored.block["ledger"]["counts"]
    for name, lessons in zip(stored.classes, counts["learned"] + counts["held"], strict=False):
        if not lessons:
            continue
        before, after = (name if name in own else BASE for own in (stored.bindings, plan.bindings))
        if before != after:
            raise _refusal(stored, f"[classes.{name}] has been {'added' if after else 'removed'}")
        for key, value in stored.bindings[before].items():
            if plan.bindings[after].get(key) != value:
                raise _refusal(stored, f"`{key}` has changed since it learned class {name}")


def _refusal(stored: Stored, cause: str) -> StateError:
    return StateError(
        f"the model of {stored.name} cannot serve this configuration: {cause}. Put the setting "
        "back, or start the model again with `bayestream state reset`"
    )
