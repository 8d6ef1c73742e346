"""The common metrics in NumPy, without the validation that dominates a cheap fit."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from math import inf
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_EPSILON = np.finfo(np.float64).eps


@dataclass(frozen=True)
class Truth:
    """The true values of the rows that are scored."""

    values: Array
    """Numbers, or class codes from 0."""
    n_classes: int = 0
    positive: int = 1

    @cached_property
    def members(self) -> Array:
        """Classes x rows: who belongs where. Of two classes, only the positive one."""
        classes = [self.positive] if self.n_classes == 2 else range(self.n_classes)
        return np.asarray(self.values == np.array(classes)[:, None])


class Tally:
    """Weighted sums over rows, which are the last axis.

    That axis is replaced by one with an entry for each weighting. Here there is one; a subclass
    that sums under many weightings makes every formula give as many scores at once.
    """

    def __init__(self, weights: Array) -> None:
        self.weights = weights

    @cached_property
    def size(self) -> Array:
        return self.sum(np.ones(len(self.weights)))

    def sum(self, values: Array) -> Array:
        return np.asarray((values * self.weights).sum(axis=-1, keepdims=True))

    def sum_by(self, codes: Array, n_codes: int, values: Any = 1.0) -> Array:
        """A sum for each code, along the second last axis."""
        return add_up(codes, n_codes, values * self.weights)[..., None]

    def mean(self, values: Array) -> Array:
        return np.asarray(self.sum(values) / self.size)


def add_up(codes: Array, n_codes: int, values: Array) -> Array:
    """`np.bincount` along the last axis."""
    if codes.ndim == values.ndim == 1:
        return np.bincount(codes, values, n_codes)
    codes, values = np.broadcast_arrays(codes, values)
    leading = codes.shape[:-1]
    sums = np.bincount(
        flatten(codes, n_codes).ravel(), values.ravel(), math.prod(leading) * n_codes
    )
    return sums.reshape(*leading, n_codes)


def flatten(positions: Array, length: int) -> Array:
    """Positions along a last axis of `length`, as positions in the flattened array."""
    leading = positions.shape[:-1]
    return positions + np.arange(0, math.prod(leading) * length, length).reshape(*leading, 1)


def ratio(top: Array, bottom: Array) -> Array:
    """Zero where both are zero, as in scikit-learn."""
    return np.asarray(top / (bottom + (bottom == 0)))


# Metrics of predicted class codes, shaped (..., rows).

# Correct, actual and predicted weight of a class -> its score.
PER_CLASS: dict[str, Callable[[Array, Array, Array], Array]] = {
    "precision": lambda correct, actual, predicted: ratio(correct, predicted),
    "recall": lambda correct, actual, predicted: ratio(correct, actual),
    "f1": lambda correct, actual, predicted: ratio(2 * correct, actual + predicted),
    "jaccard": lambda correct, actual, predicted: ratio(correct, actual + predicted - correct),
}


def _counts(truth: Truth, codes: Array, tally: Tally) -> tuple[Array, Array, Array]:
    return (
        tally.sum_by(truth.values, truth.n_classes, codes == truth.values),
        tally.sum_by(truth.values, truth.n_classes),
        tally.sum_by(codes, truth.n_classes),
    )


def average_classes(scores: Array, weights: Array) -> Any:
    return (scores * weights).sum(axis=-2) / weights.sum(axis=-2)


def accuracy(truth: Truth, codes: Array, tally: Tally) -> Any:
    return tally.mean(codes == truth.values)


def balanced_accuracy(truth: Truth, codes: Array, tally: Tally) -> Any:
    correct, actual, _ = _counts(truth, codes, tally)
    return average_classes(ratio(correct, actual), actual > 0)


def averaged(name: str, average: str, truth: Truth, codes: Array, tally: Tally) -> Any:
    if average == "micro":
        return PER_CLASS[name](tally.sum(codes == truth.values), tally.size, tally.size)
    correct, actual, predicted = _counts(truth, codes, tally)
    scores = PER_CLASS[name](correct, actual, predicted)
    if average == "binary":
        return scores[..., truth.positive, :]
    return average_classes(scores, actual if average == "weighted" else actual + predicted > 0)


def matthews(truth: Truth, codes: Array, tally: Tally) -> Any:
    correct, actual, predicted = _counts(truth, codes, tally)

    def spread(counts: Array) -> Any:
        return counts.sum(axis=-2) ** 2 - (counts**2).sum(axis=-2)

    covariance = correct.sum(axis=-2) * tally.size - (actual * predicted).sum(axis=-2)
    scale = np.sqrt(spread(actual) * spread(predicted))
    return ratio(covariance * (scale > 0), scale)


# Metrics of predicted numbers, shaped (..., rows). Errors are negated, as by a scorer.


def squared_error(truth: Truth, predicted: Array, tally: Tally) -> Any:
    return -tally.mean((truth.values - predicted) ** 2)


def root_squared_error(truth: Truth, predicted: Array, tally: Tally) -> Any:
    return -np.sqrt(-squared_error(truth, predicted, tally))


def squared_log_error(truth: Truth, predicted: Array, tally: Tally) -> Any:
    return squared_error(Truth(np.log1p(truth.values)), np.log1p(predicted), tally)


def root_squared_log_error(truth: Truth, predicted: Array, tally: Tally) -> Any:
    return -np.sqrt(-squared_log_error(truth, predicted, tally))


def absolute_error(truth: Truth, predicted: Array, tally: Tally) -> Any:
    return -tally.mean(abs(truth.values - predicted))


def percentage_error(truth: Truth, predicted: Array, tally: Tally) -> Any:
    return -tally.mean(abs(truth.values - predicted) / np.maximum(abs(truth.values), _EPSILON))


def _scatter(values: Array, tally: Tally) -> Any:
    """The sum of squares about the mean. Centring first keeps a large mean from cancelling."""
    centred = values - (values * tally.weights).sum(axis=-1, keepdims=True) / tally.weights.sum()
    return tally.sum(centred**2) - tally.sum(centred) ** 2 / tally.size


def r2(truth: Truth, predicted: Array, tally: Tally) -> Any:
    return 1 - tally.sum((truth.values - predicted) ** 2) / _scatter(truth.values, tally)


def explained_variance(truth: Truth, predicted: Array, tally: Tally) -> Any:
    return 1 - _scatter(truth.values - predicted, tally) / _scatter(truth.values, tally)


# Metrics of probabilities or decision values, shaped (..., classes, rows) like `Truth.members`.
# Ranking metrics are sums over pairs of rows. Here each row carries its share of those pairs, so
# they are exact for `tally.weights` and right to first order for weightings near them.


def log_loss(truth: Truth, probabilities: Array, tally: Tally) -> Any:
    others = 1 - probabilities if truth.n_classes == 2 else 0
    given = np.where(truth.members, probabilities, others).sum(axis=-2)
    return tally.mean(np.log(given.clip(_EPSILON, 1 - _EPSILON)))


def brier(truth: Truth, probabilities: Array, tally: Tally) -> Any:
    errors = (truth.members - probabilities) ** 2
    if truth.n_classes == 2:
        # Both classes have the same error, but scikit-learn rounds each apart.
        errors = (errors + (~truth.members - (1 - probabilities)) ** 2) / 2
    return -tally.mean(errors.sum(axis=-2))


class _Ranking:
    """Weight at each distinct response, lowest first along the last axis."""

    def __init__(self, response: Array) -> None:
        n_rows = response.shape[-1]
        order = flatten(response.argsort(axis=-1), n_rows)
        ordered = response.take(order)
        steps = np.zeros(response.shape, np.intp)
        (ordered[..., 1:] != ordered[..., :-1]).cumsum(axis=-1, out=steps[..., 1:])
        levels = np.empty(response.size, np.intp)
        levels[order] = flatten(steps, n_rows)
        self.levels = levels.reshape(response.shape)
        """Where each row stands in a flattened array of levels."""

    def weigh(self, weights: Array) -> Array:
        spread = np.empty(self.levels.shape)
        spread[...] = weights
        return np.bincount(self.levels.ravel(), spread.ravel(), spread.size).reshape(spread.shape)


def _from_top(values: Array) -> Array:
    return values[..., ::-1].cumsum(axis=-1)[..., ::-1]


def roc_auc(average: str, truth: Truth, response: Array, tally: Tally) -> Any:
    members, ranking = truth.members, _Ranking(response)
    inside, outside = (ranking.weigh(side * tally.weights) for side in (members, ~members))
    beaten = outside.cumsum(axis=-1) - outside / 2
    beaten_by = _from_top(inside) - inside / 2
    right_pairs = np.where(members, beaten.take(ranking.levels), beaten_by.take(ranking.levels))
    # Both rows of a pair count it.
    right = tally.sum(right_pairs) - (inside * beaten).sum(axis=-1, keepdims=True)
    actual = tally.sum(members)
    scores = ratio(right, actual * tally.sum(~members))
    return average_classes(scores, actual if average == "weighted" else actual > 0)


def average_precision(truth: Truth, response: Array, tally: Tally) -> Any:
    members, ranking = truth.members, _Ranking(response)
    inside = ranking.weigh(members * tally.weights)
    selected = _from_top(ranking.weigh(tally.weights))
    precision = ratio(_from_top(inside), selected)
    # A row also moves the precision of each member at or below it. These shifts sum to zero.
    reach = ratio(inside, selected)
    gain = (precision + reach.cumsum(axis=-1)).take(ranking.levels)
    loss = (reach * precision).cumsum(axis=-1).take(ranking.levels)
    actual = tally.sum(members)
    return average_classes(ratio(tally.sum(members * gain - loss), actual), actual > 0)


Reads = Literal["numbers", "labels", "probabilities", "ranking"]

METHODS: dict[Reads, tuple[str, ...]] = {
    "numbers": ("predict",),
    "labels": ("predict",),
    "probabilities": ("predict_proba",),
    "ranking": ("decision_function", "predict_proba"),
}


@dataclass(frozen=True)
class Formula:
    """How one of scikit-learn's named scorers is computed."""

    score: Callable[[Truth, Array, Tally], Array]
    """The signed score for each weighting. Leading axes of the predictions are kept."""
    reads: Reads
    bounds: tuple[float, float] = (0, 1)
    has_positive: bool = False
    """Whether it depends on which of two classes is the positive one."""


_LOSS = (-inf, 0)

FORMULAS: dict[str, Formula] = {
    "accuracy": Formula(accuracy, "labels"),
    "balanced_accuracy": Formula(balanced_accuracy, "labels"),
    "matthews_corrcoef": Formula(matthews, "labels", (-1, 1)),
    **{
        name: Formula(partial(averaged, name, "binary"), "labels", has_positive=True)
        for name in PER_CLASS
    },
    **{
        f"{name}_{average}": Formula(partial(averaged, name, average), "labels")
        for name in PER_CLASS
        for average in ("macro", "micro", "weighted")
    },
    "roc_auc": Formula(partial(roc_auc, "macro"), "ranking"),
    "roc_auc_ovr": Formula(partial(roc_auc, "macro"), "probabilities"),
    "roc_auc_ovr_weighted": Formula(partial(roc_auc, "weighted"), "probabilities"),
    "average_precision": Formula(average_precision, "ranking", has_positive=True),
    "neg_log_loss": Formula(log_loss, "probabilities", _LOSS),
    "neg_brier_score": Formula(brier, "probabilities", _LOSS, has_positive=True),
    "r2": Formula(r2, "numbers", (-inf, 1)),
    "explained_variance": Formula(explained_variance, "numbers", (-inf, 1)),
    "neg_mean_squared_error": Formula(squared_error, "numbers", _LOSS),
    "neg_root_mean_squared_error": Formula(root_squared_error, "numbers", _LOSS),
    "neg_mean_squared_log_error": Formula(squared_log_error, "numbers", _LOSS),
    "neg_root_mean_squared_log_error": Formula(root_squared_log_error, "numbers", _LOSS),
    "neg_mean_absolute_error": Formula(absolute_error, "numbers", _LOSS),
    "neg_mean_absolute_percentage_error": Formula(percentage_error, "numbers", _LOSS),
}
