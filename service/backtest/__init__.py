"""Replaying a labelled file through the learner, and scoring what it decided."""

from bayestream.service.backtest.replay import Backtest

__all__ = ["Backtest"]
