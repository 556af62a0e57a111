"""Serving the dashboard beside whatever feeds it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from socket import socket
from threading import Thread

import uvicorn

from bayestream.service.dashboard.app import create_app
from bayestream.service.dashboard.fleet import Fleet
from bayestream.service.listening import address_of


@contextmanager
def serving(fleet: Fleet, listener: socket, allowed_hosts: Sequence[str] = ()) -> Iterator[str]:
    """Serves from another thread, and yields the URL."""
    address = address_of(listener)
    app = create_app(fleet, [address.rpartition(":")[0], *allowed_hosts])
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, lifespan="off", timeout_graceful_shutdown=1)
    )
    thread = Thread(target=server.run, args=([listener],), name="dashboard", daemon=True)
    thread.start()
    try:
        yield f"http://{address}"
    finally:
        server.should_exit = True
        thread.join()
