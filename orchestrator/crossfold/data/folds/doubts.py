"""Words the leaks that folds or columns of the user's choosing leave in a score."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from crossfold.data.dataset import Dataset, Task
from crossfold.data.folds.copies import match_rows
from crossfold.data.folds.cutting import encode
from crossfold.data.folds.leaks import Leak, copies_leak, find_leaks
from crossfold.data.folds.trials import follows_order
from crossfold_workers.job import Fold, Indices

_FOLDS_EXAMINED = 20
_SMALLEST_SHARE = 0.02
_LEFT_IN = {
    "groups": "and the folds put a group on both sides, so the score is too high for a new group",
    "time": "and the folds train on later rows than they score, so the score is too high for "
    "the future",
    "copies": "and the folds put copies on both sides, so the score is too high for new rows",
    "left-out": "and it is among the features, so the score may be too high",
}


def find_doubts(X: Any, y: Any, folds: Sequence[Fold], task: Task) -> list[str]:
    """For data as scikit-learn takes it. Data that is no table with one target gets none."""
    try:
        data = _as_dataset(X, y, task)
        return [] if data is None else doubts_about(find_leaks(data, folds), data, folds)
    except (TypeError, ValueError):  # Cells can be any objects, which need not compare or hash.
        return []


def doubts_about(leaks: Sequence[Leak], data: Dataset, folds: Sequence[Fold]) -> list[str]:
    folds = folds[:: 1 + (len(folds) - 1) // _FOLDS_EXAMINED]
    return [f"{e.finding}, {_LEFT_IN[e.kind]}." for e in leaks if _is_left_in(e, data, folds)]


def copies_in_test_file(train: Dataset, test: Dataset) -> list[str]:
    codes = match_rows(train.X, test.X)
    seen = np.isin(codes[len(train) :], codes[: len(train)]).mean()
    if seen < _SMALLEST_SHARE:
        return []
    join: Any = pd.concat if isinstance(train.X, pd.DataFrame) else np.concatenate
    X = (sparse.vstack if sparse.issparse(train.X) else join)([train.X, test.X])
    y = np.concatenate([train.y, test.y])
    if copies_leak(Dataset(train.name, X, y, train.target, train.task, np.arange(len(y)))):
        return [
            f"{seen:.0%} of the test file's rows repeat a training row, so its score is too high."
        ]
    return []


def _is_left_in(leak: Leak, data: Dataset, folds: Sequence[Fold]) -> bool:
    if leak.values is None:
        return not leak.is_id or _id_tells(data, str(leak.column))
    codes = encode(leak.values)
    folds = [fold for fold in folds if len(fold.test) and len(fold.train)]
    if leak.kind == "time":
        return any(codes[fold.train].max() > codes[fold.test].min() for fold in folds)
    shared = [np.isin(codes[fold.test], codes[fold.train]) for fold in folds]
    return bool(shared and np.concatenate(shared).mean() >= _SMALLEST_SHARE)


def _id_tells(data: Dataset, name: str) -> bool:
    """An id does harm only where rows with close ids have like targets."""
    position = data.feature_names().index(name)
    column = getattr(data.X, "iloc", data.X)[:, position]
    order: Indices = np.argsort(encode(np.asarray(column)), kind="stable")
    return follows_order(data, order)


def _as_dataset(X: Any, y: Any, task: Task) -> Dataset | None:
    y = np.asarray(y)
    if y.ndim != 1 or pd.isna(y).any():
        return None
    data = Dataset("", X, y, "y", task, np.arange(len(y)))
    if sparse.issparse(X):
        return replace(data, X=sparse.csr_array(X))
    if isinstance(X, pd.DataFrame | pd.Series | list) or (isinstance(X, np.ndarray) and X.ndim < 3):
        table = pd.DataFrame(X, copy=False).infer_objects()
        names = [name if isinstance(name, str) else f"column_{name}" for name in table]
        return (
            replace(data, X=table.set_axis(names, axis=1))
            if len(set(names)) == len(names)
            else None
        )
    return None
