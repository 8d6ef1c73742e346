"""Ridge under leave-one-out: one decomposition for every fold and every `alpha`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.base import clone
from sklearn.utils.validation import validate_data

from crossfold_workers.scoring.predictor import Predictor
from crossfold_workers.shortcuts.cache import KEPT_BYTES
from crossfold_workers.shortcuts.models.ridge import check_solver
from crossfold_workers.shortcuts.protocol import Declined, Products, Split, WholeData

MAX_MAGNIFICATION = 1e5
"""Rounding, magnified this much, stays a hundred times below the promised 1e-9."""


@dataclass(frozen=True)
class _Decomposition:
    basis: Any
    """The left singular vectors of the centred rows."""
    spectrum: Any
    """The squared singular values."""
    y: Any
    y_mean: Any
    projections: Any
    mean_leverage: float
    """A row's share in the intercept."""

    def prediction(self, row: int, alpha: float) -> Any:
        """For `row`, by the fit of all other rows. None where rounding could show."""
        shrinkage = self.spectrum / (self.spectrum + alpha)
        slack = 1 - self.mean_leverage - self.basis[row] ** 2 @ shrinkage
        if self.spectrum[0] + alpha >= MAX_MAGNIFICATION * slack * (self.spectrum[-1] + alpha):
            return None
        fitted = self.y_mean + (self.basis[row] * shrinkage) @ self.projections
        return self.y[row : row + 1] - (self.y[row] - fitted) / slack


class RidgeLeaveOneOut:
    name = "ridge leave-one-out"
    checked_once = True
    classes = ("sklearn.linear_model.Ridge",)
    fit_params = ("sample_weight",)  # Declined in `fit`, where the folds are known.

    def varies(self, estimator: Any) -> Collection[str] | None:
        try:
            check_solver(estimator)
        except Declined:
            return None  # "ridge penalty" gives the reason, whatever the folds are.
        return ("alpha",)

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        whole = split.whole
        if whole is None or not _leaves_one_out(whole):
            return
        if split.fit_params:
            raise Declined("fit is given sample_weight")
        key = (self.name, estimators[0].fit_intercept)
        parts = split.cache.get(key)
        if parts is None:
            parts = _decompose(estimators[0], whole, KEPT_BYTES)
            split.cache.put(key, parts or False, parts.basis.nbytes if parts else 0)
        if not parts:
            raise Declined("the data is sparse, float32, too large or far from zero, or y a column")
        for i, estimator in enumerate(estimators):
            if estimator.alpha > 0:
                result = parts.prediction(whole.queries[0][0], estimator.alpha)
                if result is not None:
                    yield i, Predictor(estimator, partial(_constant, result))


def _constant(result: Any, method: str, X: Any) -> Any:
    return result


def _leaves_one_out(whole: WholeData) -> bool:
    if [len(query) for query in whole.queries] != [1]:
        return False
    rows = np.shape(whole.y)[0]
    if len(whole.train) != rows - 1:
        return False
    return bool(np.bincount(np.append(whole.train, whole.queries[0]), minlength=rows).all())


def _decompose(estimator: Any, whole: WholeData, budget: int) -> _Decomposition | None:
    if sparse.issparse(whole.X):
        return None
    options = {"dtype": [np.float64, np.float32], "multi_output": True, "y_numeric": True}
    X, y = validate_data(clone(estimator), whole.X, whole.y, **options)
    # In single precision the plain fit's own rounding shows in the scores.
    if X.dtype != np.float64 or X.nbytes > budget // 2 or y.shape[1:] == (1,):
        return None
    # So it does for columns far from zero, such as timestamps, whose intercept cancels digits.
    spread = X.std(axis=0)
    if ((np.abs(X.mean(axis=0)) > MAX_MAGNIFICATION * spread) & (np.ptp(X, axis=0) > 0)).any():
        return None
    y = y.astype(np.float64)
    centred = estimator.fit_intercept
    y_mean = y.mean(axis=0) if centred else 0.0
    basis, singular, _ = linalg.svd(X - X.mean(axis=0) if centred else X, full_matrices=False)
    return _Decomposition(basis, singular**2, y, y_mean, basis.T @ (y - y_mean), centred / len(X))
