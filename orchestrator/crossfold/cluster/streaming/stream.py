"""What stands in a job for streamed data, and the baselines that can learn from it.

It does not import Dask, so that any search may look for a stream.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from crossfold_workers.job import Fold
from crossfold_workers.scoring.predictions import Array

if TYPE_CHECKING:
    from dask.delayed import Delayed

MOST_BATCHES = 256
"""In one pass, whose models are all in memory together."""


@dataclass(frozen=True, eq=False)
class Stream:
    """Data in partitions, each of which assigns its rows to folds when it is read."""

    parts: Sequence["Delayed"]
    """Each gives a list of one `AssignedPartition`."""
    rows: int
    n_folds: int
    classes: Array | None
    """Sorted, or None for quantities."""
    identity: str
    """Of the content, the partitions and the folds."""
    test: "Stream | None" = None
    """Has the rows of the final test set."""
    narrow: "Stream | None" = None
    """The same rows and folds without the features."""
    check_files: Callable[[], None] = lambda: None
    """Raises if a file has changed. Each read checks the content that the first read saw."""

    @property
    def folds(self) -> list[Fold]:
        """For a job. They are in terms of the folds' own numbers, not of rows."""
        return [Fold(self.n_folds, np.array([fold]), None) for fold in range(self.n_folds)]

    def __getstate__(self) -> str:
        """What a fingerprint sees. Dask's keys are no guide to the content."""
        return self.identity


class _Running:
    """A mixin that fits anew each time, on a few weighted rows that stand for all seen so far."""

    def partial_fit(self: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        if hasattr(self, "seen_"):
            y, weights = np.append(self.seen_[0], y), np.append(self.seen_[1], weights)
        if weights.any():
            self.seen_ = y, weights = self._condense(y, weights)
            self.fit(y, y, weights)
        return self


class RunningClassifier(_Running, DummyClassifier):  # type: ignore[misc]
    """Predicts the commonest class, learnt a partition at a time."""

    def _condense(self, y: Any, weights: Any) -> tuple[Any, Any]:
        classes, codes = np.unique(y, return_inverse=True)
        return classes, np.bincount(codes, weights)


class RunningRegressor(_Running, DummyRegressor):  # type: ignore[misc]
    """Predicts the mean, learnt a partition at a time."""

    def _condense(self, y: Any, weights: Any) -> tuple[Any, Any]:
        return np.average(y, weights=weights, keepdims=True), weights.sum(keepdims=True)
