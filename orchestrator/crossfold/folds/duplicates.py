"""Identical rows on both sides of a split."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from crossfold.data.dataset import Dataset
from crossfold_workers.job import Fold, Indices

_FEWEST_ROWS = 3
_SMALLEST_SHARE = 0.01


def find_duplicates(train: Dataset, test: Dataset | None, folds: list[Fold]) -> list[str]:
    parts = [train] if test is None else [train, test]
    n_rows = sum(map(len, parts))
    alike = _match(_columns(parts), n_rows)
    if not (n_alike := _count_repeats(alike)):
        return []
    y = pd.concat([pd.Series(part.y) for part in parts]).array
    same = _match([alike, y], n_rows)
    # Rows that are alike by coincidence often differ in their target, and copies do not.
    if _count_repeats(same) < 0.9 * n_alike:
        return []
    splits = {"validation": [(fold.train, fold.test) for fold in folds]}
    if test is not None:
        splits["test set"] = [(np.arange(len(train)), np.arange(len(train), n_rows))]
    found = []
    for name, pairs in splits.items():
        seen = np.concatenate([np.isin(same[b], same[a], kind="table") for a, b in pairs])
        if seen.sum() >= _FEWEST_ROWS and seen.mean() >= _SMALLEST_SHARE:
            found.append(
                f"{seen.mean():.0%} of the {name} rows are identical to a training row. If they "
                "are copies the score is too high: remove the duplicates, or group them."
            )
    return found if found and not _is_coincidence(parts, n_alike) else []


def _is_coincidence(parts: list[Dataset], n_repeats: int) -> bool:
    """Whether the columns have so few values that rows repeat anyway."""
    n_rows, X = sum(map(len, parts)), parts[0].X
    if sparse.issparse(X) or X.shape[1] == 1:
        return n_repeats > 0.6 * n_rows
    rng = np.random.default_rng(0)
    shuffled = (column[rng.permutation(n_rows)] for column in _columns(parts))
    return 2 * _count_repeats(_match(shuffled, n_rows)) > n_repeats


def _columns(parts: list[Dataset]) -> Iterator[Any]:
    first = parts[0].X
    if sparse.issparse(first):
        mix = np.random.default_rng(0).random(first.shape[1])
        yield np.concatenate([part.X @ mix for part in parts])
    elif isinstance(first, pd.DataFrame):
        for name in first:
            yield pd.concat([part.X[name] for part in parts]).array
    else:
        tables = [part.X.reshape(len(part), -1) for part in parts]
        for position in range(tables[0].shape[1]):
            yield np.concatenate([table[:, position] for table in tables])


def _match(columns: Iterable[Any], n_rows: int) -> Indices:
    """A code that equal rows share. A row is dropped as soon as it differs from all others."""
    rows, codes = np.arange(n_rows), np.zeros(n_rows, np.int64)
    for column in columns:
        values, distinct = pd.factorize(column[rows])
        codes = pd.factorize(codes * (len(distinct) + 1) + values + 1)[0]
        repeated = np.bincount(codes)[codes] > 1
        rows, codes = rows[repeated], codes[repeated]
        if not len(rows):
            break
    matched = np.arange(n_rows, 2 * n_rows)
    matched[rows] = codes
    return matched


def _count_repeats(codes: Indices) -> int:
    return len(codes) - int(np.count_nonzero(np.bincount(codes)))
