"""What a formula is given: the true values, and a way to add up over rows."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Truth:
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
