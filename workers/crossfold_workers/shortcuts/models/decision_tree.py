"""Decision trees: input checked once per fold, and one fit for all limits that never bind."""

import threading
from collections.abc import Collection, Sequence
from copy import copy, deepcopy
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import _check_sample_weight

from crossfold_workers.shortcuts.models import tree_growth
from crossfold_workers.shortcuts.models.tree_rules import Limits
from crossfold_workers.shortcuts.protocol import Declined, Products, Split

_thread = threading.local()


class TreeLimits:
    """One tree for every `max_depth` and `min_samples_split` that never binds."""

    name = "tree limits"
    checked_once = reads_only = True
    classes = (
        "sklearn.tree.DecisionTreeClassifier",
        "sklearn.tree.DecisionTreeRegressor",
        "sklearn.tree.ExtraTreeClassifier",
        "sklearn.tree.ExtraTreeRegressor",
    )
    always_shares = ("max_depth", "min_samples_split")
    fit_params = ("sample_weight",)

    def varies(self, estimator: Any) -> Collection[str] | None:
        tree_growth.check_growth(estimator)
        # The last two share only the input, but that keeps a fold's trees in one process.
        return ("max_depth", "min_samples_split", "max_features", "min_samples_leaf")

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        first = estimators[0]
        data = tree_growth.tree_input(first, split)
        limits = [Limits.of(estimator, data.X.shape) for estimator in estimators]
        alike = [each for each in limits if each.draws_like(limits[0])]
        loosest = max(alike, key=Limits.looseness)
        template, weights = _without_class_weights(first, split, data.X)
        growth = tree_growth.Growth(template, data, split, n_trees=len(set(limits)))
        grown = growth.tree(loosest, weights, _generator(first.random_state))
        predictor = tree_growth.leaf_predictor(first, grown.values, data, split)
        yield from ((i, predictor) for i, wanted in enumerate(limits) if grown.serves(wanted))


def _without_class_weights(tree: Any, split: Split, X: Any) -> tuple[Any, Any]:
    """A tree and weights for its rows, which include those of their classes."""
    weights = split.fit_params.get("sample_weight")
    if weights is not None:
        weights = _check_sample_weight(weights, X, dtype=np.float64)
    if tree.class_weight is None:
        return tree, weights
    of_classes = compute_sample_weight(tree.class_weight, np.asarray(split.y))
    weights = of_classes if weights is None else weights * of_classes
    if not (weights.any() and np.isfinite(weights).all()):
        raise Declined("class_weight leaves no usable weights")
    tree = copy(tree)
    tree.class_weight = None
    return tree, weights


def _generator(random_state: Any) -> Any:
    if not isinstance(random_state, Integral):
        return deepcopy(random_state)
    # Making a generator takes as long as fitting a small tree. Seeding one does not.
    if not hasattr(_thread, "generator"):
        _thread.generator = np.random.RandomState()
    _thread.generator.seed(random_state)
    return _thread.generator
