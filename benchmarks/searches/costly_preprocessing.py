"""Costly imputation before a cheap model, with 40 candidates."""

from typing import Any

from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from searches import Search

SEARCH = Search(
    data="measurements_with_gaps",
    rows=2900,
    grid={
        "impute__n_neighbors": [5, 10],
        "model__C": [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100],
        "model__class_weight": [None, "balanced"],
    },
)


def estimator() -> Any:
    return Pipeline(
        [("scale", StandardScaler()), ("impute", KNNImputer()), ("model", LogisticRegression())]
    )
