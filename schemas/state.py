"""The index of a checkpoint."""

from bayestream.schemas.message import Message

FORMAT_VERSION = 1
"""Of journal entries, checkpoints and exports."""


class Manifest(Message):
    """Names the chunks of one whole checkpoint. It is written after them."""

    version: int = FORMAT_VERSION
    parts: dict[str, list[str]]
    """Each part's chunks in order, by the hash of their content."""

    def chunks(self) -> set[str]:
        return {key for keys in self.parts.values() for key in keys}
