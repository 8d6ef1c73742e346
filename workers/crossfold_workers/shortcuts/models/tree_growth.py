"""What the tree and forest shortcuts share: checked input, growing a tree, and leaf values."""

import math
import threading
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from crossfold_workers.scoring.predictor import Predictor
from crossfold_workers.shortcuts.models.ranked import grower, loading
from crossfold_workers.shortcuts.models.tree_rules import Limits
from crossfold_workers.shortcuts.protocol import Declined, Split, require_proof

PURE = np.finfo(np.float64).eps
"""The impurity up to which scikit-learn does not try to split a node."""
FITS_AHEAD = 3
"""A process that meets a fit is likely to meet it on other folds too."""


def check_growth(estimator: Any) -> None:
    require_proof("sklearn")
    # Fitting a classifier flips an int8 array of constraints in place.
    if isinstance(estimator.monotonic_cst, np.ndarray):
        raise Declined("monotonic_cst is a NumPy array")
    # The estimator encodes such columns itself, and a tree's nodes know only the codes.
    if getattr(estimator, "categorical_features", None) is not None:
        raise Declined("categorical_features is set")


@dataclass(frozen=True)
class TreeInput:
    """A fold in the form that trees work on."""

    X: Any
    y: Any
    """A column per output. Classes are given by their position in `classes`."""
    classes: list[Any]
    """Per output. Empty for regression."""
    queries: list[Any]
    complete: bool
    """Dense with nothing missing, so that a tree has nothing left to check."""

    @property
    def tables(self) -> list[Any]:
        return [self.X, *self.queries]

    @property
    def n_classes(self) -> int:
        return len(self.classes[0]) if self.classes else 0

    @cached_property
    def rankable(self) -> bool:
        return grower.is_proved_on(self.tables, self.y, self.n_classes)


def tree_input(estimator: Any, split: Split) -> TreeInput:
    key = ("tree input", split.key, is_classifier(estimator))
    data: TreeInput | None = split.cache.get(key)
    if data is None:
        split.cache.forget_large("tree input")
        data = _convert(copy(estimator), split)
        arrays = [a.data if sparse.issparse(a) else a for a in (data.X, data.y, *data.queries)]
        split.cache.put(key, data, (1 if data.complete else 2) * sum(a.nbytes for a in arrays))
    return data


def _convert(estimator: Any, split: Split) -> TreeInput:
    options = {"dtype": np.float32, "ensure_all_finite": "allow-nan", "copy": True}
    # A split reads one column at a time.
    X = validate_data(estimator, split.X, accept_sparse="csc", order="F", **options)
    queries = [
        validate_data(estimator, query, accept_sparse="csr", reset=False, **options)
        for query in split.queries
    ]
    y = check_array(split.y, ensure_2d=False, dtype=None)
    y = y.reshape(len(y), -1)
    classes: list[Any] = []
    if is_classifier(estimator):
        check_classification_targets(y)
        encoded = [np.unique(column, return_inverse=True) for column in y.T]
        classes = [labels for labels, _ in encoded]
        y = np.column_stack([codes for _, codes in encoded])
    complete = not any(sparse.issparse(a) or np.isnan(a).any() for a in (X, *queries))
    return TreeInput(X, y, classes, queries, complete)


@dataclass(frozen=True)
class Grown:
    """What is kept of a fitted tree."""

    values: list[Any]
    """Per query, the leaf values by row, output and class."""
    loosest: Limits
    tightest: Limits

    def serves(self, limits: Limits) -> bool:
        """Whether these limits give this very tree.

        A tree cannot be cut back to tighter limits: each attempt to split draws random numbers,
        so one attempt fewer changes the nodes that are built after it.
        """
        return (
            limits.draws_like(self.loosest)
            and self.tightest.depth <= limits.depth <= self.loosest.depth
            and self.loosest.rows <= limits.rows <= self.tightest.rows
        )


class Growth:
    """Grows trees like `template` on one fold, from ranks where that pays for `n_trees` of them.

    Once it has grown one, several threads may use it at once.
    """

    def __init__(self, template: Any, data: TreeInput, split: Split, n_trees: int) -> None:
        self._template, self._data, self._split, self._n_trees = template, data, split, n_trees
        self._chosen = False
        self._new_grower: Callable[[], grower.Grower] | None = None
        self._thread = threading.local()
        self._forgone_each = 0.0

    def tree(self, limits: Limits, weights: Any, rng: Any) -> Grown:
        if not self._chosen:
            self._chosen, self._new_grower = True, self._choose(limits, weights)
        if self._new_grower:
            own = self._thread.grower = getattr(self._thread, "grower", None) or self._new_grower()
            if tightest := own.grow(limits, weights, rng):
                return Grown(own.answers(), limits, tightest)
        loading.forgo(self._forgone_each)
        return _grow_plainly(self._template, limits, self._data, weights, rng)

    def _choose(self, limits: Limits, weights: Any) -> Callable[[], grower.Grower] | None:
        template, data = self._template, self._data
        if not (grower.is_proved_for(template) and grower.are_whole(weights) and data.rankable):
            return None
        each = loading.tree_seconds(data.X, limits)
        ahead = FITS_AHEAD * self._n_trees * each
        if loading.may_pay(ahead) and (fold := self._ranked(each)):
            if not loading.gains(fold, template):
                return None
            if loops := loading.load(ahead):
                return partial(grower.Grower, loops, fold, template)
        self._forgone_each = each
        return None

    def _ranked(self, each: float) -> grower.RankedFold | None:
        """The fold in ranks, once its trees so far and these take as long as ranking does."""
        data, cache = self._data, self._split.cache
        key = ("ranked fold", self._split.features_key or self._split.key)
        kept = cache.get(key) or 0.0
        if isinstance(kept, grower.RankedFold):
            return kept.with_targets(data.y, data.n_classes)
        cost = sum(map(loading.ranking_seconds, data.tables))
        if not loading.is_worth(kept + self._n_trees * each, cost):
            cache.put(key, kept + each, nbytes=100)
            return None
        cache.forget_large("ranked fold")
        fold = grower.RankedFold.of(data.X, data.y, data.n_classes, data.queries)
        cache.put(key, fold, fold.nbytes)
        return fold


def _grow_plainly(template: Any, limits: Limits, data: TreeInput, weights: Any, rng: Any) -> Grown:
    tree = copy(template)
    tree.max_depth = None if limits.depth == math.inf else limits.depth
    tree.min_samples_split = limits.rows
    tree.max_features = limits.features
    tree.random_state = rng
    checked = not data.complete or tree.criterion == "poisson"
    with config_context(skip_parameter_validation=True):
        tree.fit(data.X, data.y, sample_weight=weights, check_input=checked)
    find_leaves = tree.apply if checked else tree.tree_.apply
    values = [tree.tree_.value.take(find_leaves(query), axis=0) for query in data.queries]
    # Pruning hides which nodes were tried.
    return Grown(values, limits, limits if tree.ccp_alpha else _tightest(tree.tree_, limits))


def _tightest(nodes: Any, limits: Limits) -> Limits:
    levels, rows = nodes.compute_node_depths(), nodes.n_node_samples
    tried = (levels <= limits.depth) & (rows >= limits.rows) & ~(nodes.impurity <= PURE)
    depth, fewest = levels[tried].max(initial=1), rows[tried].min(initial=np.iinfo(np.intp).max)
    return limits._replace(depth=int(depth), rows=int(fewest))


def leaf_predictor(estimator: Any, values: list[Any], data: TreeInput, split: Split) -> Predictor:
    by_query = dict(zip(map(id, split.queries), values, strict=True))
    model = copy(estimator)
    if data.classes:
        model.classes_ = data.classes if len(data.classes) > 1 else data.classes[0]
    return Predictor(model, lambda method, X: _answer(method, by_query[id(X)], data.classes))


def _answer(method: str, values: Any, classes: list[Any]) -> Any:
    single = values.shape[1] == 1
    if not classes:
        return values[:, 0, 0] if single else values[:, :, 0]
    outputs = [values[:, k, : len(labels)] for k, labels in enumerate(classes)]
    if method == "predict":
        columns = [c.take(p.argmax(axis=1)) for c, p in zip(classes, outputs, strict=True)]
        return columns[0] if single else np.column_stack(columns)
    if method == "predict_log_proba":
        outputs = [np.log(p) for p in outputs]
    return outputs[0] if single else outputs
