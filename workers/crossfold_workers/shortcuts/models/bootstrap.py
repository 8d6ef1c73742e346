"""The rows that a forest draws for each of its trees."""

from typing import Any

import numpy as np


class Bootstrap:
    """Draws as a fitted forest does, whose weights are the chances of its rows."""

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
