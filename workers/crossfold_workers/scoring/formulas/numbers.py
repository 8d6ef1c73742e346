"""Metrics of predicted numbers, shaped (..., rows). Errors are negated, as by a scorer."""

from typing import Any

import numpy as np

from crossfold_workers.scoring.formulas.tally import Array, Tally, Truth

_EPSILON = np.finfo(np.float64).eps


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
