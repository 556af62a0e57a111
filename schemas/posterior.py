"""What a model believes about one class."""

from typing import Literal

from pydantic import Field

from bayestream.schemas.message import Message

Status = Literal["warming_up", "learning", "converged", "drifting"]


class Parameter(Message):
    """θ for one feature: a Gaussian's mean, a uniform's upper bound, a grid's parameter."""

    mean: float
    sd: float
    interval: tuple[float, float]
    """The central 95% credible interval."""
    ml: float | None
    """The maximum-likelihood estimate. Null before the first reading."""


class Convergence(Message):
    """Whether the class has learned enough, and is still right."""

    status: Status
    reason: str
    effective_n: float
    """The number of independent readings that would teach as much."""
    width: float | None
    """The posterior sd of θ over the noise of one reading, for the worst feature."""
    information_gain: float
    """KL(new posterior ‖ old) per label, over recent updates, in nats."""
    labels_needed: int | None
    """About how many more labels it takes to converge. Null if forgetting forbids it."""
    drifting: list[str]
    """The features that moved."""


class Predictive(Message):
    """p(x|D) of a Gaussian family. Its axes are the keys of `parameters`, in order.

    The posterior of each mean has the same form, centred on `mean` and with the spread `sd`.
    """

    form: Literal["normal", "student_t", "independent_t"]
    """Multivariate normal, multivariate Student t, or a product of one t per feature."""
    dof: float | None
    """The degrees of freedom. Null for a normal."""
    location: list[float]
    spread: list[float]
    """The square root of the diagonal of `scale`."""
    scale: list[list[float]] | None
    """The scale matrix, which is a normal's covariance. Null beyond 128 features."""


class Grid(Message):
    """The posterior of one feature's θ, on points laid where its mass is."""

    count: float
    """The readings of this feature, less what has been forgotten."""
    statistic: float
    """Their maximum (uniform), mean square (Rayleigh) or mean (the others)."""
    theta: list[float]
    """Rising. Empty beyond 64 features."""
    density: list[float]


class Recent(Message):
    """One feature over about the last hundred labels."""

    mean: float
    sd: float
    """Of the readings, not of their mean."""


class Posterior(Message):
    """p(θ|Dⁿ) for one class of one stream or group."""

    type: Literal["posterior"]
    stream: str
    label: str = Field(alias="class")
    family: str
    """`gaussian` (which `auto` publishes too), `uniform` or `grid`."""
    n: int
    """Readings learned."""
    class_probability: float
    """P(ω|D)."""
    parameters: dict[str, Parameter]
    convergence: Convergence
    held_back: int
    """Labelled readings that `auto` did not learn, as grossly outside the class."""
    refused: int
    """Labelled readings not learned because the family gives them no probability."""
    in_loss_table: bool
    """False if the loss table lacks the class, which then costs each action its worst loss."""
    predictive: Predictive | None = None
    covariance: list[list[float]] | None = None
    """The noise Σ: the known one, or its estimate. Null beyond 64 features."""
    mean_covariance: list[list[float]] | None = None
    """Σₙ, the posterior covariance of the mean, where Σ is known. Null beyond 64 features."""
    recent: dict[str, Recent] | None = None
    """Under `auto`."""
    likelihood: str | None = None
    """The form of p(x|θ) on a grid."""
    grid: dict[str, Grid] | None = None
