"""A branch of a ColumnTransformer or FeatureUnion does not depend on the other branches."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing  # In the public API, despite its name.

from crossfold_workers.shortcuts.cache import signature
from crossfold_workers.shortcuts.protocol import Declined, Products, Split, Transformed
from crossfold_workers.shortcuts.transformers.text import TextTokenisedOnce, sparse_bytes, vectorize


class UnchangedBranches:
    """Fits each distinct branch once a fold, and tokenises a text branch once for all folds.

    The composite itself still selects, weighs, stacks and names columns: only its shared branches
    are replaced, by a `_CachedBranch`.
    """

    name = "unchanged branches fitted once"
    classes = ("sklearn.compose.ColumnTransformer", "sklearn.pipeline.FeatureUnion")

    def varies(self, estimator: Any) -> Collection[str] | None:
        shallow = (_branches_parameter(estimator), "transformer_weights", "remainder")
        return [name for name in shallow if hasattr(estimator, name)]

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        split.end_shared_work()  # Each composite counts its own branches, cached or not.
        return _with_cached_branches(estimators, split)


def _with_cached_branches(composites: Sequence[Any], split: Split) -> Products:
    parameter = _branches_parameter(composites[0])
    # The name is part of a key, so that equal unseeded branches stay independent.
    keys = [[signature(branch) for branch in getattr(c, parameter)] for c in composites]
    uses = Counter(key for row in keys for key in row)
    for position, composite in enumerate(map(clone, composites)):
        branches = [
            _shared(branch, key, uses[key], split)
            for branch, key in zip(getattr(composite, parameter), keys[position], strict=True)
        ]
        if any(isinstance(branch[1], _CachedBranch) for branch in branches):
            composite.set_params(**{parameter: branches}, n_jobs=None)
            train = composite.fit_transform(split.X, split.y)
            yield position, Transformed(train, [composite.transform(q) for q in split.queries])


def _branches_parameter(composite: Any) -> str:
    return "transformers" if hasattr(composite, "transformers") else "transformer_list"


def _shared(branch: Sequence[Any], key: Hashable, uses: int, split: Split) -> Sequence[Any]:
    name, transformer, *columns = branch
    if hasattr(transformer, "transform") and (uses > 1 or _is_vectorizer(transformer)):
        return (
            name,
            _CachedBranch(transformer, columns[0] if columns else None, key, split),
            *columns,
        )
    return branch


class _CachedBranch:
    """Takes a branch's place in a composite transformer, and answers from the cache.

    It serves one `fit_transform`, then one `transform` for each of `split.queries`, in order.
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
        if _is_vectorizer(self._transformer):
            column = signature(self._resolved_columns())
            served: dict[int, Transformed] = dict(vectorize([self._transformer], split, column))
            if served:
                return served[0]
        train = self._fit_plainly(split)
        return Transformed(train, [self._fitted.transform(rows) for rows in split.queries])

    def _fit_plainly(self, split: Split) -> Any:
        self._fitted = clone(self._transformer)
        if hasattr(self._fitted, "fit_transform"):
            return self._fitted.fit_transform(split.X, split.y)
        return self._fitted.fit(split.X, split.y).transform(split.X)

    def _resolved_columns(self) -> Any:
        return self._columns(self._split.X) if callable(self._columns) else self._columns

    def _selected(self) -> Split:
        """The fold as the branch sees it."""
        split, columns = self._split, self._resolved_columns()
        if columns is None:
            return split
        X, *queries = (_safe_indexing(rows, columns, axis=1) for rows in (split.X, *split.queries))
        whole = None
        if split.whole and _is_vectorizer(self._transformer):
            whole = replace(split.whole, X=_safe_indexing(split.whole.X, columns, axis=1))
        return replace(split, X=X, queries=queries, whole=whole)


def _is_vectorizer(transformer: Any) -> bool:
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
