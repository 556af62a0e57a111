"""Errors, split by whose fault they are. Any other exception is ours, and stops the work."""


class UserError(Exception):
    """The operator can put it right, so it ends the command with one line and no traceback."""


class StateError(UserError):
    """Stored state cannot be used as it is, and must not be overwritten."""


class LimitError(Exception):
    """A message asks for more than `[limits]` allows, so it is set aside and the work goes on."""
