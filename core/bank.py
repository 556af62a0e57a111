"""Many models, each one block of memory, and the calls into the kernel that work on them."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from bayestream.core import kernel
from bayestream.core.kernel import Ledger, Rows, Terms
from bayestream.core.record import Block, Bools, Floats, Ints, Layout, Record, Singles, address
from bayestream.core.updater import Reading, Updater


class Shape(NamedTuple):
    """What decides the layout of a model. The sizes are capacities, and change no result."""

    states: tuple[type, ...]
    features: int
    classes: int
    forgets: bool

    @property
    def layout(self) -> Layout:
        """The fields are `ledger`, `updater0`, `updater1` and so on."""
        return _layout(self)

    def offset(self, field: str) -> int:
        fields = self.layout.dtype.fields
        assert fields
        return fields[field][1]


@cache
def _layout(shape: Shape) -> Layout:
    sizes = {"features": shape.features, "classes": shape.classes}
    return Layout.of(_model_record(shape.states), recalled=kernel.RECALLED * shape.forgets, **sizes)


@cache
def _model_record(states: tuple[type, ...]) -> type[Record]:
    fields = {"ledger": Ledger} | {f"updater{slot}": state for slot, state in enumerate(states)}
    return type("Model", (Record,), {"__annotations__": fields})


def new_terms(shape: Shape, updaters: Sequence[Updater], actions: int) -> Block:
    """Terms that call these updaters, which must outlive them. The policy is left blank."""
    terms = Layout.of(Terms, classes=shape.classes, actions=actions, updaters=len(updaters)).zeros()
    for slot, updater in enumerate(updaters):
        terms["operations"][slot] = updater.addresses()
        terms["settings"][slot] = address(updater.settings)
        terms["offset"][slot] = shape.offset(f"updater{slot}") - shape.offset("ledger")
        terms["retention"][slot] = updater.retention
    terms["counts_unlabelled"] = any(updater.counts_unlabelled for updater in updaters)
    terms["memo"] = memo_per_class(updaters) - 1
    return terms


def memo_per_class(updaters: Sequence[Updater]) -> int:
    """A probability and, if any updater wants them, a share of P(ω|D) and its own notes."""
    notes = max(updater.memo for updater in updaters)
    return 1 + (1 + notes if notes or any(updater.counts_unlabelled for updater in updaters) else 0)


class Standing(NamedTuple):
    size: int
    """The features in the summary."""
    n: int
    held: int
    refused: int
    status: int
    class_probability: float
    correlation_time: float
    width: float
    gain: float
    widest: int
    """The place in the summary of the feature that has that width."""


class Bank:
    def __init__(self) -> None:
        self._directory = np.zeros((16, 2), np.int64)
        self._placed: dict[int, tuple[Block, Block]] = {}  # keeps alive what the directory names
        self._features = self._classes = self._actions = 0
        self._make_room(1, 2, 0)

    def place(self, model: int, shape: Shape, block: Block, terms: Block) -> None:
        """Makes this block and these terms model number `model`."""
        if model + 1 >= len(self._directory):
            self._directory = np.pad(self._directory, ((0, model + 1), (0, 0)))
        self._make_room(shape.features, shape.classes, len(terms["policy"]["worst"]))
        self._placed[model] = block, terms
        self._directory[model + 1] = address(block) + shape.offset("ledger"), address(terms)

    def _make_room(self, features: int, classes: int, actions: int) -> None:
        self._actions = max(self._actions, actions or classes)
        if features > self._features or classes > self._classes:
            self._features = max(self._features, features)
            self._classes = max(self._classes, classes)
            self.reading = Layout.of(
                Reading, features=self._features, classes=self._classes
            ).zeros()
            self.summary = self.reading["summary"]
            self._directory[0] = address(self.reading), self._classes

    def blank_results(self, steps: int) -> tuple[Rows, Floats, int]:
        """The `results` and `table` for `run`, and the column where the risks start."""
        table = np.zeros((steps, self._classes + self._actions))
        return np.zeros(steps, kernel.RESULT), table, self._classes

    def run(
        self,
        steps: Rows,
        values: Floats,
        memo: Singles,
        results: Rows,
        table: Floats,
        first: int,
        mode: int,
    ) -> int:
        return kernel.run(self._directory, steps, values, memo, results, table, first, mode)

    def released(self) -> list[int]:
        """The tags of the held readings that the last step learned."""
        tags: list[int] = self.reading["released"][: self.reading["releases"]].tolist()
        return [tag for tag in tags if tag >= 0]

    def describe(self, model: int, label: int, classes: int, whole: bool) -> Standing:
        """Also fills `summary`, until the next call into the kernel."""
        return Standing(*kernel.describe(self._directory, model, label, classes, whole))

    def warm_up(self) -> None:
        """Compiles or loads the kernel's entry points."""
        results, table, _ = self.blank_results(0)
        steps = np.zeros(0, kernel.STEP)
        self.run(steps, np.zeros(0), np.zeros(0, np.float32), results, table, 0, kernel.QUIET)
        ints, index = "int64[:, ::1], int64, int64", "int64[::1]"
        kernel.describe.compile(f"({ints}, int64, boolean)")  # type: ignore[attr-defined]
        kernel.unlearn.compile(f"({ints}, float64[:, ::1], {index}, boolean[::1])")  # type: ignore[attr-defined]

    def unlearn(self, model: int, label: int, rows: Floats, tags: Ints, held: Bools) -> None:
        kernel.unlearn(self._directory, model, label, rows, tags, held)
