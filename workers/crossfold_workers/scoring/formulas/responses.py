"""Metrics of probabilities or decision values, shaped (..., classes, rows) like `Truth.members`.

Ranking metrics are sums over pairs of rows. Here each row carries its share of those pairs, so
they are exact for `tally.weights` and right to first order for weightings near them.
"""

from typing import Any

import numpy as np

from crossfold_workers.scoring.formulas.labels import average_classes
from crossfold_workers.scoring.formulas.tally import Array, Tally, Truth, flatten, ratio

_EPSILON = np.finfo(np.float64).eps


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
