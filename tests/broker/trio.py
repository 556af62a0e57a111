"""Three brokers that replicate every topic, so that leaders and coordinators can fail over."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle

from tests.broker import QUICK_TIMERS, Broker, free_port

REPLICATED = {
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "offsets.topic.replication.factor": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    "transaction.state.log.num.partitions": 3,
}
FAILOVER_SECONDS = 2 * QUICK_TIMERS["broker.session.timeout.ms"] / 1000


class Trio:
    """Stands in for one `Broker`."""

    def __init__(self, timers=QUICK_TIMERS):
        voters = {node: f"127.0.0.1:{free_port()}" for node in (1, 2, 3)}
        self.brokers = [
            Broker(timers=timers, properties=REPLICATED, node=node, voters=voters)
            for node in voters
        ]
        self._victims = cycle(self.brokers)
        self.address = ",".join(broker.address for broker in self.brokers)

    def __enter__(self):
        with ExitStack() as stack:
            with ThreadPoolExecutor(len(self.brokers)) as pool:  # none starts without a majority
                list(pool.map(stack.enter_context, self.brokers))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def restart(self):
        """Kills the next broker, and keeps it down until the others have taken its place."""
        with next(self._victims).killed():
            time.sleep(FAILOVER_SECONDS)
