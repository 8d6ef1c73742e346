"""Finds the numbers that a training file writes for a gap, such as -999."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossfold.data.dataset import Spelling

_NINES = [round(10**digits - last, 2) for digits in range(2, 10) for last in (1, 0.1, 0.01)]
_ONLY_NEGATIVE = [77, 88, 200, 777, 888, 999.25, 1000, 7777, 8888, 10_000, 32_767, 32_768]
_USUAL = frozenset([*_NINES, *(-number for number in (*_NINES, *_ONLY_NEGATIVE))])


class Sentinels:
    """The numbers that stand for gaps in each column. Other files get those of training."""

    def __init__(self, trained: Spelling | None, kept: Collection[str]) -> None:
        self.of_column = {n: list(s) for n, s in trained.sentinels.items()} if trained else {}
        self._kept = kept
        self._met: dict[float, list[str]] = {}

    def find(self, frame: pd.DataFrame, ranges: dict[str, tuple[float, float]]) -> list[str]:
        """Judges the columns by their least and greatest values, and names those with sentinels."""
        ranges = {name: ends for name, ends in ranges.items() if name not in self._kept}
        for name, ends in ranges.items():
            for number in () if _USUAL.isdisjoint(ends) else _sentinels(frame[name].to_numpy()):
                self._met.setdefault(number, []).append(name)
                self.of_column.setdefault(name, []).append(number)
        # A file's negative sentinel holds wherever no value is lower, also for rows yet to come.
        for number in [number for number in self._met if number < 0]:
            for name, (low, _) in ranges.items():
                if low >= number and number not in self.of_column.setdefault(name, []):
                    self.of_column[name].append(number)
                    self._met[number] += [name] if low == number else []
        return list(ranges.keys() & set().union(*self._met.values()))

    def notes(self) -> list[str]:
        return [
            f"Took {number:.12g} for a gap in {', '.join(map(repr, names[:10]))}"
            f"{f' and {len(names) - 10:,} more' if names[10:] else ''}; "
            f"`types: {{{names[0]!r}: number}}` keeps it."
            for number, names in self._met.items()
        ]


def _sentinels(column: NDArray[Any]) -> list[float]:
    """The usual sentinels at either end of a column that stand apart from its other values."""
    values, counts = np.unique(column[~np.isnan(column)].astype(np.float64), return_counts=True)
    ordinary = np.flatnonzero(~np.isin(values, list(_USUAL)))
    if len(ordinary) < 2:
        return []
    low, high = values[ordinary[[0, -1]]]
    span, recurs = high - low, counts > 1
    below = (low - values > 3 * span) | (recurs & ((low >= 0) | (low - values > span / 2)))
    # A high value needs more: it may be a cap, a long tail, or a price after 9, 19 and 49.
    are_prices = (values[ordinary] // 1 % 10 == 9).all()
    above = recurs & (values - high > 3 * span) & ~are_prices
    return [*map(float, values[(below & (values < min(low, 0))) | (above & (values > 0))])]
