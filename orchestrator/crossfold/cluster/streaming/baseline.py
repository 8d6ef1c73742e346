"""scikit-learn's models that ignore the features, learning a partition at a time."""

from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor


class _Running:
    """Fits anew each time, on a few weighted rows that stand for all seen so far."""

    def partial_fit(self: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        if hasattr(self, "seen_"):
            y, weights = np.append(self.seen_[0], y), np.append(self.seen_[1], weights)
        if weights.any():
            self.seen_ = y, weights = self._condense(y, weights)
            self.fit(y, y, weights)
        return self


class RunningClassifier(_Running, DummyClassifier):  # type: ignore[misc]
    def _condense(self, y: Any, weights: Any) -> tuple[Any, Any]:
        classes, codes = np.unique(y, return_inverse=True)
        return classes, np.bincount(codes, weights)


class RunningRegressor(_Running, DummyRegressor):  # type: ignore[misc]
    def _condense(self, y: Any, weights: Any) -> tuple[Any, Any]:
        return np.average(y, weights=weights, keepdims=True), weights.sum(keepdims=True)
