"""Kernel matrices on which libsvm takes the very steps that it would take by itself.

It stops at a loose tolerance, so a last digit of the kernel can move a prediction in its fourth.
`vecdot` calls BLAS once per pair of rows, as libsvm does; a matrix product rounds otherwise.
"""

from collections.abc import Callable, Iterator
from hashlib import sha256
from typing import Any

import numpy as np
from scipy import special

from crossfold_workers.shortcuts.protocol import Split

_BLOCK_VALUES = 2**16
"""Work goes in pieces that stay in the processor's cache."""
_FEW_COLUMNS = 50
"""Up to here, a product is computed about as fast as it is read back."""


class KernelMatrices:
    """The kernels of one fold, with the training rows in a given order."""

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
