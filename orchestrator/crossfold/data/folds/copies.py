"""Finds rows that are copies of one another."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from crossfold_workers.job import Indices

_FEWEST_COPIES = 3
_SMALLEST_SHARE = 0.01


def find_copies(X: Any) -> Indices | None:
    """A code that rows with equal features share. None if few repeat, or no more than by chance."""
    n_rows = X.shape[0]
    codes = match_rows(X)
    n_repeats = _count_repeats(codes)
    if n_repeats < max(_FEWEST_COPIES, _SMALLEST_SHARE * n_rows):
        return None
    return None if 2 * _repeats_by_chance(X) > n_repeats else codes


def match_rows(*tables: Any) -> Indices:
    """A code that equal rows share, through tables of the same columns."""
    return _match(_columns(tables), sum(table.shape[0] for table in tables))


def _repeats_by_chance(X: Any) -> int:
    """How many rows repeat once the columns are shuffled apart, as they do if values are few."""
    rng, n_rows = np.random.default_rng(0), X.shape[0]
    if sparse.issparse(X):
        X = X.tocsr()
        order = rng.permutation(X.nnz)
        shuffled = sparse.csr_array((X.data[order], X.indices[order], X.indptr), shape=X.shape)
        return _count_repeats(match_rows(shuffled))
    # Shuffling cannot take a text apart, and texts of such variety do not coincide.
    texts = X.select_dtypes(["str", "object"]).items() if isinstance(X, pd.DataFrame) else ()
    if any(column.nunique() > max(20, n_rows / 10) for _, column in texts):
        return 0
    return _count_repeats(_match((c[rng.permutation(n_rows)] for c in _columns([X])), n_rows))


def _columns(tables: Any) -> Iterator[Any]:
    first = tables[0]
    if sparse.issparse(first):
        mix = np.random.default_rng(0).random(first.shape[1])
        yield np.concatenate([table @ mix for table in tables])
    elif isinstance(first, pd.DataFrame):
        for name in first:
            yield pd.concat([table[name] for table in tables]).array
    else:
        for position in range(first.shape[1]):
            yield np.concatenate([table[:, position] for table in tables])


def _match(columns: Iterable[Any], n_rows: int) -> Indices:
    """A code that equal rows share. A row is dropped as soon as it differs from all others."""
    rows, codes = np.arange(n_rows), np.zeros(n_rows, np.int64)
    for column in columns:
        values, distinct = pd.factorize(column[rows])
        codes = pd.factorize(codes * (len(distinct) + 1) + values + 1)[0]
        repeated = np.bincount(codes)[codes] > 1
        rows, codes = rows[repeated], codes[repeated]
        if len(rows) < _FEWEST_COPIES:
            break
    matched = np.arange(n_rows, 2 * n_rows)
    if len(rows) >= _FEWEST_COPIES:
        matched[rows] = codes
    return np.asarray(pd.factorize(matched)[0])


def _count_repeats(codes: Indices) -> int:
    return len(codes) - int(codes.max()) - 1
