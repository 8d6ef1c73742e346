"""scikit-learn's rules for a tree: the limits on its growth, and the rows that a forest draws."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

NO_SPLIT = 2**31 - 1
"""As `min_samples_split`, this gives trees of one leaf."""


class Limits(NamedTuple):
    """The limits on a tree's growth, with every fraction turned into a number.

    A tree tries to split the nodes above `depth` that hold at least `rows` rows.
    """

    depth: float
    rows: int
    features: int
    leaf_rows: int

    @classmethod
    def of(cls, estimator: Any, shape: tuple[int, int]) -> "Limits":
        def count(rows: Any) -> int:
            return int(rows) if isinstance(rows, Integral) else math.ceil(rows * shape[0])

        leaf_rows = count(estimator.min_samples_leaf)
        rows = max(count(estimator.min_samples_split), 2 * leaf_rows)
        features = _count_features(estimator.max_features, shape[1])
        return cls(estimator.max_depth or math.inf, rows, features, leaf_rows)

    def draws_like(self, other: "Limits") -> bool:
        """Whether both choose the same split in any node that both try."""
        return (self.features, self.leaf_rows) == (other.features, other.leaf_rows)

    def looseness(self) -> tuple[float, int]:
        return self.depth, -self.rows


def _count_features(wanted: Any, total: int) -> int:
    if wanted is None or isinstance(wanted, Integral):
        return int(wanted or total)
    if isinstance(wanted, str):
        return max(1, int(np.sqrt(total) if wanted == "sqrt" else np.log2(total)))
    return max(1, int(wanted * total))


class Bootstrap:
    """Draws rows for trees as a fitted forest does, whose weights are the rows' chances."""

    def __init__(self, forest: Any) -> None:
        self._n_rows, self._draws = forest._n_samples, forest._n_samples_bootstrap
        self._rng = np.random.RandomState()
        self._bounds = None
        if (weights := forest._sample_weight) is not None:
            self._bounds = (weights / np.sum(weights)).astype(np.float64).cumsum()
            self._bounds /= self._bounds[-1]

    def counts(self, seed: int) -> Any:
        """How often the tree with this seed gets each row."""
        self._rng.seed(seed)
        if self._bounds is None:
            rows = self._rng.randint(0, self._n_rows, self._draws)
        else:
            # The rows of `RandomState.choice`, which are found sooner in order.
            rows = self._bounds.searchsorted(np.sort(self._rng.random_sample(self._draws)), "right")
        return np.bincount(rows, minlength=self._n_rows)
