"""A few extra trees on a sample of the rows, to measure what a way of splitting gives away."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from crossfold.data.dataset import Dataset
from crossfold_workers.job import Indices

Floats = NDArray[np.floating[Any]]

SAMPLE_ROWS = 1500
_FEWEST_TREES, _MOST_TREES = 8, 30
_MOST_COLUMNS = 40
_COLUMNS_TRIED = 12
_MOST_OUTPUTS = 6
_CHARACTERS = 12


class QuickModel:
    """Predicts some rows from one another. Its errors are shares of the target's variance."""

    def __init__(self, data: Dataset, rows: Indices, without: str | None = None) -> None:
        X = data.X.iloc[rows] if isinstance(data.X, pd.DataFrame) else data.X[rows]
        if isinstance(X, pd.DataFrame):
            X = X.drop(columns=[without], errors="ignore")
        self.target = standard_target(data, rows)
        self._X = np.ascontiguousarray(_numbers(X, self.target), dtype=np.float32)

    def residuals(self, folds: Iterable[tuple[Indices, Indices]], centred: bool = False) -> Floats:
        """Rows x outputs. A row that no fold scores is predicted by the mean.

        With `centred`, it costs nothing that the training rows have another mean than all rows.
        """
        from sklearn import config_context
        from sklearn.tree import ExtraTreeRegressor

        X, predicted = self._X, np.zeros_like(self.target)
        # Few rows make noisy trees, and cheap ones.
        n_trees = min(_FEWEST_TREES * SAMPLE_ROWS // len(X), _MOST_TREES)
        tried = min(X.shape[1], _COLUMNS_TRIED)
        tree = ExtraTreeRegressor(max_features=tried, random_state=np.random.RandomState(0))
        with config_context(skip_parameter_validation=True):
            for train, test in folds:
                known, answers, asked = X[train], self.target[train], X[test]
                if not len(train) or not len(test):
                    continue
                answers = answers - answers.mean(axis=0) if centred else answers
                for _ in range(n_trees):
                    tree.fit(known, answers, check_input=False)
                    predicted[test] += tree.predict(asked, check_input=False).reshape(len(test), -1)
        # So few trees are noisy. Shrunk as far as helps, they are never worse than the mean.
        weight = (predicted * self.target).sum() / max((predicted**2).sum(), 1e-12)
        return np.asarray(self.target - np.clip(weight, 0, 1 / n_trees) * predicted)


def squared(residuals: Floats) -> Floats:
    return np.asarray((residuals**2).sum(axis=1))


def leave_out_each(parts: Indices) -> Iterator[tuple[Indices, Indices]]:
    for part in np.unique(parts):
        yield np.flatnonzero(parts != part), np.flatnonzero(parts == part)


def standard_target(data: Dataset, rows: Indices) -> Floats:
    """Rows x outputs, of mean 0 and total variance 1: ranks, or indicators of the classes."""
    if data.task == "regression":
        target = pd.Series(data.y[rows]).rank().to_numpy(copy=True)[:, None]
    else:
        codes, classes = pd.factorize(data.y[rows])
        many = len(classes) > _MOST_OUTPUTS
        shape = (len(classes), _MOST_OUTPUTS if many else max(1, len(classes) - 1))
        # Many classes become random points, which lie about equally far apart too.
        target = (np.random.default_rng(0).normal(size=shape) if many else np.eye(*shape))[codes]
    target = target - target.mean(axis=0)
    return np.asarray(target / max(np.sqrt(squared(target).mean()), 1e-12))


def _numbers(X: Any, target: Floats) -> Floats:
    """A bounded number of columns, as ranks, with gaps as the lowest."""
    rng = np.random.default_rng(0)
    if sparse.issparse(X):
        X = X.tocsr()
        present, places = np.unique_inverse(X.indices)
        X = sparse.csr_array((X.data, places, X.indptr), shape=(X.shape[0], len(present)))
        fullest = np.argsort(-np.bincount(places), kind="stable")[:_MOST_COLUMNS]
        # The mixture tells rows apart that are alike in the fullest columns.
        X = np.column_stack([X[:, fullest[:-1]].toarray(), X @ rng.random(len(present))])
    X = pd.DataFrame(X)
    if X.shape[1] > _MOST_COLUMNS:
        X = X.iloc[:, np.sort(rng.choice(X.shape[1], _MOST_COLUMNS, replace=False))]
    columns: list[NDArray[Any]] = [np.zeros(len(X))] if X.empty else []
    for _, column in X.items():
        codes, values = pd.factorize(column, sort=column.dtype.kind != "O")
        if column.dtype.kind == "O":
            codes = np.append(rng.permutation(len(values)), -1)[codes]
            if len(values) > len(X) / 4:
                columns += _character_counts(column, target)
        columns.append(codes)
    return np.column_stack(columns)


def _character_counts(texts: pd.Series, target: Floats) -> list[Floats]:
    """How often a text has the characters that tell most, so that the trees can learn from it."""
    letters = texts.fillna("").astype(str).str[:200].to_numpy(str)
    codes = letters.view(np.uint32).reshape(len(texts), -1) % 128
    cells = codes + 128 * np.arange(len(texts))[:, None]
    counts = np.bincount(cells.ravel(), minlength=128 * len(texts)).reshape(-1, 128)
    centred = (counts - counts.mean(axis=0)) / np.maximum(counts.std(axis=0), 1e-12)
    return list(counts.T[np.argsort(-squared(centred.T @ target), kind="stable")[:_CHARACTERS]])
