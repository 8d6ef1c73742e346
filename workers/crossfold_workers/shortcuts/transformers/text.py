"""Tokenising a document gives the same terms in every fold, however they are pruned or weighed."""

from collections.abc import Collection, Hashable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from crossfold_workers.shortcuts.protocol import Declined, Products, Split, Transformed
from crossfold_workers.shortcuts.transformers.signature import signature
from crossfold_workers.shortcuts.transformers.term_counts import fold_counts
from crossfold_workers.shortcuts.versions import require_proof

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
    from sklearn.base import clone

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
