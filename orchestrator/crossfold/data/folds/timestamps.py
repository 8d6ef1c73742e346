"""Finds the columns that could say when a row arose, however the file writes that."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, product

import numpy as np
import pandas as pd

YEARS = (1800, 2100)
DAYS_IN_MONTH = 31
IN_ORDER = 0.9

_MONTHS, _DAYS_IN_SHORT_MONTH = 12, 28
_FEWEST_TIMES = 12
_MOST_GAPS = 0.2
_MOST_PARTS_TRIED = 3
# Years, and seconds or milliseconds since 1970.
_CALENDARS = (YEARS, (5e8, 2.5e9), (5e11, 2.5e12))


@dataclass(frozen=True)
class Timestamps:
    """Each row's time, and the columns that it is read from."""

    names: tuple[str, ...]
    values: pd.Series


def find_timestamps(columns: Mapping[str, pd.Series]) -> list[Timestamps]:
    found = {each.names[0]: each for each in (*_in_one_column(columns), *_in_parts(columns))}
    return [
        each
        for each in found.values()
        if each.values.isna().mean() <= _MOST_GAPS and each.values.nunique() >= _FEWEST_TIMES
    ]


def share_in_order(column: pd.Series) -> float:
    """The share of the changes from row to row that go in the commoner direction."""
    values = column.dropna().to_numpy()
    up, down = (values[1:] > values[:-1]).sum(), (values[1:] < values[:-1]).sum()
    return float(max(up, down) / max(up + down, 1))


def _in_one_column(columns: Mapping[str, pd.Series]) -> Iterator[Timestamps]:
    for name, column in columns.items():
        if column.dtype.kind == "M":
            yield Timestamps((name,), column)
        elif column.dtype.kind in "iuf" and pd.notna(low := column.min()):
            high = column.max()
            if YEARS[0] <= float(low) / 1e4 and float(high) / 1e4 <= YEARS[1]:
                digits = column.round().astype("Int64").astype("string")
                days = pd.to_datetime(digits, format="%Y%m%d", errors="coerce")
                if days.count() == column.count():
                    yield Timestamps((name,), days)
            # Amounts and codes lie in these ranges too, but a file is seldom in their order.
            on_calendar = any(start <= low and high <= end for start, end in _CALENDARS)
            if on_calendar and share_in_order(column) > IN_ORDER:
                yield Timestamps((name,), column)


def _in_parts(columns: Mapping[str, pd.Series]) -> Iterator[Timestamps]:
    """Dates that are spread over columns of years, months and perhaps days."""
    whole = {name: c for name, c in columns.items() if c.dtype.kind in "iu" and not c.hasnans}

    def within(low: int, high: int, fewest: int) -> list[str]:
        fits = (name for name, c in whole.items() if low <= c.min() and c.max() <= high)
        return list(islice((n for n in fits if whole[n].nunique() >= fewest), _MOST_PARTS_TRIED))

    def joined(names: tuple[str, ...]) -> Timestamps:
        years, months, *days = (whole[name].to_numpy(np.int64) for name in names)
        starts = ((years - 1970) * _MONTHS + months - 1).astype("M8[M]").astype("M8[D]")
        return Timestamps(names, pd.Series(starts + (days[0] - 1) if days else starts))

    for year in within(*YEARS, fewest=1):
        days = within(1, DAYS_IN_MONTH, _DAYS_IN_SHORT_MONTH)
        months = within(1, _MONTHS, 2 if days else _MONTHS)
        ways = product([year], months, days) if days else product([year], months)
        best = max(map(joined, ways), key=lambda each: share_in_order(each.values), default=None)
        if best and (days or share_in_order(best.values) > IN_ORDER):
            yield best
