"""The form of a contract case, and the seeded data that cases draw on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.model_selection import KFold

ROWS = 90
FOLDS = 2


@dataclass(frozen=True)
class Data:
    X: Any
    y: Any
    weights: Any = None


@dataclass(frozen=True)
class Case:
    """A search that must give scikit-learn's scores, with a known amount of sharing."""

    shortcut: str
    label: str
    estimator: Any
    grid: Any
    data: str | Callable[[], Data] = "plain"
    """One of `VARIANTS`, or a function that makes the data."""
    fits: int | None = 1
    """The shortcut's fits per fold. 0: it declines. None: any number below the pairs it serves."""
    served: int | None = None
    """The candidates it serves per fold, if `fits` is a number and it does not serve all."""
    scoring: Any = None
    """By default, several metrics that between them use every kind of prediction."""
    cv: Any = KFold(FOLDS)  # noqa: RUF009
    train_scores: bool = True
    weights_to: str = "sample_weight"
    ranked: bool = False
    """Whether its trees are grown from ranks, as those of a long search are."""

    def make_data(self):
        if callable(self.data):
            return self.data()
        return table(self.data, is_classifier(self.estimator))


VARIANTS = (
    "plain",
    "weights",
    "sparse",
    "float32",
    "frame",
    "classes",
    "rare class",
    "outputs",
    "ties",
    "missing",
)


def table(variant, classify, rows=ROWS, columns=6):
    assert variant in VARIANTS
    rng = np.random.default_rng(VARIANTS.index(variant))
    X = rng.normal(size=(rows, columns))
    if variant == "ties":
        X = rng.integers(3, size=X.shape).astype(float) - 1
    y = X[:, 0] - X[:, 1] * X[:, 2] + rng.normal(scale=0.5, size=rows)
    if variant == "outputs":
        y = np.column_stack([y, X[:, 3] + rng.normal(size=rows)])
    if classify:
        y = np.digitize(y, [-0.5, 0.5] if variant in ("classes", "rare class", "ties") else [0])
    if variant == "rare class":
        y[:2] = 3
    if variant == "missing":
        X[rng.random(X.shape) < 0.1] = np.nan
    if variant == "frame":
        X = pd.DataFrame(X, index=rng.permutation(rows)).add_prefix("x")
        y = pd.Series(np.where(y, "yes", "no") if classify else y, index=X.index)
    if variant == "sparse":
        X = sparse.csr_matrix(np.where(np.abs(X) > 0.5, X, 0))
    if variant == "float32":
        X = X.astype(np.float32)
    return Data(X, y, rng.uniform(0.2, 3, rows) if variant == "weights" else None)
