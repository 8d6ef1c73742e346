"""A fold's data on its way through a pipeline."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4

import numpy as np
from sklearn.utils import _safe_indexing, indexable

from crossfold_workers.copies import PrivateCopies, is_plain_array
from crossfold_workers.job import TASK, Indices, Job
from crossfold_workers.messages import Failure, Notice
from crossfold_workers.scoring.scorers import Scoring
from crossfold_workers.shortcuts.protocol import WholeData


@dataclass(frozen=True)
class Stage:
    """The data after some steps, and what those steps cost each pair that uses them."""

    key: str
    X: Any
    y: Any
    queries: tuple[Any, ...]
    """Test rows, then training rows if scored. A `Failure` where a step could not transform."""
    depth: int = 0
    fitted: tuple[tuple[str, Any], ...] = ()
    seconds: float = 0.0
    """Each pair's share of the time spent."""
    seconds_alone: float = 0.0
    notices: tuple[Notice, ...] = ()
    identity: str = field(default_factory=lambda: uuid4().hex)
    """Of this very data. Random steps give other data under the same `key` if fitted again."""
    content: bytes | None = None
    """Equal for stages with equal data, where that is worth knowing."""
    has_one_reader: bool = False
    """Whether `X` was cut for one fit alone, which then needs no copy of it."""

    def private(self, copies: PrivateCopies) -> "Stage":
        """With training data that a fit may write to."""
        return replace(
            self, X=self.X if self.has_one_reader else copies.of(self.X), y=copies.of(self.y)
        )

    @property
    def intact(self) -> bool:
        return not any(isinstance(query, Failure) for query in self.queries)


class FoldData:
    """One fold, cut from the job once for all the candidates that run on it."""

    def __init__(self, job: Job, index: int, pairwise: bool) -> None:
        self.index, self.pairwise, self._job = index, pairwise, job
        train, test = job.folds[index].train, job.folds[index].test
        scored = [test, train] if job.train_scores else [test]
        self.whole = WholeData(job.X, job.y, train, scored, len(job.folds))
        self.scorings = [
            Scoring(job.metrics, self._target(rows), self._metadata_of(rows)) for rows in scored
        ]
        self._metadata = self._metadata_of(train)
        self._first_stage: Stage | None = None
        # Only the rows of a plain array are sure to share nothing with the job's data.
        self._may_hand_over = is_plain_array(job.X) and not job.train_scores

    def first_stage(self, for_one_fit: bool = False) -> Stage:
        """The rows before any step. A lone fit that is the first to ask gets them for itself."""
        stage = self._first_stage
        if stage is None:
            train, (test, *scored) = self.whole.train, self.whole.queries
            X = self._features(train)
            queries = (self._features(test), X) if scored else (self._features(test),)
            stage = Stage("", X, self._target(train), queries, identity=f"fold {self.index}")
        hands_over, self._may_hand_over = for_one_fit and self._may_hand_over, False
        if hands_over:
            return replace(stage, has_one_reader=True)
        self._first_stage = stage
        return stage

    def fit_params(self, arguments: Mapping[str, str]) -> dict[str, Any]:
        tasks = self._job.callback_tasks
        return {
            keyword: tasks[name][self.index] if keyword == TASK else self._metadata[name]
            for keyword, name in arguments.items()
        }

    def _features(self, rows: Indices) -> Any:
        X = self._job.X
        return X[np.ix_(rows, self.whole.train)] if self.pairwise else self._take(X, rows)

    def _target(self, rows: Indices) -> Any:
        return None if self._job.y is None else self._take(self._job.y, rows)

    def _take(self, data: Any, rows: Indices) -> Any:
        # scikit-learn ends in the same indexing, after checks that outlast a leave-one-out fit.
        is_numpy = type(data) is np.ndarray and not self._job.config.get("array_api_dispatch")
        return data[rows, ...] if is_numpy else _safe_indexing(data, rows)

    def _metadata_of(self, rows: Indices) -> dict[str, Any]:
        n_rows = self._job.folds[self.index].n_rows
        return {name: _cut(value, rows, n_rows) for name, value in self._job.metadata.items()}


def count_rows(value: Any) -> int | None:
    if shape := getattr(value, "shape", None):
        return int(shape[0])
    if hasattr(value, "fit"):
        return None
    try:
        return len(value)
    except TypeError:
        return len(np.atleast_1d(value)) if hasattr(value, "__array__") else None


def _cut(value: Any, rows: Indices, n_rows: int) -> Any:
    if count_rows(value) != n_rows or isinstance(value, str | Mapping) or np.isscalar(value):
        return value
    return _safe_indexing(indexable(value)[0], rows)
