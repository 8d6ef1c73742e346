"""Parameters that leave a fit as it is: those never read, and limits never reached."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np

from crossfold_workers.scoring.predictor import Predictor
from crossfold_workers.shortcuts.models.boosting import LightGBMSize, XGBoostSize
from crossfold_workers.shortcuts.protocol import (
    Declined,
    Products,
    Split,
    equal_apart_from,
    require_proof,
)

_SGD_ONLY = ("learning_rate", "power_t", "momentum", "nesterovs_momentum")
_UNUSED: dict[tuple[str, str], tuple[str, ...]] = {
    ("kernel", "linear"): ("gamma", "degree", "coef0"),
    ("kernel", "rbf"): ("degree", "coef0"),
    ("kernel", "sigmoid"): ("degree",),
    ("solver", "adam"): _SGD_ONLY,
    ("solver", "lbfgs"): (*_SGD_ONLY, "learning_rate_init"),
    ("metric", "euclidean"): ("p",),
    ("metric", "manhattan"): ("p",),
    ("metric", "chebyshev"): ("p",),
    # Two names for one criterion.
    ("criterion", "entropy"): ("criterion",),
    ("criterion", "log_loss"): ("criterion",),
}


class UnusedParameters:
    """One fit for all values of parameters that the kernel, solver, metric or penalty ignores."""

    name = "unused parameters"
    checked_once = True
    classes = (
        "sklearn.svm.SVC",
        "sklearn.svm.SVR",
        "sklearn.svm.NuSVC",
        "sklearn.svm.NuSVR",
        "sklearn.kernel_ridge.KernelRidge",
        "sklearn.neural_network.MLPClassifier",
        "sklearn.neural_network.MLPRegressor",
        "sklearn.neighbors.KNeighborsClassifier",
        "sklearn.neighbors.KNeighborsRegressor",
        "sklearn.linear_model.LogisticRegression",
        "sklearn.tree.DecisionTreeClassifier",
        "sklearn.ensemble.RandomForestClassifier",
        "sklearn.ensemble.ExtraTreesClassifier",
    )
    fit_params = ("sample_weight",)

    def varies(self, estimator: Any) -> Collection[str] | None:
        require_proof("sklearn")
        if getattr(estimator, "metric_params", None):
            return None
        if hasattr(estimator, "l1_ratio"):  # Its "lbfgs" is not the perceptron's.
            return ("C",) if getattr(estimator, "penalty", "") is None else None
        for (choice, value), unused in _UNUSED.items():
            if getattr(estimator, choice, None) == value:
                return unused
        return None

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        sets = {
            same[0]: same for same in equal_apart_from(estimators, self.varies(estimators[0]) or ())
        }
        if len(sets) == len(estimators):
            return
        for first, fitted in split.fit(list(sets)):
            predictor = Predictor.of(fitted)
            yield from ((i, predictor) for i in sets[first])


class UnusedLimit(ABC):
    """The base of shortcuts in which one fit serves every limit that it stayed below."""

    parameter: str
    fit_params = ("sample_weight",)

    @abstractmethod
    def reached(self, model: Any) -> Iterable[int]:
        """How far parts of the fit went. The first is often enough, so it should be cheap."""

    def check(self, estimator: Any) -> None:
        """Decline if `reached` would not tell how far the fit went."""
        require_proof("sklearn")

    def limit(self, estimator: Any) -> float:
        limit = getattr(estimator, self.parameter)
        return math.inf if limit is None or limit < 0 else float(limit)

    def varies(self, estimator: Any) -> Collection[str] | None:
        self.check(estimator)
        return (self.parameter,)

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        limits = [self.limit(estimator) for estimator in estimators]
        highest = max(limits)
        if min(limits) == highest:
            return
        sets = equal_apart_from(estimators, [self.parameter])
        leaders = {max(same, key=limits.__getitem__): same for same in sets}
        # The sizes of one boosted fit are views of one model.
        below = lru_cache(8)(lambda model, limit: all(far < limit for far in self.reached(model)))
        for leader, fitted in split.fit([i for i in leaders if limits[i] == highest]):
            predictor = Predictor.of(fitted)
            for i in leaders[leader]:
                if limits[i] == highest or below(predictor.model, limits[i]):
                    yield i, predictor


class IterationLimit(UnusedLimit):
    """One fit for every `max_iter` that the solver converged within."""

    name = "iteration limit"
    checked_once = True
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

    def check(self, estimator: Any) -> None:
        super().check(estimator)
        hidden = getattr(estimator, "probability", "deprecated") not in ("deprecated", False)
        solver = getattr(estimator, "solver", None)
        hidden |= solver in ("newton-cholesky", "newton-cd", "newton-cd-gram")
        hidden |= solver == "auto" and estimator.l1_ratio != 0  # Then it picks one of those.
        if hidden:
            raise Declined("the fit runs a solver whose iterations it does not count")

    def reached(self, model: Any) -> Iterable[int]:
        return [int(np.max(model.n_iter_))]


class GradientBoostingDepth(UnusedLimit):
    """One gradient boosting fit for every `max_depth` that no tree reached."""

    name = "gradient boosting depth"
    parameter = "max_depth"
    classes = (
        "sklearn.ensemble.GradientBoostingClassifier",
        "sklearn.ensemble.GradientBoostingRegressor",
    )

    def check(self, estimator: Any) -> None:
        super().check(estimator)
        if estimator.ccp_alpha:
            raise Declined("pruning hides how deep a tree grew")

    def reached(self, model: Any) -> Iterable[int]:
        return (tree.tree_.max_depth for tree in model.estimators_.flat)


class HistogramBoostingDepth(UnusedLimit):
    """One histogram boosting fit for every `max_depth` that no tree reached."""

    name = "histogram boosting depth"
    parameter = "max_depth"
    classes = (
        "sklearn.ensemble.HistGradientBoostingClassifier",
        "sklearn.ensemble.HistGradientBoostingRegressor",
    )

    def reached(self, model: Any) -> Iterable[int]:
        return (tree.get_max_depth() for trees in model._predictors for tree in trees)


class XGBoostDepth(UnusedLimit):
    """One XGBoost fit for every `max_depth` that no tree reached."""

    name = "XGBoost depth"
    parameter = "max_depth"
    classes = XGBoostSize.classes

    def check(self, estimator: Any) -> None:
        XGBoostSize().check(estimator)
        # The exact method prunes after growing.
        usual = estimator.multi_strategy in (None, "one_output_per_tree")
        if not usual or estimator.tree_method not in (None, "auto", "hist"):
            raise Declined("the trees are not grown by hist, one for each output")

    def varies(self, estimator: Any) -> Collection[str] | None:
        return super().varies(estimator) if _is_depth(estimator.max_depth) else None

    def reached(self, model: Any) -> Iterable[int]:
        booster = model.get_booster()
        for rounds in (booster[:1], booster):
            # The dump indents a node by its depth.
            lines = "".join(rounds.get_dump()).splitlines()
            yield max(len(line) - len(line.lstrip("\t")) for line in lines)


class LightGBMDepth(UnusedLimit):
    """One LightGBM fit for every `max_depth` that no tree reached."""

    name = "LightGBM depth"
    parameter = "max_depth"
    classes = LightGBMSize.classes

    def check(self, estimator: Any) -> None:
        LightGBMSize().check(estimator)
        if estimator.num_leaves is None:
            raise Declined("the number of leaves follows from the depth")

    def varies(self, estimator: Any) -> Collection[str] | None:
        depth = estimator.max_depth
        valid = _is_depth(depth) or (isinstance(depth, Integral) and depth == -1)
        return super().varies(estimator) if valid else None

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
