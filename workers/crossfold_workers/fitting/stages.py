"""A fold's data on its way through a pipeline."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4

import numpy as np
from sklearn.utils import _safe_indexing, indexable

from crossfold_workers.copies import PrivateCopies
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

    def private(self, copies: PrivateCopies) -> "Stage":
        """With training data that a fit may write to."""
        return replace(self, X=copies.of(self.X), y=copies.of(self.y))

    @property
    def intact(self) -> bool:
        return not any(isinstance(query, Failure) for query in self.queries)


class FoldData:
    """One fold, cut from the job once for all the candidates that run on it."""

    def __init__(self, job: Job, index: int, pairwise: bool) -> None:
        self.index, self.pairwise = index, pairwise
        train, test = job.folds[index].train, job.folds[index].test
        scored = [test, train] if job.train_scores else [test]

        def features(rows: Indices) -> Any:
            return job.X[np.ix_(rows, train)] if pairwise else _safe_indexing(job.X, rows)

        def target(rows: Indices) -> Any:
            return None if job.y is None else _safe_indexing(job.y, rows)

        def metadata(rows: Indices) -> dict[str, Any]:
            n_rows = job.folds[index].n_rows
            return {name: _cut(value, rows, n_rows) for name, value in job.metadata.items()}

        X_train = features(train)
        queries = (features(test), X_train)[: len(scored)]
        self.root = Stage("", X_train, target(train), queries, identity=f"fold {index}")
        self.whole = WholeData(job.X, job.y, train, scored, len(job.folds))
        self.scorings = [Scoring(job.metrics, target(rows), metadata(rows)) for rows in scored]
        self._metadata, self._tasks = metadata(train), job.callback_tasks

    def fit_params(self, arguments: Mapping[str, str]) -> dict[str, Any]:
        return {
            keyword: self._tasks[name][self.index] if keyword == TASK else self._metadata[name]
            for keyword, name in arguments.items()
        }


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
