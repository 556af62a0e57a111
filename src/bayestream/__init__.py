"""Recursive Bayesian learning and minimum-risk decisions on sensor streams."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bayestream.service.classifier import BayesClassifier

__all__ = ["BayesClassifier"]


def __getattr__(name: str) -> object:
    # Imported on first use, since it brings numba and river with it.
    if name != "BayesClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from bayestream.service.classifier import BayesClassifier

    return BayesClassifier
