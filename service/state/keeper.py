"""What `--state` adds to an embedded run: resuming a file, and checkpoints."""

import time
from dataclasses import replace

from bayestream.schemas.config import Config
from bayestream.service.errors import UserError
from bayestream.service.files import Input
from bayestream.service.files.block import Block
from bayestream.service.journal import Events
from bayestream.service.learner import Learner
from bayestream.service.state.bookmarks import Bookmark, Trail, find_bookmark
from bayestream.service.state.folder import LastLine, StateFolder

CHECKPOINT_SECONDS = 2.0
CHECKPOINT_SHARE = 0.05  # of the run's time, at most


class Keeper:
    def __init__(self, folder: StateFolder, file: Input, config: Config) -> None:
        self._folder, self._file = folder, file
        self._label = config.input.label or "label"
        stored, last = folder.load_apart()
        self.learner = stored or Learner(config.learner())
        self._resumed = self._find_bookmark()
        self._others = [each for each in folder.bookmarks if each is not self._resumed]
        self.skipped = self._resumed.count if self._resumed else 0
        self._answered: Bookmark | None = None  # holds a last line that is to be taken again
        if last and last.bookmark == self._resumed:
            self._answered = self._resumed
        elif last:
            last.teach(self.learner)
        if self._resumed and self._resumed.last_length and not self._answered:
            self.skipped += 1
        self.learner.reconfigure(config.learner())

        self._trail = Trail()
        self._used = self._resumed is not None
        self._taught = config.labels.unlabelled is not None or bool(
            self._resumed and self._resumed.untaught_with is None
        )
        self._last: tuple[dict[str, bytes], LastLine] | None = None
        self._changed, self._due = False, time.monotonic() + CHECKPOINT_SECONDS

    def unread(self, block: Block) -> Block:
        """The part of a block that no earlier run has taken."""
        return block.after(max(0, self.skipped - self._trail.count))

    def passed(self, block: Block) -> None:
        """To be called when a whole block is done with."""
        if block.ended and not self._file.live:
            self._trail.follow(block.records)

    def is_answered(self, block: Block) -> bool:
        """Whether an unread block starts with the last line of the run before, unchanged."""
        known = self._answered
        if known is None or self._trail.count > known.count:
            return False
        return known == known.with_last(block.records[0])

    def taking(self, block: Block, events: Events) -> None:
        """To be called just before the learner takes a block's events."""
        self._used |= bool(len(events))
        self._taught |= bool(events.labels)
        self._changed = True
        if len(events) and not block.ended and not self._file.live:
            bookmark = self._bookmark().with_last(block.records[0])
            self._last = self.learner.snapshot(), LastLine(bookmark, [events])

    def ticked(self) -> None:
        self._changed = True

    def is_due(self) -> bool:
        return self._changed and time.monotonic() >= self._due

    def checkpoint(self) -> None:
        start = time.monotonic()
        snapshot, last = self._last or (self.learner.snapshot(), None)
        self._folder.bookmarks = self._others + self._own_bookmarks(last)
        try:
            self._folder.store(snapshot, last)
        except OSError as error:
            raise UserError(
                f"cannot write to {self._folder.path}: {error.strerror}. "
                "Its last checkpoint is whole, and a file that is run again resumes from there"
            ) from None
        end = time.monotonic()
        self._changed = False
        self._due = end + max(CHECKPOINT_SECONDS, (end - start) / CHECKPOINT_SHARE)

    def _own_bookmarks(self, last: LastLine | None) -> list[Bookmark]:
        if last:
            return [last.bookmark]
        if self._resumed and self._trail.count < max(self.skipped, self._resumed.count + 1):
            return [self._resumed.without_last() if self._answered else self._resumed]
        # A file of which nothing could be used is read again, once its settings are put right.
        return [self._bookmark()] if self._used and self._trail.count else []

    def _bookmark(self) -> Bookmark:
        bookmark = self._trail.bookmark(self._file.source.name)
        return replace(bookmark, untaught_with=None if self._taught else self._label)

    def _find_bookmark(self) -> Bookmark | None:
        if self._file.live or not self._folder.bookmarks:
            return None
        batches = (block.records for block in self._file.blocks())
        found = find_bookmark(self._folder.bookmarks, batches, self._file.source.name)
        if found and found.untaught_with not in (None, self._label):
            self._folder.bookmarks.remove(found)  # it taught nothing, and may now
            return None
        return found
