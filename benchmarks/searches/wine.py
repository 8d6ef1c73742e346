"""Three candidates on a tiny table, so that start-up is nearly all of the time."""

from typing import Any

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from searches import Search

SEARCH = Search(
    data="wine",
    rows=None,
    grid={"model__C": [0.1, 1, 10]},
)


def estimator() -> Any:
    return Pipeline([("scale", StandardScaler()), ("model", LogisticRegression())])
