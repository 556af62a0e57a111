"""For commands that run until they are told to stop."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ctrl-C and SIGTERM both unwind the block, and neither is a failure."""
    for each in (signal.SIGINT, signal.SIGTERM):  # a script's background jobs inherit no SIGINT
        signal.signal(each, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield
