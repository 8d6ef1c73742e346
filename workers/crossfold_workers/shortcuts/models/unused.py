"""Parameters that the chosen kernel, solver or metric never reads."""

from collections.abc import Collection, Sequence
from typing import Any

from crossfold_workers.scoring.predictor import Predictor
from crossfold_workers.shortcuts.models.twins import twins
from crossfold_workers.shortcuts.protocol import Products, Split
from crossfold_workers.shortcuts.versions import require_proof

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
}


class UnusedParameters:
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
    )
    fit_params = ("sample_weight",)

    def varies(self, estimator: Any) -> Collection[str] | None:
        require_proof("sklearn")
        if getattr(estimator, "metric_params", None):
            return None
        for (choice, value), unused in _UNUSED.items():
            if getattr(estimator, choice, None) == value:
                return unused
        return None

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        sets = {same[0]: same for same in twins(estimators, self.varies(estimators[0]) or ())}
        if len(sets) == len(estimators):
            return
        for first, fitted in split.fit(list(sets)):
            predictor = Predictor.of(fitted)
            yield from ((i, predictor) for i in sets[first])
