"""Counts of terms for a fold, from one pass over the documents."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain, count, pairwise
from typing import Any

import numpy as np

from crossfold_workers.shortcuts.protocol import Split, Transformed

Analyzer = Callable[[Any], Iterable[Any]]


def fold_counts(analyze: Analyzer, split: Split, key: Hashable) -> Transformed:
    """What a CountVectorizer that prunes nothing gives, down to the order within rows.

    `key` identifies `analyze` and the column that the documents come from. The matrices are
    cached: change nothing in them.
    """
    counts: Transformed | None = split.cache.get(("fold counts", split.key, key))
    if counts is None:
        train, *queries = _rows_of_fold(analyze, split, key)
        counts = _in_training_vocabulary(train, queries)
        nbytes = sum(map(sparse_bytes, [counts.train, *counts.queries]))
        split.cache.put(("fold counts", split.key, key), counts, nbytes)
    return counts


def sparse_bytes(matrix: Any) -> int:
    compressed = matrix.tocsr()
    return int(compressed.data.nbytes + compressed.indices.nbytes + compressed.indptr.nbytes)


def _rows_of_fold(analyze: Analyzer, split: Split, key: Hashable) -> list[Any]:
    if split.whole is None:
        parts = [split.X, *split.queries]
        counts = _count(analyze, chain(*parts))
        return [counts[start:stop] for start, stop in pairwise(np.cumsum([0, *map(len, parts)]))]
    counts = split.cache.get(("counts", key))
    if counts is None:
        counts = _count(analyze, split.whole.X)
        split.cache.put(("counts", key), counts, sparse_bytes(counts))
    return [counts[rows] for rows in (split.whole.train, *split.whole.queries)]


def _count(analyze: Analyzer, documents: Iterable[Any]) -> Any:
    """Columns are in the terms' sorted order; a row lists its terms as they first occur in it."""
    numbers: dict[Any, int] = defaultdict(count().__next__)
    terms, counts, ends = array("i"), array("i"), array("i", [0])
    for document in documents:
        found = Counter(map(numbers.__getitem__, analyze(document)))
        terms.extend(found)
        counts.extend(found.values())
        ends.append(len(terms))
    column = _ranks([numbers[term] for term in sorted(numbers)], len(numbers))
    return _csr(counts, column[terms], ends, len(numbers))


def _in_training_vocabulary(train: Any, queries: Sequence[Any]) -> Transformed:
    # scikit-learn leaves each training row ordered by where its terms first occur in the training
    # set. Norms and dot products add in that order, so it decides their rounding.
    first_seen = np.full(train.shape[1], train.nnz)
    np.minimum.at(first_seen, train.indices, np.arange(train.nnz))
    known = np.flatnonzero(first_seen < train.nnz)
    by_occurrence = np.argsort(first_seen[known]).astype(np.int32)
    occurrence = _ranks(known[by_occurrence], train.shape[1])
    ordered = _csr(train.data, occurrence[train.indices], train.indptr, len(known)).sorted_indices()
    return Transformed(
        _csr(ordered.data, by_occurrence[ordered.indices], ordered.indptr, len(known)),
        [rows[:, known].sorted_indices() for rows in queries],
    )


def _ranks(order: Any, size: int) -> Any:
    """For each number below `size` that is in `order`, its position there."""
    ranks = np.zeros(size, dtype=np.int32)
    ranks[order] = np.arange(len(order))
    return ranks


def _csr(data: Any, indices: Any, indptr: Any, columns: int) -> Any:
    from scipy.sparse import csr_matrix

    return csr_matrix((data, indices, indptr), shape=(len(indptr) - 1, columns))
