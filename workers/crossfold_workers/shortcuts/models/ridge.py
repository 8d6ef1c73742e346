"""Ridge: one Gram matrix for every `alpha`, and one decomposition for all of leave-one-out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.base import clone, is_classifier
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import validate_data

from crossfold_workers.scoring.predictor import Predictor
from crossfold_workers.shortcuts.cache import KEPT_BYTES
from crossfold_workers.shortcuts.protocol import Declined, Products, Split, WholeData, require_proof

FEWEST_FITS = 3
"""The Gram matrix is computed twice: here, and by the plain fit that checks it."""
MAX_MAGNIFICATION = 1e5
"""Rounding, magnified this much, stays a hundred times below the promised 1e-9."""


def _check_solver(estimator: Any) -> None:
    require_proof("sklearn")
    if estimator.solver not in ("auto", "cholesky") or estimator.positive:
        raise Declined("the solver is not Cholesky")
    if not isinstance(estimator.alpha, Real):
        raise Declined("each target has an alpha of its own")
    if not estimator.copy_X:
        raise Declined("copy_X is off")


class RidgePenalty:
    """Every `alpha` of a ridge model on one fold, from one Gram matrix."""

    name = "ridge penalty"
    checked_once = True
    classes = ("sklearn.linear_model.Ridge", "sklearn.linear_model.RidgeClassifier")
    fit_params = ("sample_weight",)

    def varies(self, estimator: Any) -> Collection[str] | None:
        _check_solver(estimator)
        return ("alpha",)

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        if len(estimators) < FEWEST_FITS:
            return
        if sparse.issparse(split.X):
            raise Declined("the input is sparse")
        if is_classifier(estimators[0]) and np.ndim(split.y) > 1:
            raise Declined("there are several outputs")
        model = clone(max(estimators, key=lambda e: e.alpha))
        model.fit(split.X, split.y, **split.fit_params)
        equations = _Equations(model, split)
        # Equal to the last bit, or ill-conditioning could magnify the difference.
        try:
            exact = np.array_equal(equations.solve(model.alpha)[0], model.coef_)
        except linalg.LinAlgError:
            raise Declined("the equations are singular") from None
        if not exact:
            raise Declined("it does not reproduce the plain fit to the last digit")
        queries = {id(X): validate_data(model, X, reset=False) for X in split.queries}
        for i, estimator in enumerate(estimators):
            try:
                solution = equations.solve(estimator.alpha)
            except linalg.LinAlgError:
                continue  # The plain fit turns to another solver.
            yield i, Predictor(model, partial(_answer, model, *solution, queries))


class _Equations:
    """The normal equations without the penalty, built step for step as scikit-learn builds them."""

    def __init__(self, model: Any, split: Split) -> None:
        X = check_array(split.X, dtype=[np.float64, np.float32], copy=True)
        y, weights = _targets(model, split, X.dtype)
        self._x_mean, self._y_mean = np.zeros(X.shape[1], X.dtype), X.dtype.type(0)
        if model.fit_intercept:
            self._x_mean, self._y_mean = (np.average(a, 0, weights) for a in (X, y))
            X -= self._x_mean
            y -= self._y_mean
        y = y.reshape(len(y), -1)
        if weights is not None:
            roots = np.sqrt(weights)[:, None]
            X, y = X * roots, y * roots
        self._wide = X if X.shape[1] > len(X) else None
        self._gram, self._right = (X.T @ X, X.T @ y) if self._wide is None else (X @ X.T, y)

    def solve(self, alpha: float) -> tuple[Any, Any]:
        """The coefficients and the intercept."""
        matrix = self._gram.copy()
        matrix.flat[:: len(matrix) + 1] += matrix.dtype.type(alpha)
        solution = linalg.solve(matrix, self._right, assume_a="pos", overwrite_a=True)
        coef = (solution if self._wide is None else self._wide.T @ solution).T
        coef = coef.ravel() if len(coef) == 1 else coef
        return coef, self._y_mean - self._x_mean @ coef.T


def _targets(model: Any, split: Split, dtype: Any) -> tuple[Any, Any]:
    y, weights = split.y, split.fit_params.get("sample_weight")
    if is_classifier(model):
        weights = np.asarray(np.ones(len(y)) if weights is None else weights, dtype)
        if model.class_weight:
            weights = weights * compute_sample_weight(model.class_weight, y)
        y = LabelBinarizer(neg_label=-1).fit_transform(y)
    return np.array(y, dtype), None if weights is None else np.asarray(weights, dtype)


def _answer(
    model: Any, coef: Any, intercept: Any, queries: dict[int, Any], method: str, X: Any
) -> Any:
    scores = queries[id(X)] @ coef.T + intercept
    if method == "predict" and is_classifier(model):
        return model.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]
    return scores


@dataclass(frozen=True)
class _Decomposition:
    """The singular value decomposition of all rows, which gives leave-one-out predictions."""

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
    """Every `alpha` of Ridge on every leave-one-out fold, from one decomposition."""

    name = "ridge leave-one-out"
    checked_once = True
    classes = ("sklearn.linear_model.Ridge",)
    fit_params = ("sample_weight",)  # Declined in `fit`, where the folds are known.

    def varies(self, estimator: Any) -> Collection[str] | None:
        try:
            _check_solver(estimator)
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
