"""The arrays that the compiled loops work in. They allocate none themselves."""

from typing import Any, NamedTuple

import numpy as np

GINI, ENTROPY, SQUARED_ERROR = range(3)
LEAF = -1

NODE = np.dtype(
    [(name, np.int64) for name in ("left_child", "right_child", "feature", "n_node_samples")]
    + [(name, np.float64) for name in ("threshold", "impurity", "weighted_n_node_samples")]
    + [("depth", np.int64)]
)
"""A node, with scikit-learn's names. A leaf's feature and threshold mean nothing."""
WAITING = np.dtype(
    [(name, np.int64) for name in ("start", "end", "depth", "constants", "right_of", "squares")]
    + [("impurity", np.float64)]
)
"""A node that is still to be grown."""


class Rules(NamedTuple):
    """A tree's settings, with every fraction turned into a number."""

    criterion: int
    at_random: bool
    depth: int
    rows: int
    features: int
    leaf_rows: int
    leaf_weight: float
    least_gain: float


class Bag(NamedTuple):
    """What one tree learns from."""

    targets: Any
    weights: Any
    terms: Any
    """Per row, what it adds to the first sum, and then to the second or else its class."""
    features: Any

    @classmethod
    def of(cls, targets: Any, n_features: int) -> "Bag":
        n = len(targets)
        weights, terms = np.empty(n, np.int64), np.empty((n, 2), np.int64)
        return cls(targets, weights, terms, np.empty(n_features, np.uint32))


class Rows(NamedTuple):
    """Rows on their way down a tree. Those of a node lie together in `order`."""

    order: Any
    place: Any
    """Each row's position in `order`."""
    found: Any
    ranks: Any
    """Of the rows in `found`."""

    @classmethod
    def of(cls, n_rows: int) -> "Rows":
        return cls(*(np.empty(n_rows + 1, np.uint32) for _ in cls._fields))


class Bins(NamedTuple):
    """Sums by rank. They and the bitmaps are zero again after each column."""

    sums: Any
    occupied: Any
    bits: Any
    words: Any
    sides: Any
    """The sums to the left and right of one split."""
    xlogx: Any
    """x log2 x for each whole weight, if entropy is the criterion."""

    @classmethod
    def of(cls, n_levels: int, width: int) -> "Bins":
        return cls(
            np.zeros((n_levels, width), np.int64),
            np.empty(n_levels + 1, np.uint32),
            np.zeros(n_levels // 64 + 1, np.int64),
            np.zeros(n_levels // 4096 + 1, np.int64),
            np.empty((2, width), np.int64),
            np.zeros(1),
        )

    def with_logarithms(self, heaviest: int) -> "Bins":
        if heaviest < len(self.xlogx):
            return self
        weights = np.arange(heaviest + 1.0)
        return self._replace(xlogx=weights * np.log2(np.maximum(weights, 1)))


class Nodes(NamedTuple):
    """Room for the largest tree. Only the part that a tree reaches takes memory."""

    nodes: Any
    values: Any
    spans: Any
    """Per node, where the rows sent down to it start and end."""
    waiting: Any
    waiting_sums: Any

    @classmethod
    def of(cls, n_rows: int, n_values: int, width: int) -> "Nodes":
        return cls(
            np.empty(2 * n_rows, NODE),
            np.empty((2 * n_rows, n_values)),
            np.empty((2 * n_rows, 2), np.int64),
            np.empty(n_rows + 1, WAITING),
            np.empty((n_rows + 1, width), np.int64),
        )
