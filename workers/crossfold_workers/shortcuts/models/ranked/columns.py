"""A table in which each value is replaced by its rank among the distinct values of its column."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

COLUMN = np.dtype(
    [
        ("first_level", np.uint64),
        ("first_entry", np.uint64),
        ("n_levels", np.uint32),
        ("n_entries", np.uint32),
        ("common", np.uint32),
        ("dense", np.uint32),
    ]
)
"""Where a column's parts lie in `Columns`. `common` is the rank that most of its rows have."""
ABSENT = 2**32 - 1
"""In `n_entries`, `common` or `dense`: the column has no such part."""
SPARE_CELLS = 2**22
"""The ranks that a sparse table may hold in dense form, beyond twice its stored values."""


class Columns(NamedTuple):
    """Ranked columns. Each is held densely, or as a list of its uncommon entries, or both."""

    index: Any
    levels: Any
    """Each column's distinct values, ascending."""
    dense: Any
    """Ranks by column and row."""
    uncommon: Any
    """A bit for each of `dense`: whether it is other than its column's common rank."""
    entry_rows: Any
    entry_ranks: Any

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self)


def rank(X: Any) -> Columns:
    """Rank a finite float32 table. A sparse one must have no entry twice."""
    return _rank_sparse(X.tocsc()) if sparse.issparse(X) else _rank_dense(X)


def _rank_dense(X: Any) -> Columns:
    n_rows, n_columns = X.shape
    index = np.zeros(n_columns, COLUMN)
    dense = np.empty((n_columns, n_rows), np.uint32)
    levels, listed = [], []
    for j, values in enumerate(X.T):
        distinct, counts = np.unique(values, return_counts=True)
        common = counts.argmax()
        rows = np.flatnonzero(values != distinct[common])
        dense[j] = common
        others = np.delete(np.arange(len(distinct)), common)
        dense[j, rows[values[rows].argsort()]] = others.repeat(counts[others])
        dominant = 2 * len(rows) <= n_rows
        rare = 4 * len(rows) <= n_rows
        sizes = len(distinct), len(rows) if rare else ABSENT
        index[j] = (0, 0, *sizes, common if dominant else ABSENT, j)
        levels.append(distinct)
        listed.append(rows[: len(rows) * rare].astype(np.uint32))
    index["first_level"] = _starts([len(distinct) for distinct in levels])
    index["first_entry"] = _starts([len(rows) for rows in listed])
    ranks = np.concatenate([dense[j, rows] for j, rows in enumerate(listed)])
    bits = _differing(dense, index["common"])
    return Columns(index, np.concatenate(levels), dense, bits, np.concatenate(listed), ranks)


def _rank_sparse(X: Any) -> Columns:
    n_rows, n_columns = X.shape
    X = X.sorted_indices()
    X.eliminate_zeros()
    sizes = np.diff(X.indptr)
    # Zero is a level of every column, and its common one.
    every = np.arange(n_columns, dtype=np.int32)
    column = np.concatenate([every.repeat(sizes), every])
    values = np.concatenate([X.data, np.zeros(n_columns, np.float32)])
    order = np.lexsort((values, column))
    values = values[order]
    is_new = np.r_[True, (values[1:] != values[:-1]) | (np.diff(column[order]) != 0)]
    n_levels = np.bincount(column[order[is_new]])
    ranks = np.empty(len(order), np.uint32)
    ranks[order] = is_new.cumsum() - 1
    ranks -= _starts(n_levels).astype(np.uint32)[column]

    index = np.zeros(n_columns, COLUMN)
    index["n_levels"], index["first_level"] = n_levels, _starts(n_levels)
    index["n_entries"], index["first_entry"] = sizes, X.indptr[:-1]
    index["common"], index["dense"] = ranks[X.nnz :], ABSENT
    # A small node finds its few rows sooner in a dense column than in a long list.
    fullest = np.argsort(-sizes)[: (2 * X.nnz + SPARE_CELLS) // n_rows]
    fullest = fullest[sizes[fullest] > 8]
    index["dense"][fullest] = np.arange(len(fullest))
    dense = index["common"][fullest].repeat(n_rows).reshape(-1, n_rows)
    held = np.flatnonzero(index["dense"][column[: X.nnz]] != ABSENT)
    dense[index["dense"][column[held]], X.indices[held]] = ranks[held]
    bits = _differing(dense, index["common"][fullest])
    return Columns(index, values[is_new], dense, bits, X.indices.astype(np.uint32), ranks[: X.nnz])


def _differing(dense: Any, common: Any) -> Any:
    return np.packbits(dense != common[:, None], axis=1, bitorder="little")


def _starts(sizes: Any) -> Any:
    return np.cumsum(sizes) - sizes
