"""Threads that apply the entries of several shards at once, since kernels run without the GIL."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor

from bayestream.service.kafka.shard import Applied, Shard

THREADS = 2  # about half of the work needs the GIL, so more would only wait for it

Entries = Iterable[tuple[int, bytes | None]]
"""With their offsets."""


class Crew:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(THREADS, "learner")

    def apply(self, work: Mapping[Shard, Entries]) -> Iterator[tuple[Shard, Applied]]:
        """In each shard's order. No thread touches a shard while the caller has its result."""
        waiting = deque((shard, iter(entries)) for shard, entries in work.items())
        running: deque[tuple[Shard, Iterator[tuple[int, bytes | None]], Future[Applied]]] = deque()
        while waiting or running:
            if waiting and len(running) < 2 * THREADS:
                shard, rest = waiting.popleft()
                if entry := next(rest, None):
                    running.append((shard, rest, self._pool.submit(shard.apply, *entry)))
            else:
                shard, rest, future = running.popleft()
                yield shard, future.result()
                waiting.append((shard, rest))

    def close(self) -> None:
        """Waits for the entries in hand, so that no thread still has a shard when it is reused."""
        self._pool.shutdown()
