"""Numbers and categories with gaps, logistic regression and four metrics."""

from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from searches import Search

SEARCH = Search(
    data="customers",
    rows=55000,
    grid={
        "columns__numbers__impute__strategy": ["mean", "median"],
        "model__C": [0.01, 0.1, 1, 10, 100],
        "model__class_weight": [None, "balanced"],
    },
    scoring=["roc_auc", "accuracy", "f1", "neg_log_loss"],
)


def estimator() -> Any:
    numbers = Pipeline([("impute", SimpleImputer()), ("scale", StandardScaler())])
    categories = Pipeline(
        [
            ("impute", SimpleImputer(strategy="most_frequent")),
            ("encode", OneHotEncoder(handle_unknown="ignore")),
        ]
    )
    columns = ColumnTransformer(
        [
            ("numbers", numbers, ["age", "income", "balance", "tenure", "visits"]),
            ("categories", categories, ["plan", "channel", "region", "job", "town"]),
        ]
    )
    return Pipeline([("columns", columns), ("model", LogisticRegression(max_iter=1000))])
