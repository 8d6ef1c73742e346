"""What stands in a job for its data. It imports nothing, so that any search may look for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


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

    def __getstate__(self) -> str:
        """What a fingerprint sees. Dask's keys are no guide to the content."""
        return self.identity
