"""A random forest."""

from typing import Any

from sklearn.ensemble import RandomForestClassifier

from searches import SEED, Search

SEARCH = Search(
    data="measurements",
    rows=1000,
    grid={"n_estimators": [100, 200, 300], "max_depth": [5, 10, None], "min_samples_leaf": [1, 4]},
)


def estimator() -> Any:
    return RandomForestClassifier(random_state=SEED)
