"""Tells whether rows are in random order, by comparing a sample with shuffles of itself."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing

from crossfold_workers.scoring.predictions import Array

_MOST_ROWS = 2000
_MOST_COLUMNS = 64
_SHUFFLES = 20
_DEVIATIONS = 6.0
"""How far a sign of order must stand above its mean over the shuffles."""


def looks_shuffled(X: Any, y: Array) -> bool:
    """False if the rows are sorted, drift or come in groups, or are of a form that cannot tell."""
    if X is None or y.ndim == 0:
        return False
    # Pairs of neighbours, from end to end.
    starts = np.linspace(0, len(y) - 2, _MOST_ROWS // 2).astype(int)
    rows = np.union1d(starts, starts + 1)
    try:
        features = _standard_ranks(_table(X, rows))
        targets = _standard_ranks(_table(y, rows))
        # The products drift if the target's relation to a feature does.
        columns = np.hstack([features, targets, features * targets[:, [0]]])
    except (TypeError, ValueError, IndexError):
        return False
    columns = _standardised(columns)
    rng = np.random.default_rng(0)
    by_chance = np.array([_signs_of_order(rng.permutation(columns)) for _ in range(_SHUFFLES)])
    limits = by_chance.mean(axis=0) + _DEVIATIONS * by_chance.std(axis=0)
    return bool((_signs_of_order(columns) <= limits).all())


def _signs_of_order(columns: Array) -> Array:
    """How alike neighbours are, and how far running sums stray: at most, and on average."""
    likeness = np.einsum("ij,ij->j", columns[1:], columns[:-1])
    drift = np.abs(columns.cumsum(axis=0)).max(axis=0)
    return np.array([likeness.max(), likeness.mean(), drift.max(), drift.mean()])


def _table(X: Any, rows: Array) -> Array:
    """These rows, with the columns of a wide table thinned or, if it is sparse, added up."""
    if sparse.issparse(X):
        cells = X.tocsr()[rows].tocoo()
        places = (cells.row, cells.col % _MOST_COLUMNS)
        return np.asarray(sparse.coo_array((cells.data, places)).toarray())
    sample = _safe_indexing(X, rows)
    # As an array of strings, every text would take the room of the longest.
    table = np.asarray(sample, object if isinstance(sample, list) else None).reshape(len(rows), -1)
    return table[:, np.unique(np.linspace(0, table.shape[1] - 1, _MOST_COLUMNS).astype(int))]


def _standard_ranks(table: Array) -> Array:
    """Text counts twice: by the alphabet, and by its length."""
    keys: list[Array] = []
    for column in table.T:
        try:
            keys.append(column.astype(float))
        except (TypeError, ValueError):
            texts = [str(cell) for cell in column]
            keys += [np.array(texts, "U20"), np.array([len(text) for text in texts])]
    return _standardised(np.column_stack([_ranks(key) for key in keys]))


def _ranks(values: Array) -> Array:
    return np.sort(values).searchsorted(values)


def _standardised(columns: Array) -> Array:
    spread = columns.std(axis=0)
    return np.asarray((columns - columns.mean(axis=0)) / np.where(spread, spread, 1), np.float32)
