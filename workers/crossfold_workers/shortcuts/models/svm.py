"""Support vector machines: distances once per fold, and a kernel once per `gamma`."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from hashlib import sha256
from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import validate_data

from crossfold_workers.scoring.predictor import Predictor
from crossfold_workers.shortcuts.protocol import Declined, Products, Split, require_proof

TRIAL_ROWS = 300
SHRINKS_TO = 0.7
"""The share of support vectors falls as rows are added to the trial's."""
MOST_VOTERS = 50
"""Votes take memory for each pair of classes."""


class Kernel:
    """Support vector machines that share distances and precomputed kernels."""

    name = "kernel"
    checked_once = True
    classes = ("sklearn.svm.SVC", "sklearn.svm.SVR", "sklearn.svm.NuSVC", "sklearn.svm.NuSVR")
    fits_each = True
    fit_params = ("sample_weight",)

    def varies(self, estimator: Any) -> Collection[str] | None:
        if estimator.kernel not in ("rbf", "poly", "linear"):
            raise Declined("the kernel is not rbf, poly or linear")
        require_proof("sklearn")
        solver = {"C", "nu", "epsilon", "class_weight", "tol", "shrinking"}
        return sorted(solver & estimator.get_params().keys())

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        if len(estimators) < 2:
            return
        _check_input(split)
        typical = clone(estimators[len(estimators) // 2])
        options = {"dtype": np.float64, "order": "C"}
        X, y = validate_data(typical, split.X, split.y, **options)
        queries = [validate_data(typical, q, reset=False, **options) for q in split.queries]
        nbytes = 8 * len(X) * sum(map(len, [X, *queries]))
        gamma, asked_share = _gamma(typical, X), sum(map(len, queries)) / len(X)
        if nbytes > split.cache.budget:
            raise Declined("the kernel is larger than the cache")
        if not _pays(typical, X, y, len(estimators), asked_share):
            raise Declined("plain fits are likely to be faster")
        # Calibration predicts training rows from this kernel, which rounds badly far from zero.
        if getattr(typical, "probability", False) is True and gamma * np.vecdot(X, X).max() > 1e3:
            raise Declined("probability is set, and the data is far from zero")
        # libsvm visits the rows class by class, and reads a kernel in that order much faster.
        order = np.argsort(y, kind="stable") if is_classifier(typical) else np.arange(len(y))
        params = {k: np.asarray(w)[order] for k, w in split.fit_params.items() if w is not None}
        split.cache.make_room(nbytes)
        matrices = KernelMatrices(typical, X, order, gamma, split, nbytes)
        train = matrices.of_training_rows()
        asked = {id(split.queries[n]): matrices.of_query(q, n) for n, q in enumerate(queries)}
        largest = 1.0
        if typical.kernel != "rbf":
            largest = np.max([(k.max(), -k.min()) for k in (train, *asked.values())])
        if not np.isfinite(largest):
            raise Declined("the kernel overflows")
        split.end_shared_work()
        for i, estimator in enumerate(estimators):
            model = clone(estimator).set_params(kernel="precomputed")
            try:
                with config_context(assume_finite=True):
                    model.fit(train, y[order], **params)
            except ValueError:
                continue  # Such as an infeasible nu, which the plain fit reports.
            yield i, Predictor(model, partial(_answer, model, asked, largest))


def _check_input(split: Split) -> None:
    if sparse.issparse(split.X):
        raise Declined("the input is sparse")
    # libsvm drops rows without weight, and then misreads a precomputed kernel.
    if not all(np.min(w) > 0 for w in split.fit_params.values() if w is not None):
        raise Declined("some rows have no weight")


def _pays(estimator: Any, X: Any, y: Any, fits: int, asked: float) -> bool:
    """A plain fit computes only its support vectors' rows of the kernel, but more slowly.

    `asked` is the number of rows to predict for each training row.
    """
    # Rough nanoseconds for a value: in libsvm, by exact operations here, by a matrix product.
    plain, exact, quick = 12 + X.shape[1] / 4, 8 + X.shape[1] / 3, 5 + X.shape[1] / 30
    cost = (quick if estimator.kernel == "rbf" else exact) + asked * exact
    share_needed = cost / (fits * plain * (1 + asked))
    if len(X) < 2 * TRIAL_ROWS:
        return bool(share_needed < 1)
    rows = np.random.default_rng(0).choice(len(X), TRIAL_ROWS, replace=False)
    try:
        share = len(clone(estimator).fit(X[rows], y[rows]).support_) / TRIAL_ROWS
    except ValueError:
        raise Declined("a trial on a sample of the rows cannot be fitted") from None
    return bool(share * SHRINKS_TO > share_needed)


def _gamma(estimator: Any, X: Any) -> float:
    if estimator.gamma == "scale":
        variance = X.var()
        return float(1.0 / (X.shape[1] * variance) if variance else 1.0)
    return float(1.0 / X.shape[1] if estimator.gamma == "auto" else estimator.gamma)


def _answer(model: Any, kernels: dict[int, Any], largest: float, method: str, X: Any) -> Any:
    kernel = kernels[id(X)]
    with config_context(assume_finite=True):
        if method == "predict" and is_classifier(model) and not model.break_ties:
            return _vote(model, kernel, largest)
        return getattr(model, method)(kernel)


def _vote(model: Any, kernel: Any, largest: float) -> Any:
    """Each pair of classes votes. Rounding could only sway a close call, so libsvm makes those."""
    if not model.n_support_.all() or len(model.n_support_) > MOST_VOTERS:
        return model.predict(kernel)
    n_classes = len(model.classes_)
    weights = np.zeros((kernel.shape[1], n_classes - 1))
    weights[model.support_] = model.dual_coef_.T
    # A class's rows are adjacent, and have a weight against each other class.
    spans = [
        slice(v[0], v[-1] + 1) for v in np.split(model.support_, model.n_support_.cumsum())[:-1]
    ]
    pulls = np.stack([kernel[:, span] @ weights[span] for span in spans], axis=1)
    first, second = np.triu_indices(n_classes, 1)
    margins = pulls[:, first, second - 1] + pulls[:, second, first] + model.intercept_
    # For two classes, scikit-learn reports the signs reversed.
    winners = np.where((margins > 0) == (n_classes > 2), first, second)
    votes = np.column_stack([(winners == own).sum(axis=1) for own in range(n_classes)])
    labels = model.classes_[votes.argmax(axis=1)]
    scale = np.abs(weights).sum() * largest + np.abs(model.intercept_)
    if (close := (np.abs(margins) <= 1e-12 * scale).any(axis=1)).any():
        labels[close] = model.predict(kernel[close])
    return labels


_BLOCK_VALUES = 2**16
"""Work goes in pieces that stay in the processor's cache."""
_FEW_COLUMNS = 50
"""Up to here, a product is computed about as fast as it is read back."""


class KernelMatrices:
    """The kernels of one fold, with the training rows in a given order.

    On them libsvm takes the very steps that it would take by itself.
    It stops at a loose tolerance, so a kernel's last digit can move a prediction in its fourth.
    `vecdot` calls BLAS once per pair of rows, as libsvm does; a matrix product rounds otherwise.
    """

    def __init__(
        self, estimator: Any, X: Any, order: Any, gamma: float, split: Split, busy: int
    ) -> None:
        """`busy` bytes of the cache's budget are taken by the matrices themselves."""
        self._estimator, self._train, self._gamma = estimator, X[order], gamma
        self._rows = (split.key, sha256(order.tobytes()).digest())
        self._split, self._busy = split, busy

    def of_training_rows(self) -> Any:
        if self._estimator.kernel == "rbf":
            return self._gaussian()
        return self.of_query(self._train, "train")

    def of_query(self, X: Any, name: object) -> Any:
        train, estimator = self._train, self._estimator
        rbf = estimator.kernel == "rbf"
        kernel = np.empty((len(X), len(train)))
        measure = _distances if rbf else _dots
        for rows, block in self._blocks((rbf, name), X, lambda rows: measure(X[rows], train)):
            if estimator.kernel == "poly":
                kernel[rows] = _power(self._gamma * block + estimator.coef0, estimator.degree)
            else:
                kernel[rows] = _exp(-self._gamma * block) if rbf else block
        return kernel

    def _gaussian(self) -> Any:
        """libsvm trains on single precision, so only values near a rounding step must be exact."""
        train, gamma = self._train, self._gamma
        squares, ones = np.vecdot(train, train), np.ones(len(train))
        left = np.column_stack([train, squares, ones])
        right = np.vstack([-2 * train.T, ones, squares])
        # Twice the textbook bound on each way's rounding of a distance, and a few steps for exp.
        error = np.finfo(float).eps * (8 * gamma * len(right) * squares.max() + 8)
        kernel = np.empty((len(train), len(train)))
        keep = train.shape[1] > _FEW_COLUMNS
        for rows, block in self._blocks(keep and "distances", train, lambda r: left[r] @ right):
            values = kernel[rows]
            # Below this, single precision has only zero, and exp is slow.
            np.exp(np.clip(block * -gamma, -110 - error, 1, out=values), out=values)
            low, high = (np.empty(values.shape, np.float32) for _ in range(2))
            with np.errstate(under="ignore", over="ignore", invalid="ignore"):
                np.multiply(values, np.exp(-error), out=low, casting="same_kind")
                np.multiply(values, np.exp(error), out=high, casting="same_kind")
            i, j = np.divmod(np.flatnonzero(low != high), len(train))
            i += rows.start
            distances = squares[i] + squares[j] - 2 * np.vecdot(train[i], train[j])
            kernel[i, j] = _exp(-gamma * distances)
        np.fill_diagonal(kernel, 1)
        return kernel

    def _blocks(
        self, name: object, X: Any, compute: Callable[[slice], Any]
    ) -> Iterator[tuple[slice, Any]]:
        """Blocks that have a name are kept for the next `gamma`, if there is room."""
        cache, key = self._split.cache, ("kernel", name, self._rows)
        step = max(_BLOCK_VALUES // len(self._train), 16)
        spans = [slice(start, start + step) for start in range(0, len(X), step)]
        nbytes, blocks = 8 * len(X) * len(self._train), cache.get(key)
        if blocks is None and name and cache.has_room(nbytes, beside=self._busy):
            cache.make_room(self._busy + nbytes)
            cache.put(key, blocks := list(map(compute, spans)), nbytes)
        return zip(spans, blocks or map(compute, spans), strict=True)


def _exp(values: Any) -> Any:
    # This is the C library's exp. NumPy has its own, which differs in the last digit.
    return special.inv_boxcox(values, 0.0)


def _dots(rows: Any, train: Any) -> Any:
    return np.vecdot(rows, train[:, None]).T


def _distances(rows: Any, train: Any) -> Any:
    # When it predicts, libsvm subtracts first.
    step = max(1, _BLOCK_VALUES // 2 // rows.size)
    pieces = (rows - train[start : start + step, None] for start in range(0, len(train), step))
    return np.ascontiguousarray(np.vstack([np.vecdot(piece, piece) for piece in pieces]).T)


def _power(base: Any, degree: int) -> Any:
    result = np.ones_like(base)
    with np.errstate(over="ignore", invalid="ignore"):
        for bit in range(int(degree).bit_length()):
            base = base * base if bit else base
            if degree >> bit & 1:
                result *= base
    return result
