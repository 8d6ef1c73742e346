"""One module a search. Each has `estimator()` and `SEARCH`, and imports only what it fits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

FOLDS = 5
SEED = 0
TARGET = "target"

HEADLINE = (
    "forest",
    "histogram_boosting",
    "xgboost_trees",
    "svm",
    "neighbours",
    "ridge_splines",
    "tfidf",
    "mixed_table",
    "pca_svm",
    "small_trees",
    "smote_boosting",
    "mlp",
)
"""The searches that the geometric means cover."""
NAMES = (*HEADLINE, "costly_preprocessing", "wine")


@dataclass(frozen=True)
class Search:
    data: str
    """A function of `generated.py` or, without `rows`, a data set bundled with scikit-learn."""
    rows: int | None
    grid: Mapping[str, Sequence[Any]]
    scoring: Sequence[str] = ("accuracy",)
    """The first one ranks."""
    stratified: bool = True


def load(name: str) -> tuple[Any, Search]:
    module = import_module(f"searches.{name}")
    return module.estimator(), module.SEARCH
