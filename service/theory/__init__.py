"""The theory's objects from posterior messages, whether a classifier's or a worker's."""

from bayestream.service.theory.plot import plot_error_sources
from bayestream.service.theory.posteriors import gaussian_of, predictive_of

__all__ = ["gaussian_of", "plot_error_sources", "predictive_of"]
