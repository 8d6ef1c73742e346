"""Nearest neighbours: one query for every number of neighbours and both weightings."""

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.utils import check_array

from crossfold_workers.scoring.predictor import Predictor
from crossfold_workers.shortcuts.protocol import Declined, Products, Split, require_proof

METRICS = ("minkowski", "euclidean", "l2", "manhattan", "cityblock", "l1", "chebyshev", "cosine")
SPARE = 4
"""Neighbours fetched beyond the largest number, to see where a tie ends."""
TIED_DISTANCE = 1e-12
TIED_VOTE = 1e-5


class Neighbours:
    """Every `n_neighbors` and both weightings, from one query."""

    name = "neighbours"
    checked_once = True
    classes = ("sklearn.neighbors.KNeighborsClassifier", "sklearn.neighbors.KNeighborsRegressor")

    def varies(self, estimator: Any) -> Collection[str] | None:
        require_proof("sklearn")
        # Below 1, p gives no metric, and a tree's bounds would not hold.
        if estimator.metric not in METRICS or estimator.metric_params or (estimator.p or 1) < 1:
            raise Declined("the metric is neither cosine nor of the Minkowski family")
        if callable(estimator.weights):
            raise Declined("weights is a function")
        return ("n_neighbors", "weights", "leaf_size") if estimator.n_neighbors else None

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        rows = np.shape(split.y)[0]
        valid = [i for i, e in enumerate(estimators) if e.n_neighbors <= rows]
        # From half the rows on, algorithm="auto" changes, and with it the rounding.
        members = [i for i in valid if estimators[i].n_neighbors < rows // 2] or valid
        if len(members) < 2:
            return
        if is_classifier(estimators[0]) and np.ndim(split.y) > 1:
            raise Declined("there are several outputs")
        search = _NeighbourSearch(
            max((estimators[i] for i in members), key=lambda e: e.n_neighbors), split
        )
        for i in sorted(members, key=lambda i: estimators[i].leaf_size):
            yield i, Predictor(search.model, partial(search.answer, estimators[i]))


@dataclass(frozen=True)
class _Nearest:
    """The nearest training rows of each row of one query."""

    distances: Any
    indices: Any
    targets: Any
    unsure: Any
    """By row and k - 1: whether the answer for k neighbours depends on how a tie is broken."""
    separable: bool
    """Whether a row gets the same neighbours whichever rows are asked about with it."""


class _NeighbourSearch:
    """Answers from one query, and leaves rows with a tie that matters to the plain estimator."""

    def __init__(self, largest: Any, split: Split) -> None:
        self.model = self._plain = clone(largest).fit(split.X, split.y)
        self._split = split
        self._votes = is_classifier(largest)
        self._tree = self.model._fit_method != "brute"
        self._y = self.model._y
        self._nearest: dict[int, _Nearest] = {}

    def answer(self, estimator: Any, method: str, X: Any) -> Any:
        if id(X) not in self._nearest:
            self._nearest[id(X)] = self._query(X)
        nearest, k = self._nearest[id(X)], estimator.n_neighbors
        unsure, separable = nearest.unsure[:, k - 1], nearest.separable
        if not self._votes:
            result = self._average(estimator, nearest, X)
        else:
            by_distance = estimator.weights == "distance"
            weights = _weights(nearest.distances[:, :k]) if by_distance else None
            result = _shares(nearest.targets[:, :k], weights, len(self.model.classes_))
        if self._votes and method == "predict":
            if weights is not None and (close := _close_votes(result)).any():
                # The order of equally distant neighbours decides, by rounding.
                unsure, separable = unsure | close, self._tree
            result = self.model.classes_[result.argmax(axis=1)]
        if unsure.any():
            ask = getattr(self._plain_fit(estimator), method)
            if not separable:
                return ask(X)
            result[unsure] = ask(_rows(X, np.flatnonzero(unsure)))
        return result

    def _average(self, estimator: Any, nearest: _Nearest, X: Any) -> Any:
        """The regressor is handed the neighbours, since how it rounds varies with its version."""
        k, model = estimator.n_neighbors, copy(self.model)
        found = nearest.distances[:, :k].copy(), nearest.indices[:, :k].copy()
        model.kneighbors = lambda X, return_distance=True: found if return_distance else found[1]
        model.weights = estimator.weights
        return model.predict(X)

    def _query(self, X: Any) -> _Nearest:
        # Private to scikit-learn, so only imported on the versions that this is proved on.
        from sklearn.utils._openmp_helpers import _openmp_effective_n_threads

        count = min(self.model.n_neighbors + SPARE, len(self._y))
        distances, indices = self.model.kneighbors(X, count)
        targets = self._y[indices]
        unsure = _unsure(distances, targets, open_ended=count < len(self._y))
        if not self._votes:
            # A mean also depends on the order of its terms.
            unsure = np.logical_or.accumulate(unsure, axis=1)
        # Several threads divide the work by the number of rows asked, and so break ties.
        separable = self._tree or (_openmp_effective_n_threads() == 1 and self._sums_are_exact(X))
        return _Nearest(distances, indices, targets, unsure, separable)

    def _sums_are_exact(self, X: Any) -> bool:
        """A matrix product rounds by a row's position, unless it has nothing to round."""
        if self._votes and sparse.issparse(X) and sparse.issparse(self._split.X):
            # A sparse product goes row by row. The training rows get exact zeros for themselves.
            return X is not self._split.X and X.format == "csr"
        if not self._votes or self.model.effective_metric_ == "cosine" or sparse.issparse(X):
            return False
        if self.model.effective_metric_ not in ("euclidean", "l2"):
            return True
        arrays = [check_array(part, dtype=np.float64) for part in (X, self._split.X)]
        small = all(np.square(a).sum(axis=1).max() < 2**22 for a in arrays)
        return small and not any(np.modf(a)[0].any() for a in arrays)

    def _plain_fit(self, estimator: Any) -> Any:
        if self._tree and self._plain.leaf_size != estimator.leaf_size:
            self._plain = clone(estimator).fit(self._split.X, self._split.y)
        plain = copy(self._plain)
        plain.n_neighbors, plain.weights = estimator.n_neighbors, estimator.weights
        return plain


def _unsure(distances: Any, targets: Any, open_ended: bool) -> Any:
    """Marks each neighbour that ties with the next, in a run that is not all alike."""
    gaps = np.diff(distances, axis=1)
    tied = gaps <= TIED_DISTANCE * distances[:, 1:]
    differ = (targets[:, 1:] != targets[:, :-1]).reshape(*gaps.shape, -1).any(axis=2)
    # The last neighbour may tie with one that was not fetched.
    beyond = np.full((len(gaps), 1), open_ended)
    unsure = np.hstack([tied & (differ | (gaps > 0)), beyond])
    for j in range(1, tied.shape[1]):
        unsure[:, j] |= tied[:, j] & unsure[:, j - 1]
    for j in reversed(range(tied.shape[1])):
        unsure[:, j] |= tied[:, j] & unsure[:, j + 1]
    return unsure


def _weights(distances: Any) -> Any:
    with np.errstate(divide="ignore"):
        weights = 1.0 / distances
    coincide = np.isinf(weights)
    rows = coincide.any(axis=1)
    weights[rows] = coincide[rows]
    return weights


def _shares(codes: Any, weights: Any, n_classes: int) -> Any:
    cells = codes + n_classes * np.arange(len(codes))[:, None]
    flat_weights = None if weights is None else weights.ravel()
    votes = np.bincount(cells.ravel(), flat_weights, len(codes) * n_classes).reshape(-1, n_classes)
    return votes / votes.sum(axis=1, keepdims=True)


def _close_votes(shares: Any) -> Any:
    return (shares >= shares.max(axis=1, keepdims=True) - TIED_VOTE).sum(axis=1) > 1


def _rows(X: Any, rows: Any) -> Any:
    if sparse.issparse(X):
        return X[rows]
    return X.iloc[rows] if hasattr(X, "iloc") else np.asarray(X)[rows]
