"""Spares XGBoost what it would repeat for each candidate and each round: binning, and checks."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from crossfold_workers.shortcuts.cache import signature
from crossfold_workers.shortcuts.protocol import Split


def fit_on_kept_matrix(model: Any, fit: Callable[[], Any], split: Split) -> None:
    """Call `fit`, which fits `model` on `split`. The model must have no callbacks."""
    model.callbacks = [_checking_once()()]
    # The other methods keep what they work out for one fit in the matrix.
    if model.tree_method in (None, "auto", "hist"):
        model._create_dmatrix = partial(_matrix, model, split)
    try:
        fit()
    finally:
        model.callbacks = None
        vars(model).pop("_create_dmatrix", None)


def _matrix(model: Any, split: Split, **arguments: Any) -> Any:
    settings = {k: v for k, v in arguments.items() if k not in ("data", "label", "weight")}
    weighted = arguments.get("weight") is not None
    settings |= {name: getattr(model, name) for name in ("max_bin", "device", "n_jobs")}
    key = ("XGBoost matrix", split.key, weighted, signature(settings))
    if (matrix := split.cache.get(key)) is None:
        matrix = type(model)._create_dmatrix(model, **arguments)
        split.cache.put(key, matrix, 8 * matrix.num_nonmissing() + 16 * matrix.num_row())
    return matrix


@cache
def _checking_once() -> Any:
    from xgboost.callback import TrainingCallback  # XGBoost is optional.

    class CheckingOnce(TrainingCallback):
        """After the first round, skips comparing the columns' names and evaluating on no data.

        On a frame of 40 columns, these take as long as growing a tree on some thousand rows.
        """

        def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            if epoch == 0:
                model._assign_dmatrix_features = model.eval_set = lambda *_: ""
            return False

        def after_training(self, model: Any) -> Any:
            del model._assign_dmatrix_features, model.eval_set
            return model

    return CheckingOnce


def as_array(X: Any, split: Split) -> Any:
    """Rows to predict as the floats that XGBoost would make of them, if they are a plain frame."""
    if not (hasattr(X, "iloc") and hasattr(X, "columns") and hasattr(split.X, "iloc")):
        return X
    key = ("XGBoost rows", split.key, [query is X for query in split.queries].index(True))
    if (rows := split.cache.get(key)) is None:
        numbers = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in X.dtypes)
        if not (numbers and X.dtypes.equals(split.X.dtypes)):
            return X
        rows = np.ascontiguousarray(X.to_numpy(np.float32))
        split.cache.put(key, rows, rows.nbytes)
    return rows
