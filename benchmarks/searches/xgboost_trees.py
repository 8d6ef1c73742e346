"""XGBoost."""

from typing import Any

from xgboost import XGBClassifier

from searches import SEED, Search

SEARCH = Search(
    data="measurements",
    rows=8000,
    grid={"n_estimators": [100, 200, 400], "max_depth": [3, 5, 7], "learning_rate": [0.05, 0.1]},
    scoring=["roc_auc"],
)


def estimator() -> Any:
    return XGBClassifier(subsample=0.8, colsample_bytree=0.8, random_state=SEED)
