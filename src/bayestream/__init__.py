"""Recursive Bayesian learning and minimum-risk decisions on sensor streams."""
