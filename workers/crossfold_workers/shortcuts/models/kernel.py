"""Support vector machines: distances once per fold, and a kernel once per `gamma`.

libsvm stops at a loose tolerance, so a last digit of the kernel can move a prediction in its
fourth. The kernel is therefore computed with libsvm's own operations, in its order.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils.validation import validate_data

from crossfold_workers.shortcuts.models.predictor import Predictor
from crossfold_workers.shortcuts.protocol import Products, Split
from crossfold_workers.shortcuts.versions import proved_on

FEWEST_FITS = 3
TRIAL_ROWS = 300
BLOCK_ROWS = 64

Block = tuple[int, int, Any]
"""Which input (0 for training, then the queries), the first row, and values for rows from it."""


class Kernel:
    name = "kernel"
    classes = ("sklearn.svm.SVC", "sklearn.svm.SVR", "sklearn.svm.NuSVC", "sklearn.svm.NuSVR")

    def varies(self, estimator: Any) -> Collection[str] | None:
        if estimator.kernel not in ("rbf", "poly", "linear") or not proved_on("sklearn", "1.9"):
            return None
        solver = {"C", "nu", "epsilon", "class_weight", "tol", "shrinking"}
        return sorted(solver & estimator.get_params().keys())

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        # libsvm drops rows without weight, and then misreads a precomputed kernel.
        weighted = all(np.min(w) > 0 for w in split.fit_params.values() if w is not None)
        if len(estimators) < FEWEST_FITS or sparse.issparse(split.X) or not weighted:
            return
        matrices = _kernels(clone(estimators[len(estimators) // 2]), split, len(estimators))
        if not matrices:
            return
        by_query = dict(zip(map(id, split.queries), matrices[1:], strict=True))
        for i, estimator in enumerate(estimators):
            model = clone(estimator).set_params(kernel="precomputed")
            try:
                with config_context(assume_finite=True):
                    model.fit(matrices[0], split.y, **split.fit_params)
            except ValueError:
                continue  # Such as an infeasible nu, which the plain fit reports.
            yield i, Predictor(model, partial(_answer, model, by_query))


def _answer(model: Any, kernels: dict[int, Any], method: str, X: Any) -> Any:
    with config_context(assume_finite=True):
        return getattr(model, method)(kernels[id(X)])


def _kernels(estimator: Any, split: Split, fits: int) -> list[Any]:
    """The kernel of the training rows and of each query, or none if too large or of no gain."""
    options = {"dtype": np.float64, "order": "C"}
    train, y = validate_data(estimator, split.X, split.y, **options)
    inputs = [train, *(validate_data(estimator, X, reset=False, **options) for X in split.queries)]
    nbytes = 8 * len(train) * sum(map(len, inputs))
    # A plain fit computes only the kernel's rows for its support vectors.
    if nbytes > split.cache.budget or fits * _support_share(estimator, train, y) < 1:
        return []
    blocks = _shared_blocks(inputs, estimator.kernel == "rbf", split, nbytes)
    split.cache.make_room(nbytes)
    function = _kernel_function(estimator, train)
    matrices = [np.empty((len(X), len(train))) for X in inputs]
    for which, start, block in blocks:
        values = function(block)
        if not np.isfinite(values).all():
            return []
        rows, columns = slice(start, start + len(values)), slice(values.shape[1])
        matrices[which][rows, columns] = values
        if which == 0:
            matrices[0][columns, rows] = values.T
    return matrices


def _support_share(estimator: Any, X: Any, y: Any) -> float:
    """Estimates the share of rows that are support vectors."""
    if len(X) < 2 * TRIAL_ROWS:
        return 1.0
    rows = np.random.default_rng(0).choice(len(X), TRIAL_ROWS, replace=False)
    return len(clone(estimator).fit(X[rows], y[rows]).support_) / TRIAL_ROWS


def _shared_blocks(inputs: list[Any], distances: bool, split: Split, busy: int) -> Iterable[Block]:
    """Keeps the blocks for the next `gamma` if they fit beside `busy` bytes of kernels."""
    key = ("distances" if distances else "dot products", split.key)
    blocks: list[Block] | None = split.cache.get(key)
    if blocks is None:
        rows = len(inputs[0])
        nbytes = busy - 4 * rows * max(rows - BLOCK_ROWS, 0)
        if busy + nbytes > split.cache.budget:
            return _blocks(inputs, distances)
        split.cache.make_room(busy + nbytes)
        blocks = list(_blocks(inputs, distances))
        split.cache.put(key, blocks, nbytes)
    return blocks


def _blocks(inputs: list[Any], distances: bool) -> Iterator[Block]:
    """Squared distances or dot products with the training rows; among those, the lower half.

    `vecdot` calls BLAS once per pair of rows, as libsvm does. A matrix product rounds otherwise.
    """
    train = inputs[0]
    squares = np.vecdot(train, train)
    for start in range(0, len(train), BLOCK_ROWS):
        stop = start + BLOCK_ROWS
        dots = np.vecdot(train[start:stop], train[:stop, None]).T
        yield 0, start, squares[start:stop, None] + squares[:stop] - 2 * dots if distances else dots
    for which, X in enumerate(inputs[1:], start=1):
        for start in range(0, len(X), BLOCK_ROWS):
            rows = X[start : start + BLOCK_ROWS]
            block = _distances(rows, train) if distances else np.vecdot(rows, train[:, None]).T
            yield which, start, block


def _distances(rows: Any, train: Any) -> Any:
    # When it predicts, libsvm subtracts first. Small pieces stay in the processor's cache.
    step = max(1, 2**15 // rows.size)
    pieces = (rows - train[start : start + step, None] for start in range(0, len(train), step))
    return np.vstack([np.vecdot(piece, piece) for piece in pieces]).T


def _kernel_function(estimator: Any, train: Any) -> Callable[[Any], Any]:
    gamma = estimator.gamma
    if gamma == "scale":
        variance = train.var()
        gamma = 1.0 / (train.shape[1] * variance) if variance else 1.0
    elif gamma == "auto":
        gamma = 1.0 / train.shape[1]
    if estimator.kernel == "rbf":
        # This is the C library's exp. NumPy has its own, which differs in the last digit.
        return lambda distances: special.inv_boxcox(-float(gamma) * distances, 0.0)
    if estimator.kernel == "poly":
        return lambda dots: _power(float(gamma) * dots + estimator.coef0, estimator.degree)
    return lambda dots: dots


def _power(base: Any, degree: int) -> Any:
    result = np.ones_like(base)
    with np.errstate(over="ignore", invalid="ignore"):
        for bit in range(int(degree).bit_length()):
            base = base * base if bit else base
            if degree >> bit & 1:
                result *= base
    return result
