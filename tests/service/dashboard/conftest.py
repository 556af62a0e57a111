from contextlib import ExitStack

import pytest

from bayestream.service.dashboard.server import serving
from bayestream.service.listening import listen


@pytest.fixture
def serve():
    """Serves a fleet until the test ends, and returns its URL."""
    with ExitStack() as stack:
        yield lambda fleet, *hosts: stack.enter_context(
            serving(fleet, listen("127.0.0.1", 0), hosts)
        )
