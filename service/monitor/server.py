"""A worker's HTTP endpoints: /metrics, /livez and /readyz."""

from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Thread
from time import monotonic
from urllib.parse import urlsplit

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from bayestream.schemas.config.monitor import MonitorConfig
from bayestream.service.listening import address_of, listen
from bayestream.service.monitor.vitals import Vitals


class HealthServer(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, config: MonitorConfig, vitals: Vitals, registry: CollectorRegistry) -> None:
        listener = listen(config.host, config.port, or_next=True)
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.address = address_of(listener)
        self.registry = registry
        self.checks: dict[str, Callable[[float], str | None]] = {
            "/livez": vitals.why_not_alive,
            "/readyz": vitals.why_not_ready,
        }
        Thread(target=self.serve_forever, args=(0.2,), name="health", daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: HealthServer
    timeout = 10

    def do_GET(self) -> None:
        path = urlsplit(self.path).path
        if path == "/metrics":
            self._reply(HTTPStatus.OK, generate_latest(self.server.registry), CONTENT_TYPE_LATEST)
        elif check := self.server.checks.get(path):
            problem = check(monotonic())
            status = HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK
            self._reply(status, f"{problem or 'ok'}\n".encode())
        else:
            self._reply(HTTPStatus.NOT_FOUND, b"try /metrics, /livez or /readyz\n")

    def _reply(self, status: int, body: bytes, kind: str = "text/plain; charset=utf-8") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Probes come every few seconds, and would drown the worker's log."""
