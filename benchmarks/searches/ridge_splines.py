"""Ridge regression on splines."""

from typing import Any

from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import SplineTransformer

from searches import Search

SEARCH = Search(
    data="smooth_response",
    rows=37000,
    grid={
        "splines__n_knots": [5, 10, 20],
        "model__alpha": [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100],
    },
    scoring=["r2"],
    stratified=False,
)


def estimator() -> Any:
    return Pipeline([("splines", SplineTransformer()), ("model", Ridge())])
