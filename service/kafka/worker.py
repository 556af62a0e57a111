"""The worker: runs until it is told to stop, and starts afresh whenever Kafka fails it."""

import logging
import signal
import socket
import time
from contextlib import ExitStack, closing
from secrets import token_hex

from bayestream.schemas.config import Config
from bayestream.service.intake import Intake
from bayestream.service.kafka import stored
from bayestream.service.kafka.archive import Archive
from bayestream.service.kafka.clients import library
from bayestream.service.kafka.clients.port import BrokerError
from bayestream.service.kafka.cluster import Cluster
from bayestream.service.kafka.holdings import Worker
from bayestream.service.kafka.outbox import CommitError
from bayestream.service.kafka.reader import Reader
from bayestream.service.kafka.session import Session
from bayestream.service.kafka.topics import Topics
from bayestream.service.learner import warm_up
from bayestream.service.monitor import Monitor

RETRY_SECONDS = 0.5

log = logging.getLogger(__name__)


def run(config: Config) -> None:
    """Works until SIGTERM or SIGINT. A second signal ends the process at once, and as safely."""
    library(config.kafka)
    name = f"{socket.gethostname()}-{token_hex(4)}"
    with Monitor(config, name) as monitor:
        worker = Worker(config, name, monitor, Intake(config))
        _stop_on_signals(worker)
        monitor.beat("starting")
        warm_up(config.learner())  # the group would drop a member that was compiling
        persist(worker)
    log.info("stopped")


def _stop_on_signals(worker: Worker) -> None:
    signals = (signal.SIGTERM, signal.SIGINT)

    def stop(*_: object) -> None:
        worker.stopping = True
        for each in signals:
            signal.signal(each, signal.SIG_DFL)

    for each in signals:
        signal.signal(each, stop)


def persist(worker: Worker) -> None:
    """Runs one session after another, until `worker.stopping` is set."""
    said = ""
    while not worker.stopping:
        try:
            with Cluster(worker.config.kafka) as cluster, ExitStack() as stack:
                topics = Topics.ensure(cluster)
                with closing(Reader(cluster)) as reader:
                    stored.check(worker.config, Archive(worker.config, topics.store, reader))
                session = Session(worker, cluster, topics, stack)
                said = ""
                session.run()
        except BrokerError as error:
            worker.failed_commits += isinstance(error, CommitError)
            worker.monitor.beat("waiting_for_broker")
            if said != (said := str(error)):
                log.warning("%s; %s", error, "stopping" if worker.stopping else "waiting for it")
            time.sleep(RETRY_SECONDS)
