"""The run with no Kafka: a file or a pipe in, JSON Lines out."""

import io
import logging
import os
import signal
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bayestream.schemas.config import Config
from bayestream.service.errors import UserError
from bayestream.service.files import Input, Rejections, UnreadableFile
from bayestream.service.files.block import Block, wall_clock
from bayestream.service.journal import Tick
from bayestream.service.learner import Learner, Report, warm_up
from bayestream.service.learner.frugal import frugal
from bayestream.service.publisher import Publisher
from bayestream.service.state.folder import StateFolder
from bayestream.service.state.keeper import Keeper

log = logging.getLogger(__name__)

_KILLED_BY = 128  # a shell's exit code for a signal is this plus its number


class _Stopped(Exception):
    """A signal asked for the end, and the run is between two blocks."""


class _OutputFailed(Exception):
    """Its cause is the OSError."""


def run(config: Config, path: Path | str, state: Path | None = None) -> int:
    """Returns the exit code."""
    file = Input(path, config)
    with ExitStack() as stack:
        keeper = Keeper(stack.enter_context(StateFolder(state)), file, config) if state else None
        warm_up(config)
        return _Run(config, file, keeper).to_the_end()


class _Run:
    def __init__(self, config: Config, file: Input, keeper: Keeper | None) -> None:
        self._file, self._keeper = file, keeper
        self._learner = keeper.learner if keeper else Learner(config.learner())
        self._publisher = Publisher(self._learner, config.output)
        self._rejections = Rejections()
        self._decided = self._retries = self._taken = 0
        self._signal = 0

    def to_the_end(self) -> int:
        with self._stopping_on_signals():
            try:
                self._read_all()
            except _OutputFailed as failure:
                return self._abandon(failure.__cause__)
        self._summarise()
        if self._signal:
            return _KILLED_BY + self._signal
        skipped = self._keeper.skipped if self._keeper else 0
        return int(bool(self._rejections) and not (self._decided or self._taken > 0 or skipped))

    def _read_all(self) -> None:
        try:
            for block in self._file.blocks(idle=self._between_blocks):
                self._take(block)
                self._between_blocks()
        except _Stopped:
            pass
        except UnreadableFile:
            self._checkpoint()  # what came before the damage stands
            raise
        if not self._keeper:
            self._publish(self._learner.close())
        self._checkpoint()

    def _take(self, block: Block) -> None:
        if not self._keeper:
            # A table's rows can be retried only by id, and it has no labels apart from them.
            if block.roles and block.roles.features and block.roles.id is None and not self._taken:
                self._learner.reconfigure(frugal(self._learner.config))
            self._learn(block)
            return
        unread = self._keeper.unread(block)
        if unread.records and self._keeper.is_answered(unread):
            self._learn(unread.before(1), quietly=True)
            unread = unread.after(1)
        if unread.records:
            self._learn(unread)
        self._keeper.passed(block)

    def _learn(self, block: Block, quietly: bool = False) -> None:
        events, rejected = self._file.read(block)
        if self._keeper:
            self._keeper.taking(block, events)
        report = self._learner.apply(events)
        self._taken += len(events)
        if not quietly:
            self._rejections.report(rejected)
            self._publish(report)

    def _between_blocks(self) -> None:
        if self._signal:
            raise _Stopped
        deadline = self._learner.deadline() if self._file.live else None
        if deadline is not None and deadline <= (now := wall_clock()):
            self._publish(self._learner.apply(Tick(now)))
            if self._keeper:
                self._keeper.ticked()
        _write(self._publisher.due(time.monotonic())[1])
        if self._keeper and self._keeper.is_due():
            self._checkpoint()

    def _publish(self, report: Report) -> None:
        _write(self._publisher.records(report)[1])
        self._rejections.report(report.rejected)
        self._decided += len(report.decisions)
        self._retries += report.retries
        self._taken -= len(report.rejected)

    def _checkpoint(self) -> None:
        """The output first, so that the state never passes a reading whose answer is lost."""
        _write(self._publisher.flush()[1], durably=self._keeper is not None)
        if self._keeper:
            self._keeper.checkpoint()

    def _abandon(self, error: BaseException | None) -> int:
        """A file can be read again from the last checkpoint. A pipe cannot, so that is saved."""
        if self._keeper and self._file.live:
            self._keeper.checkpoint()
        # Python flushes stdout as it exits, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        advice = "" if self._file.live else ": run it again for the rest"
        if isinstance(error, BrokenPipeError):
            log.info("the output was closed before the input ended%s", advice)
            return _KILLED_BY + signal.SIGPIPE
        raise UserError(f"cannot write the results ({getattr(error, 'strerror', '')}){advice}")

    def _summarise(self) -> None:
        counts = [f"{self._decided:,} decided", str(self._rejections)]
        if self._retries:
            counts.append(f"{self._retries:,} retried")
        if self._keeper and self._keeper.skipped:
            counts.append(f"{self._keeper.skipped:,} skipped because an earlier run read them")
            counts[-1] += " (to learn them afresh, use another --state folder)"
        log.info("%s%s", "stopped: " if self._signal else "", ", ".join(counts))

    @contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        """The first lets the block in hand finish. A second ends the process at once."""

        def note(number: int, _: object) -> None:
            self._signal = number
            signal.signal(number, signal.SIG_DFL)

        endings = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            endings.append(signal.SIGHUP)
        before = {number: signal.signal(number, note) for number in endings}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def _write(lines: list[bytes], durably: bool = False) -> None:
    try:
        # Under PYTHONUNBUFFERED, a signal can cut a write short.
        unwritten = memoryview(b"\n".join([*lines, b""]))
        while unwritten:
            unwritten = unwritten[sys.stdout.buffer.write(unwritten) :]
        sys.stdout.buffer.flush()
        if durably:
            with suppress(io.UnsupportedOperation):
                _sync_if_file(sys.stdout.fileno())
    except OSError as error:
        raise _OutputFailed from error


def _sync_if_file(descriptor: int) -> None:
    if stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.fsync(descriptor)
