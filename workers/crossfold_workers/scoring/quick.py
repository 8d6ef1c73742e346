"""Score one fold by formula, or decline wherever scikit-learn might do anything else."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from crossfold_workers.scoring.formulas import FORMULAS, METHODS, Array, Tally, Truth
from crossfold_workers.scoring.predictor import Predictor
from crossfold_workers.versions import proved_on

QuickScorer = Callable[[Any, Any], float | None]

# These end in a subtraction, so near zero they would share few digits with scikit-learn.
_CANCELLING = ("r2", "explained_variance", "matthews_corrcoef")
_NEAR_ZERO = 2e-3
_HUGE = 1e4
"""Beyond this size, their last digit could differ from scikit-learn's by more than 1e-9."""


def quick_scorer(
    formula: str, positive: Any, y_true: Any, sample_weight: Any | None
) -> QuickScorer | None:
    """A function of (model, X) for one fold. Either step gives None to ask for the real scorer."""
    if formula not in FORMULAS or not proved_on("sklearn"):
        return None
    reads_numbers = FORMULAS[formula].reads == "numbers"
    y = _numbers(y_true) if reads_numbers else _labels(y_true)
    if y is None:
        return None
    weights = np.ones(len(y)) if sample_weight is None else _numbers(sample_weight)
    if weights is None or len(weights) != len(y) or weights.min() <= 0 or _is_narrow(weights):
        return None
    tally = Tally(weights.astype(np.float64))
    if reads_numbers:
        if formula in _CANCELLING and np.ptp(y.astype(float)) <= 1e-6 * abs(y).max():
            return None
        return _NumberScorer(formula, Truth(y.astype(np.float64)), tally)
    classes, codes = np.unique(y, return_inverse=True)
    position = _positive_position(formula, positive, classes.tolist())
    if position is None or (len(classes) < 2 and formula != "accuracy"):
        return None
    scorer = _LabelScorer if FORMULAS[formula].reads == "labels" else _ResponseScorer
    return scorer(formula, Truth(codes, len(classes), position), tally, classes)


def _positive_position(formula: str, positive: Any, classes: list[Any]) -> int | None:
    if len(classes) != 2:
        needs_two = formula == "roc_auc" or (
            FORMULAS[formula].has_positive and FORMULAS[formula].reads == "labels"
        )
        return None if needs_two or positive is not None else 1
    if not FORMULAS[formula].has_positive:
        return 1 if positive is None or formula == "roc_auc" else None
    if positive is None and formula == "neg_brier_score":
        return None if isinstance(classes[0], str) else 1
    positive = 1 if positive is None else positive
    return classes.index(positive) if positive in classes else None


def _column(values: Any) -> Array | None:
    if isinstance(values, list):
        if len(set(map(type, values))) != 1 or not np.isscalar(values[0]):
            return None
    elif type(values) is not np.ndarray and not hasattr(values, "iloc"):
        return None
    array = np.asarray(values)
    return array if array.ndim == 1 and len(array) else None


def _numbers(values: Any) -> Array | None:
    array = _column(values)
    if array is None or array.dtype.kind not in "iuf" or array.itemsize > 8:
        return None
    return array if np.isfinite(array).all() else None


def _labels(values: Any) -> Array | None:
    array = _column(values)
    if array is None or array.dtype.kind in "biuU":
        return array
    if array.dtype.kind == "f":
        return array if abs(array).max() < 2**31 and (array == array.round()).all() else None
    is_text = array.dtype == object and set(map(type, array.tolist())) <= {str, np.str_}
    return array.astype(str) if is_text else None


def _is_narrow(array: Array) -> bool:
    return array.dtype.kind == "f" and array.dtype != np.float64


@dataclass(frozen=True)
class _Scorer:
    """One formula, ready to score models on one fold."""

    name: str
    truth: Truth
    tally: Tally

    def __call__(self, model: Predictor, X: Any) -> float | None:
        formula = FORMULAS[self.name]
        method = next((name for name in METHODS[formula.reads] if hasattr(model, name)), None)
        predictions = self.read(model, method, X) if method else None
        if predictions is None or predictions.shape[-1] != len(self.truth.values):
            return None
        with np.errstate(all="ignore"):
            score = float(formula.score(self.truth, predictions, self.tally)[0])
        if self.name in _CANCELLING and not _NEAR_ZERO <= abs(score) <= _HUGE:
            return None
        return score if math.isfinite(score) else None

    def read(self, model: Predictor, method: str, X: Any) -> Array | None:
        raise NotImplementedError


@dataclass(frozen=True)
class _NumberScorer(_Scorer):
    """Scores the numbers that a regressor predicts."""

    def read(self, model: Predictor, method: str, X: Any) -> Array | None:
        predicted = _numbers(model.predict(X))
        # For any other predictions, scikit-learn may compute in float32.
        return predicted if predicted is not None and predicted.dtype == np.float64 else None


@dataclass(frozen=True)
class _LabelScorer(_Scorer):
    """Scores the labels that a classifier predicts."""

    classes: Array

    def read(self, model: Predictor, method: str, X: Any) -> Array | None:
        classes, predicted = self.classes, _labels(model.predict(X))
        if predicted is None or (predicted.dtype.kind == "U") != (classes.dtype.kind == "U"):
            return None
        codes = np.minimum(classes.searchsorted(predicted), len(classes) - 1)
        known = classes[codes] == predicted
        if not known.all():
            return np.where(known, codes, -1) if self.name == "accuracy" else None
        if self.name.startswith("precision") and not np.bincount(codes, None, len(classes)).all():
            return None
        if FORMULAS[self.name].has_positive and not _has_classes(model, classes):
            return None
        return codes


@dataclass(frozen=True)
class _ResponseScorer(_Scorer):
    """Scores a classifier's probabilities or decision values."""

    classes: Array

    def read(self, model: Predictor, method: str, X: Any) -> Array | None:
        if not _has_classes(model, self.classes) or not is_classifier(model):
            return None
        response, n_classes = getattr(model, method)(X), len(self.classes)
        is_margin = method == "decision_function" and n_classes == 2
        shape = (len(self.truth.values),) if is_margin else (len(self.truth.values), n_classes)
        if type(response) is not np.ndarray or response.shape != shape:
            return None
        if response.dtype.kind != "f" or not np.isfinite(response).all():
            return None
        if FORMULAS[self.name].reads == "probabilities" and not _are_probabilities(response):
            return None
        if is_margin:
            return response[None] if self.truth.positive else -response[None]
        return response.T[self.truth.positive, None] if n_classes == 2 else response.T


def _has_classes(model: Predictor, classes: Array) -> bool:
    fitted = _labels(getattr(model, "classes_", None))
    return fitted is not None and bool(fitted.tolist() == classes.tolist())


def _are_probabilities(response: Array) -> bool:
    if _is_narrow(response) or response.min() < 0 or response.max() > 1:
        return False
    return bool(abs(response.sum(axis=1) - 1).max() < 1e-9)
