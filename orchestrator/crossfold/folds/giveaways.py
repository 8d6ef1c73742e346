"""Features that give the target away, looked for in a sample of the rows."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from crossfold.data.dataset import Dataset
from crossfold.folds.rows import Rows

Array = NDArray[Any]

_SAMPLE_VALUES = 400_000
_SPARSE_COLUMNS = 200
_SUM_COLUMNS = 100
_FEWEST_CHANCES = 12
_MISTAKES_ALLOWED = 0.02
_ADVICE = "Unless that is known when predicting, the score is too high: use --drop or data.drop."


def find_giveaways(data: Dataset) -> list[str]:
    originals = np.arange(len(data)) if data.augmented_from is None else Rows.of(data).originals
    size = min(len(originals), 2000, max(300, _SAMPLE_VALUES // max(data.X.shape[1], 1)))
    # In random order, so that a file sorted by its target does not show through ties.
    sample = data.take(np.random.default_rng(0).choice(originals, size, replace=False))
    names, values, is_number = _as_numbers(sample.X)
    is_regression = data.task == "regression"
    y = sample.y.astype(np.float64) if is_regression else pd.factorize(sample.y)[0]
    alone = names[_predicts_alone(values, is_number, y, is_regression)]
    if len(alone):
        more = f" So do {len(alone) - 1} more: {_join(alone[1:6], ', ')}." if len(alone) > 1 else ""
        return [f"The feature {_join(alone[:1], '')} alone gives the target away.{more} {_ADVICE}"]
    usable = is_number & np.isfinite(values).all(axis=1)
    if is_regression and len(terms := names[usable][_terms_of_sum(values[usable], y)]):
        return [f"The features {_join(terms, ' and ')} add up to the target. {_ADVICE}"]
    return []


def _join(names: Array, separator: str) -> str:
    return separator.join(repr(str(name)) for name in names)


def _as_numbers(X: Any) -> tuple[Array, Array, Array]:
    """Names, columns x rows with gaps as infinity, and which columns were numbers before."""
    if sparse.issparse(X):
        fullest = np.argsort(-np.asarray((X != 0).sum(axis=0)).ravel())[:_SPARSE_COLUMNS]
        X = pd.DataFrame(X.tocsr()[:, fullest].toarray(), columns=fullest)
    elif not isinstance(X, pd.DataFrame):
        X = pd.DataFrame(X.reshape(len(X), -1))
    is_number = np.array([dtype.kind in "biuf" for dtype in X.dtypes], dtype=bool)
    values = np.empty(X.shape[::-1])
    values[is_number] = X.loc[:, is_number].to_numpy(np.float64, na_value=np.inf).T
    for position in np.flatnonzero(~is_number):
        values[position] = pd.factorize(X.iloc[:, position])[0]
    return X.columns.to_numpy(), values, is_number


def _predicts_alone(values: Array, is_number: Array, y: Array, is_regression: bool) -> Array:
    """Sort the rows by each column, and see whether neighbours agree on the target."""
    order = values.argsort(axis=1, kind="stable")
    ordered, targets = np.take_along_axis(values, order, axis=1), y[order]
    tied, changes = ordered[:, 1:] == ordered[:, :-1], targets[:, 1:] != targets[:, :-1]
    shares = np.unique_counts(y).counts / len(y)
    chance = 1 - (shares**2).sum()
    is_lookup = _far_below_chance((changes & tied).sum(axis=1), tied.sum(axis=1) * chance)
    # A column with a value of its own for most rows is no lookup table; its ties are copies.
    is_lookup &= tied.mean(axis=1) > 0.8 if len(y) > 1 else False
    if is_regression:
        ranks = pd.Series(y).rank().to_numpy() - (len(y) + 1) / 2
        places = np.arange(len(y)) - (len(y) - 1) / 2
        perfect = np.sort(ranks) @ places
        in_order = (abs(ranks[order] @ places) > 0.999 * perfect) & (
            len(y) * chance >= _FEWEST_CHANCES
        )
    else:
        unavoidable = len(shares) - 1
        in_order = _far_below_chance(
            changes.sum(axis=1) - unavoidable, len(y) * chance - unavoidable
        )
    return np.asarray(is_lookup | (is_number & in_order))


def _far_below_chance(mistakes: Array, by_chance: Any) -> Array:
    return np.asarray((by_chance >= _FEWEST_CHANCES) & (mistakes <= _MISTAKES_ALLOWED * by_chance))


def _terms_of_sum(values: Array, y: Array) -> Array:
    """Positions of two or three columns of which the target is exactly a weighted sum."""
    none = np.arange(0)
    if not 2 <= len(values) <= min(_SUM_COLUMNS, len(y) // 3) or np.ptp(y) == 0:
        return none
    columns = values - values.mean(axis=1, keepdims=True)
    columns /= np.maximum(abs(columns).max(axis=1, keepdims=True), np.finfo(float).tiny)
    target = (y - y.mean()) / y.std()
    weights = np.linalg.lstsq(columns @ columns.T, columns @ target)[0]
    terms = np.flatnonzero(abs(weights) > 1e-4)
    is_exact = abs(weights @ columns - target).max() < 1e-5
    return terms if is_exact and 2 <= len(terms) <= 3 else none
