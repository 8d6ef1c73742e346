"""Decision trees: input checked once per fold, and one fit for all limits that never bind."""

import threading
from collections.abc import Collection, Sequence
from copy import deepcopy
from numbers import Integral
from typing import Any

import numpy as np

from crossfold_workers.shortcuts.models import trees
from crossfold_workers.shortcuts.protocol import Products, Split

_thread = threading.local()


class TreeLimits:
    name = "tree limits"
    checked_once = True
    classes = (
        "sklearn.tree.DecisionTreeClassifier",
        "sklearn.tree.DecisionTreeRegressor",
        "sklearn.tree.ExtraTreeClassifier",
        "sklearn.tree.ExtraTreeRegressor",
    )
    fit_params = ("sample_weight",)

    def varies(self, estimator: Any) -> Collection[str] | None:
        trees.check_growth(estimator)
        return ("max_depth", "min_samples_split")

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        first = estimators[0]
        data = trees.tree_input(first, split)
        limits = [trees.Limits.of(estimator, data.X.shape) for estimator in estimators]
        # Class weights name the classes by their labels.
        y = np.asarray(split.y) if getattr(first, "class_weight", None) is not None else data.y
        loosest = max(limits, key=trees.Limits.looseness)
        weights = split.fit_params.get("sample_weight")
        grown = trees.grow(first, loosest, data, y, weights, _generator(first.random_state))
        predictor = trees.leaf_predictor(first, grown.values, data, split)
        yield from ((i, predictor) for i, wanted in enumerate(limits) if grown.serves(wanted))


def _generator(random_state: Any) -> Any:
    if not isinstance(random_state, Integral):
        return deepcopy(random_state)
    # Making a generator takes as long as fitting a small tree. Seeding one does not.
    if not hasattr(_thread, "generator"):
        _thread.generator = np.random.RandomState()
    _thread.generator.seed(random_state)
    return _thread.generator
