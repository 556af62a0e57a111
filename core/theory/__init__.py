"""Bayesian decision theory for models that stand still: discriminants, risk, sources of error."""

from bayestream.core.theory.errors import ErrorSources, error_sources
from bayestream.core.theory.gaussians import Gaussian, Hyperplane, Quadric
from bayestream.core.theory.risk import Density, Problem, Risk, Rule

__all__ = [
    "Density",
    "ErrorSources",
    "Gaussian",
    "Hyperplane",
    "Problem",
    "Quadric",
    "Risk",
    "Rule",
    "error_sources",
]
