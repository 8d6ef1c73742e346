"""Nearest neighbours on scaled columns."""

from typing import Any

from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from searches import Search

SEARCH = Search(
    data="measurements",
    rows=15000,
    grid={
        "model__n_neighbors": [3, 5, 7, 9, 11, 15, 21, 31],
        "model__weights": ["uniform", "distance"],
        "model__metric": ["euclidean", "manhattan"],
    },
)


def estimator() -> Any:
    return Pipeline([("scale", StandardScaler()), ("model", KNeighborsClassifier())])
