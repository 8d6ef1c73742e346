"""Histogram gradient boosting, for regression."""

from typing import Any

from sklearn.ensemble import HistGradientBoostingRegressor

from searches import SEED, Search

SEARCH = Search(
    data="smooth_response",
    rows=8000,
    grid={
        "learning_rate": [0.03, 0.1, 0.3],
        "max_iter": [100, 200, 400],
        "max_leaf_nodes": [15, 31],
    },
    scoring=["neg_root_mean_squared_error"],
    stratified=False,
)


def estimator() -> Any:
    return HistGradientBoostingRegressor(random_state=SEED)
