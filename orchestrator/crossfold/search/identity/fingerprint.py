"""Hashes estimators, scorers and data by content, with all the code that they lead to."""

import logging
from typing import Any

from crossfold.search.identity.code import Code
from crossfold_workers.user_code.content import Describer

log = logging.getLogger("crossfold")


class Fingerprint(Describer):
    """The hashes of one search. Its `code` is what the fits are sent."""

    def __init__(self) -> None:
        self.code = Code()
        self._identified: dict[int, tuple[Any, str]] = {}
        super().__init__(self.code.modules.is_own)

    def warn_if_unreadable(self) -> None:
        if unreadable := sorted(self.unreadable | self.code.unreadable):
            log.warning(
                "The search uses %s, which cannot be compared with an earlier run's. Scores that "
                "depend on it are computed anew each time. To reuse them, create it inside the "
                "function that needs it.",
                " and ".join(unreadable),
            )

    def _beyond(self, definition: Any) -> str:
        if id(definition) not in self._identified:
            self._identified[id(definition)] = definition, self.code.identify(definition)
        return self._identified[id(definition)][1]
