"""Every family, by the name that selects it."""

from bayestream.core.families.auto import Auto
from bayestream.core.families.gaussian import Gaussian
from bayestream.core.families.grid import Grid
from bayestream.core.families.known import KnownNoise
from bayestream.core.updater import Updater

FAMILIES: dict[str, type[Updater]] = {
    "auto": Auto,
    "gaussian": Gaussian,
    "known": KnownNoise,
    "uniform": Grid,
    "grid": Grid,
}
