"""Scores candidates on any set of a job's folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossfold.models.candidates import Candidate
from crossfold.runs.summary.ranking import fault_of
from crossfold.search.engine.results import Results
from crossfold.search.statistics.pooling import pooled_score
from crossfold.search.statistics.ties import mean_scores
from crossfold_workers.job import Fold, Indices, Metric
from crossfold_workers.scoring.predictions import Array


@dataclass(frozen=True, eq=False)
class ScoreTable:
    folds: Sequence[Fold]
    metric: Metric
    y: Array
    classes: Array | None
    weights: Array | None
    blocks: Indices | None
    """Each row's group or stretch of time."""
    has_predictions: bool
    seed: int

    def is_pooled(self, folds: Sequence[int]) -> bool:
        return self.metric.pooled and any(len(self.folds[fold].test) == 1 for fold in folds)

    def table(
        self, results: Results, candidates: Sequence[Candidate], folds: Sequence[int]
    ) -> Array:
        """Candidates by folds, or a single column of pooled scores. NaN where there is no score."""
        if not self.is_pooled(folds):
            return results.scores(candidates, folds, self.metric.name)
        scores = [
            self.pool(results.predictions(candidate, folds), folds)
            if all(results.outcome(candidate, fold) for fold in folds)
            else np.nan
            for candidate in candidates
        ]
        return np.array(scores).reshape(-1, 1)

    def means(
        self, results: Results, candidates: Sequence[Candidate], folds: Sequence[int]
    ) -> Array:
        """Minus infinity for a candidate that lacks a score."""
        return mean_scores(self.table(results, candidates, folds))

    def best_first(
        self, results: Results, candidates: Sequence[Candidate], folds: Sequence[int]
    ) -> list[Candidate]:
        order = np.argsort(-self.means(results, candidates, folds), kind="stable")
        return [candidates[at] for at in order]

    def pool(self, kept: Sequence[Any], folds: Sequence[int]) -> float:
        score = pooled_score(
            kept,
            metric=self.metric,
            y=self.y,
            classes=self.classes,
            folds=[self.folds[fold] for fold in folds],
            weights=self.scoring_weights,
        )
        return score if isinstance(score, float) else np.nan

    @property
    def scoring_weights(self) -> Array | None:
        return self.weights if self.metric.arguments else None

    def failed(self, results: Results, candidate: Candidate, folds: Sequence[int]) -> bool:
        outcomes = (results.outcome(candidate, fold) for fold in folds)
        return any(outcome and fault_of(outcome, self.metric.name) for outcome in outcomes)
