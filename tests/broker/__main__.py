"""Runs a broker on 127.0.0.1:9092 until it is interrupted. Its data goes with it."""

import signal
import sys
from contextlib import suppress

from tests.broker import Broker, missing_tools

if __name__ == "__main__":
    if missing := missing_tools():
        sys.exit(f"error: the broker needs Java 17 and Maven; not found: {', '.join(missing)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Broker(port=9092) as broker:
        print(f"Kafka is listening on {broker.address}. Ctrl-C stops it.", flush=True)
        sys.exit(broker.wait())
