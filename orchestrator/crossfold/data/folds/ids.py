"""Finds the columns that name each row and measure nothing."""

import re
from typing import Any

import pandas as pd
from pandas.api import types

_FEWEST_ROWS = 20
_FIRST_ROWS = 200
_NEARLY_ALL = 0.98
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key)$|^id[\W_]|^unnamed|^index$)|[a-z]I[dD]$")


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
