"""scikit-learn's scorer names, and the formula for each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Literal

from crossfold_workers.scoring.formulas import labels, numbers, responses
from crossfold_workers.scoring.formulas.tally import Array, Tally, Truth

Reads = Literal["numbers", "labels", "probabilities", "ranking"]

METHODS: dict[Reads, tuple[str, ...]] = {
    "numbers": ("predict",),
    "labels": ("predict",),
    "probabilities": ("predict_proba",),
    "ranking": ("decision_function", "predict_proba"),
}


@dataclass(frozen=True)
class Formula:
    score: Callable[[Truth, Array, Tally], Array]
    """The signed score for each weighting. Leading axes of the predictions are kept."""
    reads: Reads
    bounds: tuple[float, float] = (0, 1)
    has_positive: bool = False
    """Whether it depends on which of two classes is the positive one."""


_LOSS = (-inf, 0)

FORMULAS: dict[str, Formula] = {
    "accuracy": Formula(labels.accuracy, "labels"),
    "balanced_accuracy": Formula(labels.balanced_accuracy, "labels"),
    "matthews_corrcoef": Formula(labels.matthews, "labels", (-1, 1)),
    **{
        name: Formula(partial(labels.averaged, name, "binary"), "labels", has_positive=True)
        for name in labels.PER_CLASS
    },
    **{
        f"{name}_{average}": Formula(partial(labels.averaged, name, average), "labels")
        for name in labels.PER_CLASS
        for average in ("macro", "micro", "weighted")
    },
    "roc_auc": Formula(partial(responses.roc_auc, "macro"), "ranking"),
    "roc_auc_ovr": Formula(partial(responses.roc_auc, "macro"), "probabilities"),
    "roc_auc_ovr_weighted": Formula(partial(responses.roc_auc, "weighted"), "probabilities"),
    "average_precision": Formula(responses.average_precision, "ranking", has_positive=True),
    "neg_log_loss": Formula(responses.log_loss, "probabilities", _LOSS),
    "neg_brier_score": Formula(responses.brier, "probabilities", _LOSS, has_positive=True),
    "r2": Formula(numbers.r2, "numbers", (-inf, 1)),
    "explained_variance": Formula(numbers.explained_variance, "numbers", (-inf, 1)),
    "neg_mean_squared_error": Formula(numbers.squared_error, "numbers", _LOSS),
    "neg_root_mean_squared_error": Formula(numbers.root_squared_error, "numbers", _LOSS),
    "neg_mean_squared_log_error": Formula(numbers.squared_log_error, "numbers", _LOSS),
    "neg_root_mean_squared_log_error": Formula(numbers.root_squared_log_error, "numbers", _LOSS),
    "neg_mean_absolute_error": Formula(numbers.absolute_error, "numbers", _LOSS),
    "neg_mean_absolute_percentage_error": Formula(numbers.percentage_error, "numbers", _LOSS),
}
