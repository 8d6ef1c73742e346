"""What stands in a job for its data. It imports nothing, so that any search may look for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

MOST_BATCHES = 256
"""In one pass, whose models are all in memory together."""


@dataclass(frozen=True, eq=False)
class Stream:
    parts: Sequence[Any]
    """Each is a Delayed that gives a list of one `Part`."""
    rows: int
    n_folds: int
    classes: Any
    """A sorted array, or None for quantities."""
    identity: str
    """Of the content, the partitions and the folds."""
    test: "Stream | None" = None
    """Has the rows of the final test set."""
    narrow: "Stream | None" = None
    """The same rows and folds without the features."""
    check_files: Callable[[], None] = lambda: None
    """Raises if a file has changed. Each read checks the content that the survey saw."""

    def __getstate__(self) -> str:
        """What a fingerprint sees. Dask's keys are no guide to the content."""
        return self.identity
