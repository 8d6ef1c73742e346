"""Tokenising a document gives the same terms in every fold, however they are pruned or weighed."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from itertools import chain, count, pairwise
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import clone

from crossfold_workers.shortcuts.cache import signature
from crossfold_workers.shortcuts.protocol import (
    Declined,
    Products,
    Split,
    Transformed,
    require_proof,
)

COUNTING = ("min_df", "max_df", "max_features", "binary")
WEIGHING = ("norm", "use_idf", "smooth_idf", "sublinear_tf")


class TextTokenisedOnce:
    """Tokenises once for all folds, or once a fold if another step comes first.

    The vocabulary, its pruning and the idf come from each fold's training rows alone.

    Declines a fixed `vocabulary`, documents read from files, limits that leave no term, and
    unknown versions of scikit-learn.
    """

    name = "text tokenised once"
    classes = (
        "sklearn.feature_extraction.text.CountVectorizer",
        "sklearn.feature_extraction.text.TfidfVectorizer",
    )

    def varies(self, estimator: Any) -> Collection[str] | None:
        require_proof("sklearn")
        if estimator.input != "content" or estimator.vocabulary is not None:
            raise Declined("the vocabulary is fixed, or the documents are read from files")
        return [name for name in COUNTING + WEIGHING if hasattr(estimator, name)]

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        return vectorize(estimators, split)


def vectorize(vectorizers: Sequence[Any], split: Split, column: Hashable = None) -> Products:
    """As `Shortcut.fit`. If the documents are one column of the data, `column` tells which."""
    if getattr(split.X, "ndim", 1) != 1:
        return
    plain = clone(vectorizers[0]).set_params(min_df=1, max_df=1.0)
    analysis = {k: v for k, v in plain.get_params().items() if k not in COUNTING + WEIGHING}
    key = (column, signature(analysis))
    counts = fold_counts(plain.build_analyzer(), split, key)
    # Fitting one document gives scikit-learn's own warnings, errors and class of sparse matrix.
    richest = np.diff(counts.train.indptr).argmax()
    sparse_class = type(plain.fit_transform([getattr(split.X, "iloc", split.X)[richest]]))
    for position, vectorizer in enumerate(vectorizers):
        train, *queries = (
            _typed(matrix, vectorizer, sparse_class) for matrix in (counts.train, *counts.queries)
        )
        kept = _kept_terms(train, vectorizer)
        if len(kept):
            yield position, _weighed(vectorizer, train[:, kept], [q[:, kept] for q in queries])


def _typed(counts: Any, vectorizer: Any, sparse_class: type) -> Any:
    # Not `counts.astype`, which would sort each row.
    values = np.ones_like(counts.data) if vectorizer.binary else counts.data
    parts = (values.astype(vectorizer.dtype), counts.indices, counts.indptr)
    return sparse_class(parts, shape=counts.shape)


def _kept_terms(train: Any, vectorizer: Any) -> Any:
    low, high = (
        int(limit) if isinstance(limit, Integral) else limit * train.shape[0]
        for limit in (vectorizer.min_df, vectorizer.max_df)
    )
    documents = np.bincount(train.indices, minlength=train.shape[1])
    kept = np.flatnonzero((low <= documents) & (documents <= high))
    if vectorizer.max_features is None or len(kept) <= vectorizer.max_features:
        return kept
    # Ties fall as in scikit-learn only if the same unstable sort gets the same values and dtype.
    totals = np.asarray(train.sum(axis=0)).ravel()[kept]
    return np.sort(kept[np.argsort(-totals)[: vectorizer.max_features]])


def _weighed(vectorizer: Any, train: Any, queries: list[Any]) -> Transformed:
    from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer

    if not isinstance(vectorizer, TfidfVectorizer):
        return Transformed(train, queries)
    tfidf = TfidfTransformer(**{name: getattr(vectorizer, name) for name in WEIGHING}).fit(train)
    return Transformed(
        tfidf.transform(train, copy=False), [tfidf.transform(rows, copy=False) for rows in queries]
    )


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
    return csr_matrix((data, indices, indptr), shape=(len(indptr) - 1, columns))
