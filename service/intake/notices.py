"""Telling the operator what was done with each field, once."""

import logging

log = logging.getLogger(__name__)

MAX_NOTICES = 300  # a producer may send a new name with every message


class Notices:
    def __init__(self) -> None:
        self._said: set[str] = set()

    def say(self, notice: str) -> None:
        if notice not in self._said and len(self._said) < MAX_NOTICES:
            self._said.add(notice)
            log.info("%s", notice)
