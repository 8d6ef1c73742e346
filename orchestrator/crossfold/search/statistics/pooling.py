"""Score all folds' predictions together, for metrics that one row cannot give."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from crossfold.search.statistics.intervals import Withheld
from crossfold_workers.job import Fold, Metric
from crossfold_workers.scoring.predictions import Array, Kept, replay
from crossfold_workers.scoring.quick import quick_scorer

# One row gives each of these a true value, though their mean over rows is not the pooled score.
_DEFINED_FOR_ONE_ROW = (
    "neg_max_error",
    "neg_median_absolute_error",
    "neg_root_mean_squared_error",
    "neg_root_mean_squared_log_error",
)


def needs_pooling(metric: Metric) -> bool:
    """Whether scoring rows one at a time fails, or averages to something else, on a trial."""
    scorer = _prediction_scorer(metric)
    if scorer is None or metric.formula in _DEFINED_FOR_ONE_ROW:
        return False
    classes = np.array([1, 3])
    y = classes[[0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1]]
    chance = np.array([0.1, 0.2, 0.25, 0.3, 0.45, 0.6, 0.8, 0.35, 0.55, 0.7, 0.9])
    kept = {
        "predict": (chance > 0.5).astype(int),
        "predict_proba": chance,
        "decision_function": chance - 0.5,
    }

    def score(rows: slice) -> Any:
        model = replay({method: values[rows] for method, values in kept.items()}, classes)
        return scorer(model, None, y[rows])

    try:
        with warnings.catch_warnings(action="error"):
            one_by_one = np.mean([score(slice(row, row + 1)) for row in range(len(y))])
            return not np.isclose(one_by_one, score(slice(None)))
    except Exception:
        return True


def pooled_score(
    predictions: Sequence[Kept | None],
    *,
    metric: Metric,
    y: Array,
    classes: Array | None,
    folds: Sequence[Fold],
    weights: Array | None = None,
) -> float | Withheld:
    """One candidate's score, from what was kept of each fold. `y` and `weights` span all rows."""
    scorer, kept = _prediction_scorer(metric), pool(predictions)
    if scorer is None:
        return Withheld(f"{metric.name} needs the fitted model, so it cannot be pooled.")
    if not kept:
        return Withheld("Some folds have no predictions.")
    rows = np.concatenate([fold.test for fold in folds])
    model, y = replay(kept, classes), y[rows]
    weights = None if weights is None else weights[rows]
    quick = quick_scorer(metric.formula or "", metric.positive, y, weights)
    if quick and (score := quick(model, None)) is not None:
        return score
    try:
        with warnings.catch_warnings(action="ignore"):
            return float(scorer(model, None, y, sample_weight=weights))
    except Exception as error:
        return Withheld(f"{metric.name} failed on the pooled predictions: {error}")


def pool(predictions: Sequence[Kept | None], methods: Sequence[str] | None = None) -> Kept:
    """The folds' arrays end to end, for each method that every fold has."""
    folds = [kept or {} for kept in predictions]
    return {
        method: np.concatenate([kept[method] for kept in folds])
        for method in (folds[0] if folds else ())
        if (methods is None or method in methods) and all(method in kept for kept in folds)
    }


def _prediction_scorer(metric: Metric) -> Any:
    if metric.scorer is None and metric.formula:
        return get_scorer(metric.formula)
    return None if metric.inspects_model else metric.scorer
