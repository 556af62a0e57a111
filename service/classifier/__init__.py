"""The service's model as a river classifier."""

from bayestream.service.classifier.classifier import BayesClassifier

__all__ = ["BayesClassifier"]
