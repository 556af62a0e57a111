"""Taking a port for one of our HTTP servers."""

import errno
import socket

from bayestream.service.errors import UserError

_PORTS_TRIED = 100


def listen(host: str, port: int, *, or_next: bool = False) -> socket.socket:
    """With `or_next`, a port that is in use gives way to the next free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    ports = range(port, min(port + (_PORTS_TRIED if or_next else 1), 2**16))
    for candidate in ports:
        try:
            return socket.create_server((host, candidate), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise UserError(f"cannot listen on {host}:{candidate}: {error.strerror}") from None
    raise UserError(f"port {port} on {host} is in use: choose another")


def address_of(listener: socket.socket) -> str:
    """HOST:PORT, as a URL has it."""
    host, port, *_ = listener.getsockname()
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
