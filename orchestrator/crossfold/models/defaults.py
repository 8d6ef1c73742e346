"""The search for a user who names no models.

The grids are widest along the parameters for which one fit serves many candidates: the number of
trees, boosting rounds and neighbours, and C for each gamma.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from crossfold.data.dataset import Dataset
from crossfold.models.columns import ColumnKinds
from crossfold.spec.schema import ModelSpec

_SMALL = 3_000
_MEDIUM = 20_000
_FOREST_SAMPLE = 30_000
_MAX_BOOSTED_COLUMNS = 2_000  # Summed over the classes, as each gets its own trees.
_COLUMNS_PER_TEXT = 30
_NEED_PROBABILITIES = ("log_loss", "brier", "roc_auc_ov")

_ModelEntry = dict[str, Any]


@dataclass(frozen=True)
class _DataShape:
    """The measures of the data by which the default grids are chosen."""

    rows: int
    width: int
    n_classes: int
    """0 for regression."""

    def either(self, classifier: str, regressor: str) -> str:
        return "sklearn." + (classifier if self.n_classes else regressor)


def default_models(
    dataset: Dataset, columns: ColumnKinds, scoring: Sequence[str]
) -> tuple[dict[str, ModelSpec], list[str]]:
    """Every default model by name, and the names of those that suit the data."""
    n_classes = len(np.unique(dataset.y)) if dataset.task == "classification" else 0
    shape = _DataShape(
        len(dataset), columns.width + _COLUMNS_PER_TEXT * len(columns.texts), n_classes
    )
    defaults = {
        "linear": _linear(shape),
        "forest": _forest(shape),
        "boosting": _boosting(shape),
        "svm": _svm(shape, dataset),
        "neighbours": _neighbours(shape),
    }
    trees_per_round = n_classes if n_classes > 2 else 1
    suits = {
        "linear": True,
        "forest": True,
        "boosting": not columns.is_sparse and shape.width * trees_per_round <= _MAX_BOOSTED_COLUMNS,
        "svm": shape.rows <= _SMALL,
        "neighbours": shape.rows <= _MEDIUM and dataset.weights is None,
    }
    if columns.lone_text:
        defaults |= _for_text(shape)
        suits = {"linear": True, "svm": bool(n_classes)}
    if any(part in name for name in scoring for part in _NEED_PROBABILITIES):
        suits["svm"] = False
    models = {name: ModelSpec.model_validate(entry) for name, entry in defaults.items()}
    return models, [name for name, suitable in suits.items() if suitable]


def _linear(shape: _DataShape) -> _ModelEntry:
    entry = {
        "estimator": shape.either("linear_model.LogisticRegression", "linear_model.Ridge"),
        "scale": True,
    }
    if shape.n_classes:
        return {**entry, "params": {"max_iter": 2000}, "grid": _logistic([0.01, 0.1, 1, 10])}
    return {**entry, "grid": {"alpha": [0.01, 0.1, 1, 10, 100, 1000]}}


def _logistic(values_of_c: list[float]) -> dict[str, list[float]]:
    """The same penalties on any scikit-learn: 1.10 deprecates C for its inverse, alpha."""
    if hasattr(LogisticRegression(), "alpha"):
        return {"alpha": [1 / c for c in values_of_c]}
    return {"C": values_of_c}


def _forest(shape: _DataShape) -> _ModelEntry:
    params: dict[str, Any] = {}
    if not shape.n_classes:
        params["max_features"] = 0.4 if shape.width <= 100 else "sqrt"
    if shape.rows > 2 * _FOREST_SAMPLE:
        params["max_samples"] = round(_FOREST_SAMPLE / shape.rows, 4)
    return {
        "estimator": shape.either(
            "ensemble.RandomForestClassifier", "ensemble.RandomForestRegressor"
        ),
        "params": params,
        "grid": {
            "n_estimators": [50, 100, 200] if shape.rows <= _SMALL else [50, 100],
            "min_samples_leaf": [1, 4] if shape.rows <= _MEDIUM else [4],
        },
    }


def _boosting(shape: _DataShape) -> _ModelEntry:
    is_small = shape.rows <= _SMALL
    return {
        "estimator": shape.either(
            "ensemble.HistGradientBoostingClassifier", "ensemble.HistGradientBoostingRegressor"
        ),
        "params": {"early_stopping": False},
        "grid": {
            "max_iter": [25, 50, 100, 150] if is_small else [50, 100, 200, 400],
            "max_leaf_nodes": [4, 12] if is_small else [12, 31],
        },
    }


def _svm(shape: _DataShape, dataset: Dataset) -> _ModelEntry:
    entry = {"estimator": shape.either("svm.SVC", "svm.SVR"), "scale": True}
    if shape.n_classes:
        return {**entry, "grid": {"C": [0.3, 1, 3, 10, 30]}}
    # C and epsilon are in the target's units, of which only the order of magnitude is used.
    power = round(float(np.log10(np.std(dataset.y) or 1)))
    grid = {"C": [float(f"{c}e{power}") for c in (0.1, 0.3, 1, 3, 10)]}
    return {**entry, "params": {"epsilon": float(f"0.05e{power}")}, "grid": grid}


def _neighbours(shape: _DataShape) -> _ModelEntry:
    counts = [k for k in (3, 5, 9, 15, 25) if k <= shape.rows / 4] or [1]
    return {
        "estimator": shape.either(
            "neighbors.KNeighborsClassifier", "neighbors.KNeighborsRegressor"
        ),
        "scale": True,
        "grid": {"n_neighbors": counts, "weights": ["uniform", "distance"]},
    }


def _for_text(shape: _DataShape) -> dict[str, _ModelEntry]:
    # Character n-grams need no word boundaries, so they suit any language.
    text = {
        "estimator": "sklearn.feature_extraction.text.TfidfVectorizer",
        "params": {"analyzer": "char_wb", "ngram_range": [2, 4], "sublinear_tf": True},
    }
    linear = {k: v for k, v in _linear(shape).items() if k not in ("scale", "grid")}
    penalties = _logistic([1, 10, 100]) if shape.n_classes else {"alpha": [0.1, 1, 10]}
    grid = {f"model__{name}": values for name, values in penalties.items()}
    svm = {"estimator": shape.either("svm.LinearSVC", "svm.LinearSVR"), "grid": {"C": [0.3, 1, 3]}}
    return {
        "linear": {"steps": {"text": text, "model": linear}, "grid": grid},
        "svm": {"steps": {"text": text, "model": svm}},
    }
