"""One shard's models by name: the layer between the configuration and the kernel's arrays."""

from bayestream.core.decision import REASONS
from bayestream.core.kernel import STEP
from bayestream.core.updater import Outcome
from bayestream.service.learner.models.models import Models
from bayestream.service.learner.models.results import Results

__all__ = ["REASONS", "STEP", "Models", "Outcome", "Results"]
