"""The learner: a deterministic function of a shard's journal, with no I/O and no clock."""

from bayestream.service.learner.learner import Learner
from bayestream.service.learner.report import Report
from bayestream.service.learner.tallies import Tally
from bayestream.service.learner.warm_up import warm_up

__all__ = ["Learner", "Report", "Tally", "warm_up"]
