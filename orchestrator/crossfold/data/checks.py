"""What a table must not hold, each refused with the place where it is."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossfold.data.dataset import Dataset
from crossfold.data.table import Table
from crossfold.errors import InputError


def refuse(table: Table, name: str, faulty: NDArray[np.bool_], problem: str, key: str) -> None:
    """`problem` has `{}` for the place of the first faulty row."""
    if faulty.any():
        place = table.place(int(faulty.argmax()))
        more = f" (and {faulty.sum() - 1} more)" if faulty.sum() > 1 else ""
        raise InputError(f"Column {name!r} {problem.format(place + more)}", ("data", key))


def check_finite(table: Table, name: str, values: Any, key: str) -> None:
    if values.dtype.kind == "f":
        advice = "Correct it, or count it as a gap with `missing: [inf, -inf]` under `data:`."
        refuse(table, name, np.isinf(values), f"is infinite on {{}}. {advice}", key)


def check_features_finite(table: Table, X: pd.DataFrame) -> None:
    for names, values in _numbers(X, "float64", "float32"):
        for position in np.flatnonzero(np.isinf(values).any(axis=0)):
            check_finite(table, names[position], values[:, position], "missing")


def check_steering(table: Table, name: str, values: NDArray[Any], key: str) -> None:
    if key in ("groups", "time", "weights"):
        problem = f"has a gap on {{}}. As `{key}`, it needs a value in every row."
        refuse(table, name, pd.isna(values), problem, key)
        check_finite(table, name, values, key)
    if key == "weights":
        refuse(table, name, values < 0, "is negative on {}. Weights must be 0 or more.", key)
        if not values.any():
            raise InputError(f"The weights in column {name!r} are all 0.", ("data", key))


def check_no_totals(table: Table, *frames: pd.DataFrame) -> None:
    """Refuses a last row that adds up the others in most columns of amounts."""
    sums, positive = 0, 0
    for _, values in (part for X in frames for part in _numbers(X, "int64", "float64", "float32")):
        above, last = values[:-1], values[-1]
        positive += (last > 0).sum()
        # A sum of amounts exceeds each of them, which spares most columns the rest.
        for position in np.flatnonzero((last > 0) & ~(above[:1000] >= last).any(axis=0)):
            column = above[:, position]
            amounts = not (column < 0).any() and (column > 0).sum() >= 5
            sums += amounts and np.isclose(np.nansum(column), last[position], rtol=1e-4, atol=0)
    if sums and sums * 3 >= positive:
        raise InputError(
            f"The last row, on {table.place(-1)}, holds the totals of the others. Remove it, or "
            f"leave it out with `skip_rows: [{table.lines[-1]}]` under `data:`.",
            ("data", "skip_rows"),
        )


def _numbers(X: pd.DataFrame, *dtypes: str) -> Iterator[tuple[pd.Index, NDArray[Any]]]:
    """A dtype at a time, so that nothing is copied."""
    parts = map(X.select_dtypes, dtypes)
    return ((part.columns, part.to_numpy()) for part in parts if not part.empty)


def check_learnable(data: Dataset) -> None:
    """Refuses a target that never varies, and labels that hardly ever recur."""
    if (data.y == data.y[0]).all():
        problem = f"is {data.y[:1].tolist()[0]!r:.60} in every row, so there is nothing to learn"
    elif data.task == "classification" and (n := len(pd.unique(data.y))) > max(10, 0.9 * len(data)):
        problem = f"has {n:,} labels in {len(data):,} rows: nearly every label is unique"
    else:
        return
    message = f"The target {data.target!r} {problem}. Is it the column to predict?"
    raise InputError(message, ("data", "target"))
