"""3,000 fits of a small tree on a DataFrame."""

from typing import Any

from sklearn.tree import DecisionTreeClassifier

from searches import SEED, Search

SEARCH = Search(
    data="measurements",
    rows=1100,
    grid={
        "criterion": ["gini", "entropy"],
        "max_depth": [2, 3, 4, 5, 6, 7, 8, 10, 12, None],
        "min_samples_split": [2, 5, 10, 20, 40],
        "min_samples_leaf": [1, 2, 4, 6, 10, 20],
    },
)


def estimator() -> Any:
    return DecisionTreeClassifier(random_state=SEED)
