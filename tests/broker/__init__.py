"""A real Apache Kafka broker on the loopback interface, run from jars that Maven fetches."""

import hashlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

HERE = Path(__file__).parent
CLUSTER_ID = "YmF5ZXN0cmVhbS10ZXN0cw"
START_SECONDS = 180
FIRST_PORT, PORTS = 20_000, 12_000  # below those that systems give out

_port_numbers = count(secrets.randbelow(PORTS))

QUICK_TIMERS = {
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
    "log.cleaner.backoff.ms": 200,
    "log.initial.task.delay.ms": 100,
    # A restarted broker is refused until its former self has timed out.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 3000,
}


def missing_tools():
    return [tool for tool in ("java", "mvn") if not shutil.which(tool)]


def free_port():
    """Never the same twice, nor one that an outgoing connection could take while it waits."""
    while True:
        port = FIRST_PORT + next(_port_numbers) % PORTS
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def classpath():
    """The broker's jars, fetched into the user's cache the first time."""
    pom = HERE / "pom.xml"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bayestream"
    jars = cache / f"kafka-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    if not jars.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            fetched = Path(scratch) / "jars"
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
            command = ["mvn", "-q", "-B", "-f", pom, *goal, f"-DoutputDirectory={fetched}"]
            subprocess.run(command, check=True)
            if not jars.is_dir():  # another run may have got there first
                fetched.rename(jars)
    return f"{jars}/*"


class Broker:
    """Runs inside a `with` block, and keeps its data from `kill` to the next `start`.

    `timers={}` leaves Kafka's own. `listeners` adds more, as {name: security protocol}.
    `voters` has the controllers' addresses by node, if this is one `node` of several.
    """

    def __init__(
        self, port=None, timers=QUICK_TIMERS, listeners=None, properties=None, node=1, voters=None
    ):
        protocols = {"PLAINTEXT": "PLAINTEXT", **(listeners or {}), "CONTROLLER": "PLAINTEXT"}
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in protocols}
        if port:
            self.addresses["PLAINTEXT"] = f"127.0.0.1:{port}"
        voters = voters or {node: self.addresses["CONTROLLER"]}
        self.addresses["CONTROLLER"] = voters[node]
        self.address = self.addresses["PLAINTEXT"]
        self._properties = {
            "node.id": node,
            "listeners": ",".join(f"{name}://{at}" for name, at in self.addresses.items()),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "controller.quorum.voters": ",".join(f"{id}@{at}" for id, at in voters.items()),
            **timers,
            **(properties or {}),
        }
        self._process = None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="bayestream-broker-"))
        try:
            self._format()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        log = self.folder / "broker.log"
        with log.open("w") as output:
            command = self._java("kafka.Kafka", "server.properties")
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=output, stderr=output)
        deadline = time.monotonic() + START_SECONDS
        while "Kafka Server started" not in log.read_text():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the broker did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.1)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def restart(self):
        self.kill()
        self.start()

    @contextmanager
    def killed(self):
        self.kill()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Its connections stay open, and nothing is answered."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def wait(self):
        return self._process.wait()

    def _format(self):
        settings = {**self._properties, "log.dirs": self.folder / "data"}
        lines = [f"{key}={value}\n" for key, value in settings.items()]
        text = (HERE / "server.properties").read_text() + "".join(lines)
        (self.folder / "server.properties").write_text(text)
        arguments = ["format", "-t", CLUSTER_ID, "-c", "server.properties"]
        command = self._java("kafka.tools.StorageTool", *arguments)
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    @staticmethod
    def _java(*arguments):
        logging = f"-Dlog4j2.configurationFile={HERE / 'log4j2.properties'}"
        return ["java", "-Xmx768m", "-XX:+UseSerialGC", logging, "-cp", classpath(), *arguments]
