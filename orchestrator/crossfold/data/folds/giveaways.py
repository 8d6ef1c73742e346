"""Finds the features to leave out: those that give the target away, and those that are ids."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types
from scipy import sparse

from crossfold.data.dataset import Dataset

Array = NDArray[Any]

_SAMPLE_VALUES = 400_000
_SPARSE_COLUMNS = 200
_SUM_COLUMNS = 100
_FEWEST_CHANCES = 12
_MISTAKES_ALLOWED = 0.02


_FEWEST_ROWS = 20
_FIRST_ROWS = 200
_NEARLY_ALL = 0.98
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key)$|^id[\W_]|^unnamed|^index$)|[a-z]I[dD]$")


def find_giveaways(data: Dataset) -> dict[str, tuple[str, list[str]]]:
    """Each such feature, a clause that says how it does so, and the others that it takes."""
    width = min(data.X.shape[1], _SPARSE_COLUMNS) if sparse.issparse(data.X) else data.X.shape[1]
    size = min(len(data), 2000, max(200, _SAMPLE_VALUES // max(width, 1)))
    # In random order, so that a file sorted by its target does not show through ties.
    sample = data.take(np.random.default_rng(0).choice(len(data), size, replace=False))
    names, values, is_ordered = _as_numbers(sample)
    is_regression = data.task == "regression"
    y = sample.y.astype(np.float64) if is_regression else pd.factorize(sample.y)[0]
    gaps = np.isinf(values)
    has_gaps = gaps.any(axis=1)
    by_gaps = _predicts_alone(gaps[has_gaps], np.zeros(has_gaps.sum(), bool), y, is_regression)
    alone = _predicts_alone(values, is_ordered, y, is_regression)
    found: dict[str, tuple[str, list[str]]] = {
        name: (f"The column {name!r} alone gives the target away", []) for name in names[alone]
    }
    for name in names[has_gaps][by_gaps]:
        found[name] = f"The column {name!r} gives the target away by where it is empty", []
    usable = is_ordered & ~has_gaps & ~alone
    while is_regression and len(terms := np.flatnonzero(usable)[_terms_of_sum(values[usable], y)]):
        usable[terms] = False
        for name in names[terms]:
            others = [other for other in names[terms] if other != name]
            listed = " and ".join(map(repr, others))
            found[name] = f"The column {name!r} adds up to the target with {listed}", others
    return found


def _as_numbers(data: Dataset) -> tuple[Array, Array, Array]:
    """Names, columns x rows with gaps as infinity, and which columns have an order."""
    X, fullest = data.X, None
    if sparse.issparse(X):
        X = X.tocsr()
        present, counts = np.unique_counts(X.indices)
        fullest = np.sort(present[np.argsort(-counts, kind="stable")[:_SPARSE_COLUMNS]])
        X = X[:, fullest].toarray()
    if not isinstance(X, pd.DataFrame):
        X = pd.DataFrame(X)
    kinds = np.array([dtype.kind for dtype in X.dtypes], dtype=str)
    is_number = np.isin(kinds, list("biuf"))
    values = np.empty(X.shape[::-1])
    values[is_number] = X.loc[:, is_number].to_numpy(np.float64, na_value=np.inf).T
    for position in np.flatnonzero(~is_number):
        codes = pd.factorize(X.iloc[:, position], sort=kinds[position] == "M")[0]
        values[position] = np.where(codes < 0, np.inf, codes)
    return np.array(data.feature_names(fullest), dtype=object), values, is_number | (kinds == "M")


def _predicts_alone(values: Array, is_ordered: Array, y: Array, is_regression: bool) -> Array:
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
    return np.asarray(is_lookup | (is_ordered & in_order))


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


def find_ids(X: Any) -> list[str]:
    if not isinstance(X, pd.DataFrame) or len(X) < _FEWEST_ROWS:
        return []
    # The first rows rule out nearly all columns, and the numeric ones at once.
    head = X.iloc[:_FIRST_ROWS]
    numbers = head.select_dtypes("number")
    values = numbers.to_numpy(float, na_value=0, copy=True)
    values.sort(axis=0)
    repeats = (values[1:] == values[:-1]).mean(axis=0)
    unlikely = set(numbers.columns[(values != values.round()).any(axis=0) | (repeats > 0.25)])
    return [
        name
        for name in X
        if name not in unlikely and 2 * head[name].nunique() >= len(head) and _is_id(X[name])
    ]


def _is_id(column: pd.Series) -> bool:
    values = column.dropna()
    if values.nunique() < _NEARLY_ALL * len(column):
        return False
    # Scattered numbers and phrases could be either, and only there does the name count.
    named_so = bool(_ID_NAME.search(str(column.name)))
    if types.is_string_dtype(values):
        # Sentences differ in every row too, also in scripts that are written without spaces.
        return named_so or bool(values.str.fullmatch(r"[A-Za-z0-9_.#-]+").all())
    if not types.is_numeric_dtype(values) or (values % 1 != 0).any():
        return False
    # A measurement in so narrow a range would repeat itself.
    return named_so or bool(float(values.max()) - float(values.min()) < 2 * len(values))
