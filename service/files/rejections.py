"""Dead letters of commands that have no topic for them."""

import sys
from collections import Counter
from collections.abc import Sequence

from bayestream.schemas.rejected import Rejected


class Rejections:
    """Writes each to stderr as a line of JSON, and counts them."""

    def __init__(self) -> None:
        self.kinds: Counter[str] = Counter()

    def __len__(self) -> int:
        return self.kinds.total()

    def __str__(self) -> str:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.kinds.most_common())
        return f"{len(self):,} rejected" + (f" ({kinds})" if kinds else "")

    def report(self, letters: Sequence[Rejected]) -> None:
        if letters:
            self.kinds.update(letter.kind for letter in letters)
            # In ASCII, no sender's text can steer a terminal.
            lines = (letter.model_dump_json(ensure_ascii=True) + "\n" for letter in letters)
            print("".join(lines), end="", file=sys.stderr, flush=True)
