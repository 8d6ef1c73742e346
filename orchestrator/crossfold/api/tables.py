"""Outcomes as scikit-learn's result tables."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from crossfold_workers.messages import Outcome

Floats = NDArray[np.float64]


def metric_names(outcomes: Sequence[Outcome], declared: Sequence[str]) -> list[str]:
    """A lone scorer, named "", may have returned a dict of scores."""
    if list(declared) != [""]:
        return list(declared)
    return next((list(outcome.scores) for outcome in outcomes if outcome.scores), [""])


def score_columns(
    outcomes: Sequence[Outcome], names: Sequence[str], train: bool, error_score: float | str
) -> dict[str, Floats]:
    """`test_NAME`, and perhaps `train_NAME`, with a value for each outcome."""
    columns = {}
    for name in names:
        for side in ("test", "train") if train else ("test",):
            scores = ((o.scores if side == "test" else o.train_scores or {}) for o in outcomes)
            values = [score.get(name, error_score) for score in scores]
            columns[f"{side}_{name or 'score'}"] = np.array(values, dtype=float)
    return columns


def time_columns(outcomes: Sequence[Outcome]) -> dict[str, Floats]:
    return {
        "fit_time": np.array([outcome.fit_time for outcome in outcomes]),
        "score_time": np.array([outcome.score_time for outcome in outcomes]),
    }


def cv_results(
    params: list[dict[str, Any]], times: Mapping[str, Floats], scores: Mapping[str, Floats]
) -> dict[str, Any]:
    """From columns that have each candidate's folds in turn."""
    results: dict[str, Any] = {}
    for name, column in times.items():
        results |= _moments(name, column.reshape(len(params), -1))
    for name in dict.fromkeys(name for candidate in params for name in candidate):
        results[f"param_{name}"] = _parameter_column(name, params)
    results["params"] = params
    for name, column in scores.items():
        table = column.reshape(len(params), -1)
        results |= {f"split{fold}_{name}": table[:, fold] for fold in range(table.shape[1])}
        results |= _moments(name, table)
        side, means = name.partition("_")[0], results[f"mean_{name}"]
        if not np.isfinite(means).all():
            warnings.warn(f"One or more of the {side} scores are non-finite: {means}", stacklevel=3)
        if side == "test":
            results[f"rank_{name}"] = ranks(means)
    return results


def ranks(means: Floats) -> NDArray[np.int32]:
    """1 is best, ties share a rank, and NaN comes after every number."""
    missing = np.isnan(means)
    ranked = np.full(len(means), (~missing).sum() + 1, dtype=np.int32)
    ranked[~missing] = rankdata(-means[~missing], method="min")
    return ranked


def _moments(name: str, table: Floats) -> dict[str, Floats]:
    with np.errstate(invalid="ignore"):
        return {f"mean_{name}": table.mean(axis=1), f"std_{name}": table.std(axis=1)}


def _parameter_column(name: str, params: Sequence[Mapping[str, Any]]) -> Any:
    values = {row: candidate[name] for row, candidate in enumerate(params) if name in candidate}
    dtype = np.dtype(object)
    with suppress(ValueError):  # Sequences of different lengths.
        together = np.array(list(values.values()))
        if together.ndim == 1 and together.dtype.kind != "U":
            dtype = together.dtype
    column = np.ma.masked_array(np.empty(len(params), dtype), mask=True)
    for row, value in values.items():
        column[row] = value
    return column
