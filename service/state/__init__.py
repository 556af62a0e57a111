"""Keeping what was learned: checkpoints, state folders and exports."""
