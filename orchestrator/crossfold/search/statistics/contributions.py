"""Split each candidate's mean score into the parts that the resampled units add to it.

A unit's part of a fold is its share of that fold's score, plus its influence: how fast the score
moves with the unit's weight. A resampled score is then a ratio of two sums over units. That is
exact for a mean over rows and right to first order for the rest, and it never compares the
predictions of one fold's model with another's.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from crossfold.search.statistics.pooling import pool
from crossfold_workers.job import Indices, Metric
from crossfold_workers.scoring.formulas import FORMULAS, METHODS, Formula, Tally, Truth, add_up
from crossfold_workers.scoring.predictions import Array, Kept, class_codes

Loader = Callable[[int], Sequence[Kept | None] | None]
"""A candidate's position -> what was kept of each of its folds."""

_NUDGE = 1e-5
_BATCH_VALUES = 400_000
_MAX_BATCH = 256


class NoPredictions(Exception):
    """The metric cannot be worked out from what was kept."""


@dataclass(frozen=True)
class ScoredRows:
    """The folds' test rows, end to end."""

    y: Array
    weights: Array
    units: Indices
    edges: Indices
    """Where each fold starts, and where the last one ends."""

    def shares(self) -> Any:
        """Folds x units, sparse: how much of each fold's weight lies in each unit."""
        folds = np.repeat(np.arange(len(self.edges) - 1), np.diff(self.edges))
        totals = np.bincount(folds, self.weights)
        return sparse.csr_array((self.weights / totals[folds], (folds, self.units)))


class _Nudged(Tally):
    """Sums under the given weights, then with each unit's weight a little lower in turn."""

    def __init__(self, weights: Array, units: Indices) -> None:
        super().__init__(weights)
        self.units, self._cells = np.unique(units, return_inverse=True)

    def sum(self, values: Array) -> Array:
        return self._nudge(add_up(self._cells, len(self.units), values * self.weights))

    def sum_by(self, codes: Array, n_codes: int, values: Any = 1.0) -> Array:
        width = len(self.units)
        cells = codes.astype(np.intp) * width + self._cells
        sums = add_up(cells, n_codes * width, values * self.weights)
        return self._nudge(sums.reshape(*sums.shape[:-1], n_codes, width))

    @staticmethod
    def _nudge(sums: Array) -> Array:
        total = sums.sum(axis=-1, keepdims=True)
        return np.concatenate([total, total - _NUDGE * sums], axis=-1)


def contributions(
    scores: Array,
    candidates: Indices,
    load: Loader | None,
    rows: ScoredRows,
    metric: Metric,
    classes: Array | None,
) -> Iterator[Array]:
    """Candidates x units, a batch of candidates at a time. Each row sums to a mean score."""
    shares = rows.shares()
    # A fold that lies within one unit is resampled whole, so its score is all that matters.
    mixed = np.flatnonzero(np.diff(shares.indptr) > 1)
    influence = _Influence(load, rows, mixed, metric, classes) if len(mixed) else None
    width = len(rows.y) * (1 if classes is None else len(classes) - 1 or 1)
    size = min(_MAX_BATCH, max(1, _BATCH_VALUES // width))
    for start in range(0, len(candidates), size):
        batch = candidates[start : start + size]
        parts = scores[batch] @ shares
        if influence:
            influence.add_to(parts, batch)
        yield parts / scores.shape[1]


class _Influence:
    """Works out what each unit of rows adds to a candidate's score, from its predictions."""

    def __init__(
        self,
        load: Loader | None,
        rows: ScoredRows,
        folds: Indices,
        metric: Metric,
        classes: Array | None,
    ) -> None:
        if load is None:
            raise NoPredictions("no predictions were kept")
        if metric.formula not in FORMULAS:
            raise NoPredictions(f"{metric.name} cannot be resampled by row")
        self._load, self._classes = load, classes
        self._formula: Formula = FORMULAS[metric.formula]
        values = self._true_values(rows.y)
        labels = [] if classes is None else classes.tolist()
        positive = 1 if metric.positive is None else metric.positive
        has_positive = self._formula.has_positive and positive in labels
        if metric.formula == "neg_brier_score":
            has_positive = False  # It is the same for either class.
        self._positive = labels.index(positive) if has_positive else 1
        spans = [slice(rows.edges[fold], rows.edges[fold + 1]) for fold in folds]
        self._folds = [
            (
                span,
                Truth(values[span], len(labels), self._positive),
                _Nudged(rows.weights[span], rows.units[span]),
            )
            for span in spans
        ]

    def _true_values(self, y: Array) -> Array:
        if self._formula.reads == "numbers":
            return y.astype(np.float64)
        if self._classes is None:
            raise NoPredictions("the metric is for classes and the task is regression")
        return class_codes(self._classes, y)

    def add_to(self, parts: Array, candidates: Indices) -> None:
        predictions = np.stack([self._read(candidate) for candidate in candidates.tolist()])
        with np.errstate(all="ignore"):
            for span, truth, tally in self._folds:
                fold = np.ascontiguousarray(predictions[..., span])
                scores = self._formula.score(truth, fold, tally)
                change = (scores[:, :1] - scores[:, 1:]) / _NUDGE
                # Where a formula is undefined, as R2 is for a constant, the score is fixed.
                change = np.where(np.isfinite(change), change, 0)
                # Influences sum to zero, but for the error of a finite step.
                parts[:, tally.units] += change - change.mean(axis=1, keepdims=True)

    def _read(self, candidate: int) -> Array:
        methods = METHODS[self._formula.reads]
        kept = pool(self._load(candidate) or (), methods)
        method = next((name for name in methods if name in kept), None)
        if method is None:
            raise NoPredictions("some predictions were not kept")
        values = kept[method]
        if self._formula.reads == "labels":
            return values
        if method == "predict":
            numbers = values if self._classes is None else self._classes[values]
            return numbers.astype(np.float64, copy=False)
        values = values.astype(np.float64, copy=False)
        if values.ndim == 2:
            return np.where(np.isnan(values), -np.inf, values).T
        return values[None] if self._positive else -values[None]
