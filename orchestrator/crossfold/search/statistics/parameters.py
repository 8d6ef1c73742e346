"""Read the winner's parameters against the others that were tried."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from crossfold.errors import InputError, suggest
from crossfold.search.statistics.score_table import ScoreTable
from crossfold_workers.scoring.predictions import Array

Params = Mapping[str, Any]

_LEAST = {
    **dict.fromkeys(("min_samples_split", "max_leaf_nodes", "num_leaves", "n_bins"), 2),
    **dict.fromkeys(("min_samples_leaf", "min_child_samples", "min_df", "max_depth"), 1),
    **dict.fromkeys(("n_neighbors", "k_neighbors", "n_components", "n_estimators"), 1),
    **dict.fromkeys(("degree", "k", "p", "max_features"), 1),
}
_SHARES = (
    "subsample",
    "colsample_bytree",
    "colsample_bylevel",
    "colsample_bynode",
    "feature_fraction",
    "bagging_fraction",
    "l1_ratio",
    "reg_param",
    "shrinkage",
)
# For these 1.0 is everything, and 1 is a single one.
_SHARES_OR_COUNTS = ("max_features", "max_samples", "max_df")
_UNORDERED = ("random_state", "seed", "n_jobs")


def on_grid_edge(best_params: Params, all_params: Sequence[Params]) -> list[str]:
    """Parameters whose best value is the least or greatest tried, with room beyond it.

    `all_params` hold the values that the winner's model could take.
    """
    edges = []
    for path, best in best_params.items():
        name = _last_part(path)
        tried = [_size(name, params[path]) for params in all_params if path in params]
        sizes, size = {each for each in tried if each is not None}, _size(name, best)
        if size is None or name in _UNORDERED or len(sizes - {math.inf}) < 3:
            continue
        is_count = isinstance(best, Integral)
        is_least = size == 0 or (size == _LEAST.get(name) and is_count)
        is_whole = size == 1 and (name in _SHARES or (name in _SHARES_OR_COUNTS and not is_count))
        if (size == min(sizes) and not is_least) or (
            size == max(sizes) and size != math.inf and not is_whole
        ):
            edges.append(path)
    return edges


def simplest_within_one_standard_error(
    scores: Array, params: Sequence[Params], order: Sequence[str]
) -> int:
    """The position of the simplest candidate whose mean is within one standard error of the best.

    `order` names parameters, of which lower is simpler, or higher with a leading "-".
    """
    check_order(params, order)
    means = ScoreTable(scores).means
    best, n_folds = int(means.argmax()), scores.shape[1]
    if not np.isfinite(means[best]):
        return best
    error = scores[best].std(ddof=1) / math.sqrt(n_folds) if n_folds > 1 else 0
    good = np.flatnonzero(means >= means[best] - error).tolist()
    return int(min(good, key=lambda i: ([_rank(params[i], entry) for entry in order], -means[i])))


def check_order(params: Sequence[Params], order: Sequence[str]) -> None:
    """Raise if `order` names a parameter that no candidate has. Needs no scores."""
    names = {name for each in params for path in each for name in (path, _last_part(path))}
    for entry in order:
        if (name := entry.removeprefix("-")) not in names:
            advice = suggest(name, sorted(names)) if names else "Give the model a grid."
            raise InputError(f"No candidate has a parameter {name!r}.", ("select",), fix=advice)


def _rank(params: Params, entry: str) -> tuple[bool, float]:
    """Lower is simpler. A candidate with no size for this parameter comes last."""
    name = entry.removeprefix("-")
    path = name if name in params else next((p for p in params if _last_part(p) == name), None)
    size = None if path is None else _size(_last_part(path), params[path])
    if size is None:
        return True, 0
    return False, size if name == entry else -size


def _last_part(path: str) -> str:
    return path.rpartition("__")[2]


def _size(name: str, value: Any) -> float | None:
    if value is None:
        return math.inf
    if isinstance(value, bool) or not isinstance(value, Real):
        return None
    # LightGBM and XGBoost write an unlimited depth as -1 or 0.
    return math.inf if name == "max_depth" and float(value) <= 0 else float(value)
