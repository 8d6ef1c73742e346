"""Takes a branch's place in a composite transformer, and answers from the cache."""

from collections.abc import Callable, Hashable
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from crossfold_workers.shortcuts.protocol import Declined, Split, Transformed
from crossfold_workers.shortcuts.transformers.signature import signature
from crossfold_workers.shortcuts.transformers.term_counts import sparse_bytes
from crossfold_workers.shortcuts.transformers.text import TextTokenisedOnce, vectorize


class StandIn:
    """Serves one `fit_transform`, then one `transform` for each of `split.queries`, in order.

    `columns` is the branch's selection in a ColumnTransformer, and None in a FeatureUnion.
    """

    def __init__(self, transformer: Any, columns: Any, key: Hashable, split: Split) -> None:
        self._transformer = transformer
        self._columns = columns
        self._key = (split.key, key)
        self._split = split
        self._fitted: Any = None

    def __sklearn_clone__(self) -> Self:
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        cache = self._split.cache
        outputs = cache.get(("branch", self._key))
        if outputs is None:
            outputs = self._compute()
            nbytes = sum(map(_bytes, [outputs.train, *outputs.queries]))
            cache.put(("branch", self._key), outputs, nbytes)
        self._answers = iter(outputs.queries)
        return _copy(outputs.train)

    def transform(self, X: Any) -> Any:
        return _copy(next(self._answers))

    @property
    def get_feature_names_out(self) -> Callable[[Any], Any]:
        # Composites name columns another way if a branch lacks the method, so lack it too.
        if not hasattr(self._transformer, "get_feature_names_out"):
            raise AttributeError("get_feature_names_out")
        return self._names

    def _names(self, input_features: Any = None) -> Any:
        key = ("names", self._key, signature(input_features))
        names = self._split.cache.get(key)
        if names is None:
            if self._fitted is None:
                self._fit_plainly(self._selected())
            names = self._fitted.get_feature_names_out(input_features)
            self._split.cache.put(key, names, _bytes(names))
        return names

    def _compute(self) -> Transformed:
        split = self._selected()
        if is_vectorizer(self._transformer):
            column = signature(self._resolved_columns())
            served: dict[int, Transformed] = dict(vectorize([self._transformer], split, column))
            if served:
                return served[0]
        train = self._fit_plainly(split)
        return Transformed(train, [self._fitted.transform(rows) for rows in split.queries])

    def _fit_plainly(self, split: Split) -> Any:
        from sklearn.base import clone

        self._fitted = clone(self._transformer)
        if hasattr(self._fitted, "fit_transform"):
            return self._fitted.fit_transform(split.X, split.y)
        return self._fitted.fit(split.X, split.y).transform(split.X)

    def _resolved_columns(self) -> Any:
        return self._columns(self._split.X) if callable(self._columns) else self._columns

    def _selected(self) -> Split:
        """The fold as the branch sees it."""
        from sklearn.utils import _safe_indexing  # In the public API, despite its name.

        split, columns = self._split, self._resolved_columns()
        if columns is None:
            return split
        X, *queries = (_safe_indexing(rows, columns, axis=1) for rows in (split.X, *split.queries))
        whole = None
        if split.whole and is_vectorizer(self._transformer):
            whole = replace(split.whole, X=_safe_indexing(split.whole.X, columns, axis=1))
        return replace(split, X=X, queries=queries, whole=whole)


def is_vectorizer(transformer: Any) -> bool:
    """Whether the text shortcut takes it."""
    text = TextTokenisedOnce()
    kind = type(transformer)
    is_known = f"{kind.__module__}.{kind.__qualname__}" in text.classes
    try:
        return is_known and text.varies(transformer) is not None
    except Declined:
        return False


def _copy(output: Any) -> Any:
    # Stacking renames a frame's columns and may sort a sparse matrix, both in place.
    return output.copy() if hasattr(output, "tocsr") else copy(output)


def _bytes(output: Any) -> int:
    if hasattr(output, "tocsr"):
        return sparse_bytes(output)
    if hasattr(output, "memory_usage"):
        return int(np.sum(output.memory_usage(deep=True)))
    return int(np.asarray(output).nbytes)
