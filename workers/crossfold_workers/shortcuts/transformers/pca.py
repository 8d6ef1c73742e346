"""One exact PCA holds every smaller one."""

from collections.abc import Collection, Sequence
from copy import copy
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone

from crossfold_workers.shortcuts.protocol import (
    Declined,
    Products,
    Split,
    Transformed,
    require_proof,
)


class OneDecomposition:
    """Decomposes once, and keeps the leading components for each `n_components`.

    Declines the randomized and ARPACK solvers, also where `"auto"` would pick them, since their
    components depend on how many are asked for. Also declines sparse input, `copy=False`,
    `"mle"`, sizes that the data cannot give, and unknown versions of scikit-learn.
    """

    name = "one PCA for all sizes"
    classes = ("sklearn.decomposition.PCA",)

    def varies(self, estimator: Any) -> Collection[str] | None:
        require_proof("sklearn")
        if estimator.svd_solver not in ("auto", "full", "covariance_eigh"):
            raise Declined("the solver is not exact")
        if not estimator.copy:
            raise Declined("copy is off")
        return ("n_components",)

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        if len(estimators) < 2:
            return
        if issparse(split.X):
            raise Declined("the input is sparse")
        shape = np.shape(split.X)
        solvers = {i: solver for i, pca in enumerate(estimators) if (solver := _solver(pca, shape))}
        if len(solvers) < 2:
            raise Declined('"auto" picks a solver that is not exact, or n_components is "mle"')
        complete = clone(estimators[0]).set_params(n_components=None)
        projected = complete.fit_transform(split.X)
        for position, solver in solvers.items():
            size = _size(estimators[position].n_components, complete)
            if not 1 <= size <= complete.n_components_:
                continue
            pca = _truncated(complete, size)
            # The SVD gives the training rows from its left vectors, which rounds differently.
            train = _leading(projected, size) if solver == "full" else pca.transform(split.X)
            yield position, Transformed(train, [pca.transform(rows) for rows in split.queries])


def _solver(pca: Any, shape: tuple[int, ...]) -> str | None:
    """The exact solver that `pca` would use, by the documented policy of `"auto"`."""
    rows, columns = shape
    if pca.n_components == "mle":
        return None
    if pca.svd_solver != "auto":
        return str(pca.svd_solver)
    if columns <= 1000 and rows >= 10 * columns:
        return "covariance_eigh"
    few = pca.n_components is not None and 1 <= pca.n_components < 0.8 * min(shape)
    return None if few and max(shape) > 500 else "full"


def _size(n_components: float | None, complete: Any) -> int:
    if n_components is None:
        return int(complete.n_components_)
    if 0 < n_components < 1:
        explained = np.cumsum(complete.explained_variance_ratio_)
        return int(np.searchsorted(explained, np.asarray(n_components), side="right")) + 1
    return int(n_components)


def _truncated(complete: Any, size: int) -> Any:
    """A PCA that transforms as one fitted with `n_components=size` does."""
    pca = copy(complete)
    # Memory layout picks the BLAS routine, and so the rounding.
    pca.components_ = complete.components_[:size].copy(order="K")
    pca.explained_variance_ = complete.explained_variance_[:size]
    return pca


def _leading(projected: Any, size: int) -> Any:
    if isinstance(projected, np.ndarray):
        return projected[:, :size].copy(order="K")
    return projected.iloc[:, :size]
