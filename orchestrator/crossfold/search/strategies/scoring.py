"""Makes score tables of a search's results, on any set of its job's folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crossfold.models.candidates import Candidate
from crossfold.search.engine.results import Results
from crossfold.search.statistics.pooling import pooled_score
from crossfold.search.statistics.score_table import ScoreTable
from crossfold.search.strategies.row_order import looks_shuffled
from crossfold_workers.job import Fold, Indices, Metric
from crossfold_workers.scoring.predictions import Array, Kept


@dataclass(frozen=True, eq=False)
class Targets:
    """What predictions are scored against.

    Each array is made on first use: a plain search needs none, and may have a `y` that is none.
    """

    labels: ArrayLike
    classify: bool
    row_weights: ArrayLike | None = None
    groups: ArrayLike | None = None
    """Each row's group or stretch of time."""

    @cached_property
    def y(self) -> Array:
        return np.asarray(self.labels)

    @cached_property
    def classes(self) -> Array | None:
        return np.unique(self.y) if self.classify and self.y.ndim == 1 else None

    @cached_property
    def weights(self) -> Array | None:
        return None if self.row_weights is None else np.asarray(self.row_weights, dtype=float)

    @cached_property
    def blocks(self) -> Indices | None:
        """`groups` as numbers. Rows of one block are resampled together."""
        if self.groups is None:
            return None
        return np.unique(np.asarray(self.groups), return_inverse=True)[1]


@dataclass(frozen=True, eq=False)
class FoldScoring:
    """How candidates are compared: by one metric, on some of a job's folds."""

    folds: Sequence[Fold]
    metric: Metric
    targets: Targets
    has_predictions: bool
    seed: int
    sklearn_rule: bool = False
    """For the `ScoreTable`."""
    features: Any = None
    """The job's X, which only serves to tell whether its rows are in some order."""

    @cached_property
    def rows_are_shuffled(self) -> bool:
        """Never if they have groups or times."""
        return self.targets.groups is None and looks_shuffled(self.features, self.targets.y)

    @property
    def weights(self) -> Array | None:
        """The rows' weights, if the metric takes them."""
        return self.targets.weights if self.metric.arguments else None

    def is_pooled(self, folds: Sequence[int]) -> bool:
        return self.metric.pooled and any(len(self.folds[fold].test) == 1 for fold in folds)

    def table(
        self, results: Results, candidates: Sequence[Candidate], folds: Sequence[int]
    ) -> ScoreTable:
        if not self.is_pooled(folds):
            scores = results.scores(candidates, folds, self.metric.name)
            return ScoreTable(scores, self.sklearn_rule)
        pooled = [
            self.pool(results.predictions(candidate, folds), folds)
            if all(results.outcome(candidate, fold) for fold in folds)
            else np.nan
            for candidate in candidates
        ]
        return ScoreTable(np.array(pooled).reshape(-1, 1), self.sklearn_rule)

    def best_first(
        self, results: Results, candidates: Sequence[Candidate], folds: Sequence[int]
    ) -> list[Candidate]:
        return [candidates[at] for at in self.table(results, candidates, folds).order()]

    def pool(self, kept: Sequence[Kept | None], folds: Sequence[int]) -> float:
        """One score for the predictions of all these folds, or NaN."""
        score = pooled_score(
            kept,
            metric=self.metric,
            y=self.targets.y,
            classes=self.targets.classes,
            folds=[self.folds[fold] for fold in folds],
            weights=self.weights,
        )
        return score if isinstance(score, float) else np.nan

    def failed(self, results: Results, candidate: Candidate, folds: Sequence[int]) -> bool:
        outcomes = (results.outcome(candidate, fold) for fold in folds)
        return any(outcome and outcome.fault(self.metric.name) for outcome in outcomes)
