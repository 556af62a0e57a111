"""docker-compose.yml, without an engine and, by `make compose-test`, with one."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.request import urlopen

import pytest

from tests.broker import classpath, free_port
from tests.browser import program

ROOT = Path(__file__).parents[1]
PROGRAMS = {
    "python": sys.executable,
    "bayestream": str(Path(sys.executable).with_name("bayestream")),
}


def compose(*arguments):
    plugin = ["docker", "compose"]
    works = shutil.which("docker") and subprocess.run([*plugin, "version"], capture_output=True)
    command = plugin if works and works.returncode == 0 else [program("docker-compose")]
    done = subprocess.run([*command, *arguments], cwd=ROOT, check=True, stdout=subprocess.PIPE)
    return done.stdout


@pytest.fixture(scope="module")
def services():
    return json.loads(compose("config", "--format", "json"))["services"]


def eventually(check, seconds=180):
    deadline = time.monotonic() + seconds
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.5)


def has_learned(port):
    with urlopen(f"http://127.0.0.1:{port}/api/streams") as response:
        streams = json.load(response)["rows"]
    return len(streams) > 1 and all(stream["learned"] for stream in streams)


def test_ports_are_local_and_data_is_kept(services):
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 2
    [volume] = services["kafka"]["volumes"]
    assert volume["type"] == "volume"
    assert volume["target"] == services["kafka"]["environment"]["KAFKA_LOG_DIRS"]


def test_nothing_stops_the_worker_from_scaling(services):
    assert not {"ports", "container_name"} & services["worker"].keys()


def test_the_image_does_not_run_as_root():
    users = re.findall(r"^USER (\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    assert users[-1] not in ("0", "root")


class Loopback:
    """Runs the services' own commands, with their hosts, ports and paths mapped to this machine."""

    def __init__(self, services, folder):
        self.services, self.folder = services, folder
        self.ports = {port: free_port() for port in ("19092", "9092", "9093", "9464", "8050")}
        self.paths = {
            volume["target"]: volume["source"] if volume["type"] == "bind" else f"{folder}/data"
            for service in services.values()
            for volume in service.get("volumes", ())
        }

    def mapped(self, text):
        text = re.sub(
            r"\bkafka(?=:)|(?<=//)(?=:)|0\.0\.0\.0", "127.0.0.1", self.paths.get(text, text)
        )
        return re.sub(r"\b\d{4,5}\b", lambda port: str(self.ports.get(port[0], port[0])), text)

    def environment(self, name):
        own = self.services[name].get("environment", {})
        own = {"BAYESTREAM_MONITOR__PORT": "9464"} | own
        return os.environ | {key: self.mapped(value) for key, value in own.items()}

    def kafka(self):
        """What the apache/kafka image does as it starts."""
        java = ["java", "-Xmx512m", "-cp", classpath()]
        folders = {name: self.folder / name for name in ("default", "mounted", "final")}
        for folder in folders.values():
            folder.mkdir()
        for name in ("server.properties", "log4j2.yaml", "tools-log4j2.yaml"):
            (folders["default"] / name).touch()
        setup = [part for name, at in folders.items() for part in (f"--{name}-configs-dir", at)]
        wrapper = [*java, "kafka.docker.KafkaDockerWrapper", "setup", *setup]
        subprocess.run(wrapper, env=self.environment("kafka"), check=True)
        return self._running(
            [*java, "kafka.Kafka", folders["final"] / "server.properties"], "kafka"
        )

    def service(self, name):
        command = map(self.mapped, self.services[name]["command"])
        return self._running([PROGRAMS["bayestream"], *command], name)

    def healthy(self, name):
        _, first, *arguments = map(self.mapped, self.services[name]["healthcheck"]["test"])
        if first.endswith("kafka-broker-api-versions.sh"):  # not among the broker's jars
            check = f"import socket; socket.create_connection({tuple(arguments[-1].split(':'))})"
            first, arguments = "python", ["-c", check]
        return subprocess.run([PROGRAMS[first], *arguments], capture_output=True).returncode == 0

    @contextmanager
    def _running(self, command, name):
        with subprocess.Popen(command, env=self.environment(name), cwd=self.folder) as process:
            try:
                yield
            finally:
                process.kill()


@pytest.mark.broker
def test_every_service_runs_with_its_own_command_and_environment(services, tmp_path):
    machine = Loopback(services, tmp_path)
    with ExitStack() as running:
        running.enter_context(machine.kafka())
        eventually(lambda: machine.healthy("kafka"))
        assert not machine.healthy("worker")
        for name in services.keys() - {"kafka"}:
            running.enter_context(machine.service(name))
        eventually(lambda: machine.healthy("worker") and machine.healthy("dashboard"))
        eventually(lambda: has_learned(machine.ports["8050"]))


@pytest.mark.engine
@pytest.mark.timeout(1200)
def test_the_stack_learns_on_a_docker_engine():
    project = ("--project-name", "bayestream-test")
    try:
        compose(*project, "up", "--build", "--wait", "--scale", "worker=2")
        eventually(lambda: has_learned(8050))
    finally:
        compose(*project, "down", "--volumes")
