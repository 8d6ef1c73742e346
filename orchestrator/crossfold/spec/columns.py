"""Sorts a table's columns by what a model needs done to them. It never looks at the target."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy.sparse import issparse

_FEW_CATEGORIES = 40
_ROWS_PER_CATEGORY = 20
_MIN_ROWS_FOR_IDS = 20
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key)$|^id[\W_]|^unnamed|^index$)|[a-z]I[dD]$")

AN_ID = "an id"


@dataclass(frozen=True)
class Columns:
    """Names for a DataFrame. An array or sparse matrix has only `width` and `has_gaps`."""

    width: int
    has_gaps: bool
    """Among the numbers."""
    is_table: bool = True
    is_sparse: bool = False
    numbers: tuple[str, ...] = ()
    with_gaps: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()

    @property
    def all_numeric(self) -> bool:
        return not (self.categories or self.texts or self.dates)

    @property
    def lone_text(self) -> str | None:
        return self.texts[0] if self.width == 1 and self.texts else None


def sort_columns(X: Any, left_out: Collection[str] = ()) -> Columns:
    if not isinstance(X, pd.DataFrame):
        values = X.data if issparse(X) else X
        has_gaps = values.dtype.kind == "f" and bool(np.isnan(values).any())
        return Columns(X.shape[1], has_gaps, is_table=False, is_sparse=issparse(X))
    kinds: dict[str, list[str]] = {}
    for name, dtype in X.dtypes.items():
        if name not in left_out:
            kinds.setdefault(_kind(X, name, dtype), []).append(name)
    gaps = X.isna().any()
    with_gaps = tuple(name for name in kinds.get("numbers", []) if gaps[name])
    found: dict[str, Any] = {kind: tuple(names) for kind, names in kinds.items()}
    width = X.shape[1] - len(left_out)
    return Columns(width, bool(with_gaps), with_gaps=with_gaps, left_out=tuple(left_out), **found)


def _kind(X: pd.DataFrame, name: str, dtype: Any) -> str:
    if types.is_bool_dtype(dtype):
        return "categories" if X[name].hasnans else "flags"
    if types.is_numeric_dtype(dtype):
        return "numbers"
    if types.is_datetime64_any_dtype(dtype):
        return "dates"
    column = X[name].dropna()
    distinct = column.nunique()
    is_text = distinct > max(_FEW_CATEGORIES, len(column) / _ROWS_PER_CATEGORY)
    return "texts" if is_text and types.is_string_dtype(column) else "categories"


def uninformative(X: Any) -> dict[str, str]:
    """The id and constant columns, each with the reason. Never all of the columns."""
    if not isinstance(X, pd.DataFrame):
        return {}
    reasons = {name: reason for name, column in X.items() if (reason := _reason(column))}
    return reasons if len(reasons) < X.shape[1] else {}


def _reason(column: pd.Series) -> str | None:
    distinct = column.nunique(dropna=False)
    if distinct == 1:
        return "constant"
    if distinct < max(len(column), _MIN_ROWS_FOR_IDS):
        return None
    named_so = bool(_ID_NAME.search(str(column.name)))
    if types.is_string_dtype(column):
        # Sentences differ in every row too, also in scripts that are written without spaces.
        is_id = named_so or column.str.fullmatch(r"[A-Za-z0-9_.#-]+").all()
    elif types.is_numeric_dtype(column) and (column % 1 == 0).all():
        # A row number still counts up from 0 or 1 once a test set has been cut from it.
        # A measurement in so narrow a range would repeat itself.
        is_id = named_so or (0 <= column.min() < 10 and column.max() < 2 * len(column))
    else:
        is_id = False
    return AN_ID if is_id else None
