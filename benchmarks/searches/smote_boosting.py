"""SMOTE, then gradient boosting, on rare events."""

from typing import Any

from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline
from sklearn.ensemble import GradientBoostingClassifier

from searches import SEED, Search

SEARCH = Search(
    data="rare_events",
    rows=1400,
    grid={
        "smote__k_neighbors": [3, 5],
        "model__n_estimators": [50, 100, 200],
        "model__learning_rate": [0.05, 0.1],
    },
    scoring=["average_precision"],
)


def estimator() -> Any:
    return Pipeline(
        [
            ("smote", SMOTE(random_state=SEED)),
            ("model", GradientBoostingClassifier(random_state=SEED)),
        ]
    )
