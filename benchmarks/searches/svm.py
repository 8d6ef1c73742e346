"""A support vector machine on scaled columns."""

from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from searches import Search

SEARCH = Search(
    data="measurements",
    rows=5000,
    grid={"model__C": [0.1, 1, 10, 100], "model__gamma": [0.001, 0.01, 0.1, 1]},
)


def estimator() -> Any:
    return Pipeline([("scale", StandardScaler()), ("model", SVC())])
