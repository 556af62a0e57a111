"""The one interface of every family: p(θ|Dⁿ) ∝ p(xₙ|θ) p(θ|Dⁿ⁻¹), for each class of a model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from enum import IntEnum
from functools import cache
from typing import Any, ClassVar, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from bayestream.core.compiled import callback, inner
from bayestream.core.record import (
    Block,
    Bools,
    Floats,
    Ints,
    Places,
    Pointer,
    Record,
    Singles,
    axes,
)

LARGEST = 1e100
"""Larger readings are not learned, and are decided as if this large: their squares must add up."""
MEMBERS = 8
"""The most numbers per class that an updater may remember from a decision."""
DRAWN = 65
"""The points of a published density."""
RUN = 5
"""The most readings that one lesson may teach."""

Options = Mapping[str, Any]
"""A model's settings, by the names that the configuration gives them."""


class Outcome(IntEnum):
    NONE = 0
    LEARNED = 1
    HELD = 2
    """Grossly outside its class. It is learned only if a run of such readings follows."""
    SKIPPED = 3
    """Its label was assumed, and it was novel."""
    REFUSED = 4
    """The family gives it no probability."""


class Summary(Record):
    """The posterior of one class, for the first `size` features of `columns`."""

    size: int
    columns: Places = axes("features")
    theta: Floats = axes("features", 5)
    """The mean, the 95% interval, the ML estimate (NaN if none) and the sd."""
    width: Floats = axes("features")
    """The sd over the noise of one reading, were the readings independent."""
    correlation_time: Floats = axes("features")
    """Given, by column: how many readings in a row are worth one independent one."""
    intervals: bool
    """Given: whether the intervals are wanted, which may be dear."""
    whole: bool
    """Given: whether what `Updater.publish` needs is wanted too."""
    dof: float
    inflation: float
    """The predictive's scale matrix over `covariance`."""
    covariance: Floats = axes("features", "features")
    curves: Floats = axes("features", 2, DRAWN)
    """θ and p(θ|D), where the posterior has no closed form."""


MEAN, LOW, HIGH, ML, SD = range(5)


class Reading(Record):
    """One reading, what the updaters make of it, and room for their arithmetic."""

    values: Floats = axes("features")
    """By column. NaN where missing."""
    present: int
    columns: Places = axes("features")
    """The first `present` are the columns that are not missing, in order."""
    tag: int
    timely: bool
    """False for a reading outside time, of which the last label says nothing."""
    label: int
    weight: float
    """What is left of a lesson that is to be undone. Zero if it was held back."""
    classes: int
    covered: Bools = axes("classes")
    """The classes that belong to the updater being called."""
    prior: Floats = axes("classes")
    """P(ω|D)."""
    surprise: float
    """−ln of the novelty rate."""
    effective: float
    """How many independent readings the model's lessons are worth."""
    live: bool
    """False if scoring must leave no trace."""

    log_density: Floats = axes("classes")
    """ln p(x|ω, D), for the classes that are `modelled`."""
    modelled: Bools = axes("classes")
    usable: bool
    """Some class knows some feature of the reading."""
    explained: bool
    """The reading is not in the far tail of every class."""
    doubt: float
    """The share of the probability to spread evenly over all classes, modelled or not."""
    memo: Singles = axes(MEMBERS, "classes")
    """Written when scoring, and given back with the label."""
    releases: int
    released: Ints = axes(RUN)
    """The tags of held readings that were learned along with this one."""
    expelled: bool
    """An earlier lesson of the class has been found to be a spike, and is now held back."""
    summary: Summary

    used: int
    """How many features the last density took, and each class's squared distance and dof."""
    distance: Floats = axes("classes")
    dof: Floats = axes("classes")
    competing: Bools = axes("classes")
    log_prior: Floats = axes("classes")
    scores: Floats = axes(MEMBERS, "classes")
    vectors: Floats = axes(3, "features")
    singles: Singles = axes(2, "features")
    indices: Places = axes(3, "features")
    matrix: Floats = axes("features", "features")


@inner
def load(reading: Reading, values: Floats, width: int) -> bool:
    """Sets the first `width` values. Returns whether they are small enough to learn."""
    present, in_range = 0, True
    for j in range(width):
        x = values[j] if j < len(values) else math.nan
        if not math.isnan(x):
            reading.columns[present] = j
            present += 1
            if abs(x) > LARGEST:
                x, in_range = math.copysign(LARGEST, x), False
        reading.values[j] = x
    reading.present = present
    return in_range


class Operations(NamedTuple):
    """Compiled functions of (state, settings, reading). Each returns an integer."""

    score: Callable[..., int]
    """Sets `log_density` and `modelled` for its classes, and may raise `usable` and `explained`."""
    learn: Callable[..., int]
    """Learns the reading as `label`, and returns the `Outcome`."""
    unlearn: Callable[..., int]
    """Takes `weight` of the reading away from `label`. Returns the `Outcome` that it undid."""
    describe: Callable[..., int]
    """Sets `summary` for `label`."""


SCORE, LEARN, UNLEARN, DESCRIBE = range(4)


class Updater(ABC):
    """A family with its settings. It holds no state: one serves any number of models."""

    State: ClassVar[type[Record]]
    """All zeros must mean that nothing has been learned."""
    Settings: ClassVar[type[Record]]
    operations: ClassVar[Operations]
    memo: ClassVar[int] = 0
    """The rows of `Reading.memo` that it uses."""
    counts_unlabelled: ClassVar[bool] = False
    """Whether P(ω|D) should be learned from unlabelled readings too."""

    settings: Block
    binding: Options
    """The options that shape what is stored, and so cannot change once something is learned."""
    has_prior = False
    """Whether a class has a model before its first reading."""
    bounded = False
    """Whether it keeps a maximum, which only the other readings can restore once it is undone."""

    def __init__(self, options: Options) -> None:
        half_life = options["half_life"]
        self.retention = 0.5 ** (1 / half_life) if half_life else 1.0
        """The share of its weight that a reading keeps at each later lesson of its class."""

    @abstractmethod
    def publish(self, state: Block, label: int, summary: Block, names: list[str]) -> dict[str, Any]:
        """The family's own fields of the posterior message. `names` are the summary's features."""

    @abstractmethod
    def refresh(self, state: Block) -> None:
        """Drops all that was derived from the statistics, as the settings have changed."""

    def conflict(self, state: Block) -> str | None:
        """The option, if any, under which what has been learned would be impossible."""
        return None

    def settle(self, state: Block, label: int, rows: Floats | None) -> None:  # noqa: B027
        """These lessons (or, with None, all so far) will never be undone."""

    def rebound(  # noqa: B027
        self, state: Block, label: int, undone: Floats, survivors: Callable[[], Floats]
    ) -> None:
        """If `bounded`: finds the maximum again, now that some lessons are undone."""

    @classmethod
    def addresses(cls) -> list[int]:
        """Compiles the operations, or loads them from the cache."""
        return [function.address for function in _callbacks(cls)]


@cache
def _callbacks(family: type[Updater]) -> list[Any]:
    signature = types.int64(Pointer(family.State), Pointer(family.Settings), Pointer(Reading))
    return [callback(operation, signature) for operation in family.operations]


@intrinsic  # type: ignore[untyped-decorator]
def invoke(_: Any, operation: Any, state: Any, settings: Any, reading: Any) -> Any:
    """Calls an operation by its address, so that the kernel need not know the families."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = arguments[3].type
        kind = ir.FunctionType(ir.IntType(64), [pointer] * 3).as_pointer()
        records = [builder.inttoptr(at, pointer) for at in arguments[1:3]]
        return builder.call(builder.inttoptr(arguments[0], kind), [*records, arguments[3]])

    return types.int64(types.int64, types.int64, types.int64, reading), build
