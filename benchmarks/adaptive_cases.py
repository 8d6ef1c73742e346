"""Searches of 100 or more candidates. Each estimator's function imports only what it fits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

FOLDS = 5
SEED = 0
TARGET = "target"


@dataclass(frozen=True)
class Case:
    """A grid search on generated data."""

    estimator: Callable[[], Any]
    data: str
    """A function of `generated.py`."""
    rows: int
    grid: Mapping[str, Sequence[Any]]
    scoring: str = "accuracy"
    stratified: bool = True


def svm() -> Any:
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    return Pipeline([("scale", StandardScaler()), ("model", SVC())])


def pca_svm() -> Any:
    from sklearn.decomposition import PCA
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    return Pipeline(
        [("scale", StandardScaler()), ("pca", PCA(random_state=SEED)), ("model", SVC())]
    )


def forest() -> Any:
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(random_state=SEED)


def xgboost_trees() -> Any:
    from xgboost import XGBClassifier

    return XGBClassifier(subsample=0.8, colsample_bytree=0.8, random_state=SEED)


def histogram_boosting() -> Any:
    from sklearn.ensemble import HistGradientBoostingRegressor

    return HistGradientBoostingRegressor(random_state=SEED)


def neighbours() -> Any:
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    return Pipeline([("scale", StandardScaler()), ("model", KNeighborsClassifier())])


CASES = {
    "svm": Case(
        svm,
        data="measurements",
        rows=2600,
        grid={
            "model__C": [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300],
            "model__gamma": [0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3],
        },
    ),
    "pca_svm": Case(
        pca_svm,
        data="noisy_digits",
        rows=1900,
        grid={
            "pca__n_components": [10, 20, 30, 40],
            "model__C": [0.1, 1, 10, 100, 1000],
            "model__gamma": [0.0001, 0.001, 0.01, 0.1, 1],
        },
    ),
    "forest": Case(
        forest,
        data="measurements",
        rows=1100,
        grid={
            "n_estimators": [25, 50, 100],
            "max_depth": [3, 6, 12, None],
            "min_samples_leaf": [1, 3, 10],
            "max_features": ["sqrt", 0.1, 0.4],
        },
    ),
    "xgboost_trees": Case(
        xgboost_trees,
        data="rare_events",
        rows=8000,
        grid={
            "n_estimators": [50, 100, 200],
            "max_depth": [2, 4, 6],
            "learning_rate": [0.03, 0.1, 0.3],
            "subsample": [0.7, 1.0],
            "min_child_weight": [1, 5],
        },
        scoring="roc_auc",
    ),
    "histogram_boosting": Case(
        histogram_boosting,
        data="smooth_response",
        rows=2000,
        grid={
            "max_iter": [50, 100, 150],
            "learning_rate": [0.03, 0.1, 0.3],
            "max_leaf_nodes": [7, 15, 31],
            "min_samples_leaf": [10, 30],
            "l2_regularization": [0.0, 1.0],
        },
        scoring="neg_root_mean_squared_error",
        stratified=False,
    ),
    "neighbours": Case(
        neighbours,
        data="measurements",
        rows=10000,
        grid={
            "model__n_neighbors": list(range(1, 50, 2)),
            "model__weights": ["uniform", "distance"],
            "model__p": [1, 2],
        },
    ),
}
