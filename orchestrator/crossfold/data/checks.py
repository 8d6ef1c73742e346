"""What a table must not hold, each refused with the place where it is."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossfold.data.dataset import Dataset
from crossfold.data.table import CellTable
from crossfold.errors import DataOptionError, InputError

_FOOTER_ROWS = 4


def _where(table: CellTable, faulty: NDArray[np.bool_]) -> str:
    more = f" (and {faulty.sum() - 1} more)" if faulty.sum() > 1 else ""
    return table.place(int(faulty.argmax())) + more


def check_finite(table: CellTable, name: str, values: NDArray[Any], key: str) -> None:
    if values.dtype.kind == "f" and (infinite := np.isinf(values)).any():
        problem = f"Column {name!r} is infinite on {_where(table, infinite)}."
        fix = "Correct it, or count it as a gap with `missing: [inf, -inf]` under `data:`."
        raise DataOptionError(problem, key, fix=fix)


def finite_ranges(table: CellTable, X: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """The least and greatest value of each column of numbers. Refuses an infinite one."""
    ranges: dict[str, tuple[float, float]] = {}
    for names, values in _numbers(X, "int64", "float64", "float32"):
        lows, highs = np.fmin.reduce(values), np.fmax.reduce(values)
        for position in np.flatnonzero(np.isinf(lows) | np.isinf(highs)):
            check_finite(table, names[position], values[:, position], "missing")
        ranges.update(
            zip(names.tolist(), zip(lows.tolist(), highs.tolist(), strict=True), strict=True)
        )
    return ranges


def check_steering(table: CellTable, name: str, values: NDArray[Any], key: str) -> None:
    if key in ("groups", "time", "weights"):
        if (gaps := pd.isna(values)).any():
            problem = f"Column {name!r} has a gap on {_where(table, gaps)}."
            raise DataOptionError(problem, key, fix=f"As `{key}`, it needs a value in every row.")
        check_finite(table, name, values, key)
    if key == "weights":
        if (negative := values < 0).any():
            problem = f"Column {name!r} is negative on {_where(table, negative)}."
            raise InputError(problem, ("data", key), fix="Weights must be 0 or more.")
        if not values.any():
            raise InputError(f"The weights in column {name!r} are all 0.", ("data", key))


def check_no_totals(table: CellTable, *frames: pd.DataFrame) -> None:
    """Refuses a row among the last that adds up those above in most columns of amounts."""
    parts = [values for X in frames for _, values in _numbers(X, "int64", "float64", "float32")]
    peaks = [np.fmax.reduce(values[:-_FOOTER_ROWS][:1000], initial=0) for values in parts]
    # The totals may have averages and the like below them, or an average above.
    for count, row in [*((n, -n) for n in range(1, _FOOTER_ROWS + 1)), (2, -1)]:
        if count < len(table) and _are_totals(parts, peaks, count, row):
            others = "the row" if count == 1 else f"the last {count} rows"
            raise DataOptionError(
                f"The row on {table.place(row)} holds the totals of those above.",
                "skip_rows",
                fix=f"Remove {others}, or set `skip_rows: {table.lines[-count:].tolist()}` under "
                "`data:`.",
            )


def _are_totals(parts: list[NDArray[Any]], peaks: list[NDArray[Any]], count: int, row: int) -> bool:
    """Whether `row` adds up all rows but the last `count`."""
    sums, positive = 0, 0
    for values, peak in zip(parts, peaks, strict=True):
        totals = values[row]
        positive += (totals > 0).sum()
        # A sum of amounts exceeds each of them, which spares most columns the rest.
        for position in np.flatnonzero(totals > peak):
            column = values[:-count, position]
            amounts = not (column < 0).any() and (column > 0).sum() >= 5
            sums += amounts and np.isclose(np.nansum(column), totals[position], rtol=1e-4, atol=0)
    return bool(sums and sums * 3 >= positive)


def _numbers(X: pd.DataFrame, *dtypes: str) -> Iterator[tuple[pd.Index, NDArray[Any]]]:
    """Yields the names and values of the columns of each dtype, so that nothing is copied."""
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
    problem = f"The target {data.target!r} {problem}."
    raise InputError(problem, ("data", "target"), fix="Is it the column to predict?")
