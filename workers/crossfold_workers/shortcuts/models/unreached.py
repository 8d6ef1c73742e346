"""A fit that stayed below a limit is also the fit of every other limit that it stayed below."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np

from crossfold_workers.shortcuts.models.boosting import LightGBMSize, XGBoostSize
from crossfold_workers.shortcuts.models.predictor import Predictor
from crossfold_workers.shortcuts.models.twins import twins
from crossfold_workers.shortcuts.protocol import Products, Split
from crossfold_workers.shortcuts.versions import proved_on


class Unreached(ABC):
    parameter: str

    @abstractmethod
    def reached(self, model: Any) -> Iterable[int]:
        """How far parts of the fit went. The first is often enough, so it should be cheap."""

    def accepts(self, estimator: Any) -> bool:
        return proved_on("sklearn")

    def limit(self, estimator: Any) -> float:
        limit = getattr(estimator, self.parameter)
        return math.inf if limit is None or limit < 0 else float(limit)

    def varies(self, estimator: Any) -> Collection[str] | None:
        return (self.parameter,) if self.accepts(estimator) else None

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        limits = [self.limit(estimator) for estimator in estimators]
        highest = max(limits)
        if min(limits) == highest:
            return
        sets = twins(estimators, [self.parameter])
        leaders = {max(same, key=limits.__getitem__): same for same in sets}
        # The sizes of one boosted fit are views of one model.
        below = lru_cache(8)(lambda model, limit: all(far < limit for far in self.reached(model)))
        for leader, fitted in split.fit([i for i in leaders if limits[i] == highest]):
            predictor = Predictor.of(fitted)
            for i in leaders[leader]:
                if limits[i] == highest or below(predictor.model, limits[i]):
                    yield i, predictor


class IterationLimit(Unreached):
    name = "iteration limit"
    parameter = "max_iter"
    classes = (
        "sklearn.linear_model.LogisticRegression",
        "sklearn.linear_model.Lasso",
        "sklearn.linear_model.ElasticNet",
        "sklearn.linear_model.SGDClassifier",
        "sklearn.linear_model.SGDRegressor",
        "sklearn.neural_network.MLPClassifier",
        "sklearn.neural_network.MLPRegressor",
        "sklearn.svm.LinearSVC",
        "sklearn.svm.LinearSVR",
        "sklearn.svm.SVC",
        "sklearn.svm.SVR",
    )

    def accepts(self, estimator: Any) -> bool:
        # These run solvers whose iterations `n_iter_` leaves out.
        hidden = getattr(estimator, "probability", "deprecated") not in ("deprecated", False)
        solver = getattr(estimator, "solver", None)
        hidden |= solver in ("newton-cholesky", "newton-cd", "newton-cd-gram")
        hidden |= solver == "auto" and estimator.l1_ratio != 0  # Then it picks one of those.
        return super().accepts(estimator) and not hidden

    def reached(self, model: Any) -> Iterable[int]:
        return [int(np.max(model.n_iter_))]


class GradientBoostingDepth(Unreached):
    name = "gradient boosting depth"
    parameter = "max_depth"
    classes = (
        "sklearn.ensemble.GradientBoostingClassifier",
        "sklearn.ensemble.GradientBoostingRegressor",
    )

    def accepts(self, estimator: Any) -> bool:
        # Pruning hides how deep a tree grew.
        return super().accepts(estimator) and not estimator.ccp_alpha

    def reached(self, model: Any) -> Iterable[int]:
        return (tree.tree_.max_depth for tree in model.estimators_.flat)


class HistogramBoostingDepth(Unreached):
    name = "histogram boosting depth"
    parameter = "max_depth"
    classes = (
        "sklearn.ensemble.HistGradientBoostingClassifier",
        "sklearn.ensemble.HistGradientBoostingRegressor",
    )

    def reached(self, model: Any) -> Iterable[int]:
        return (tree.get_max_depth() for trees in model._predictors for tree in trees)


class XGBoostDepth(Unreached):
    name = "XGBoost depth"
    parameter = "max_depth"
    classes = XGBoostSize.classes

    def accepts(self, estimator: Any) -> bool:
        # The exact method prunes after growing.
        return (
            _is_depth(estimator.max_depth)
            and estimator.tree_method in (None, "auto", "hist")
            and estimator.multi_strategy in (None, "one_output_per_tree")
            and XGBoostSize().accepts(estimator)
        )

    def reached(self, model: Any) -> Iterable[int]:
        booster = model.get_booster()
        for rounds in (booster[:1], booster):
            # The dump indents a node by its depth.
            lines = "".join(rounds.get_dump()).splitlines()
            yield max(len(line) - len(line.lstrip("\t")) for line in lines)


class LightGBMDepth(Unreached):
    name = "LightGBM depth"
    parameter = "max_depth"
    classes = LightGBMSize.classes

    def accepts(self, estimator: Any) -> bool:
        depth = estimator.max_depth
        return (
            (_is_depth(depth) or (isinstance(depth, Integral) and depth == -1))
            # Otherwise the number of leaves is derived from the depth.
            and estimator.num_leaves is not None
            and LightGBMSize().accepts(estimator)
        )

    def reached(self, model: Any) -> Iterable[int]:
        for rounds in (1, None):
            trees = model.booster_.dump_model(num_iteration=rounds)["tree_info"]
            yield max(_height(tree["tree_structure"]) for tree in trees)


def _is_depth(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and 0 < int(value) < 2**31


def _height(node: dict[str, Any]) -> int:
    if "left_child" not in node:
        return 0
    return 1 + max(_height(node["left_child"]), _height(node["right_child"]))
