"""Metrics of predicted class codes, shaped (..., rows)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from crossfold_workers.scoring.formulas.tally import Array, Tally, Truth, ratio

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
