"""The limits on a tree's growth, with every fraction turned into a number."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

NO_SPLIT = 2**31 - 1
"""As `min_samples_split`, this gives trees of one leaf."""


class Limits(NamedTuple):
    """A tree tries to split the nodes above `depth` that hold at least `rows` rows."""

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

    def looseness(self) -> tuple[float, int]:
        return self.depth, -self.rows


def _count_features(wanted: Any, total: int) -> int:
    if wanted is None or isinstance(wanted, Integral):
        return int(wanted or total)
    if isinstance(wanted, str):
        return max(1, int(np.sqrt(total) if wanted == "sqrt" else np.log2(total)))
    return max(1, int(wanted * total))
