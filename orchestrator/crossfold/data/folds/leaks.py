"""Looks through a data set for what would flatter a score. It changes nothing."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossfold.data.dataset import Dataset
from crossfold.data.folds import trials
from crossfold.data.folds.copies import find_copies
from crossfold.data.folds.cutting import RowCodes
from crossfold.data.folds.giveaways import find_giveaways, find_ids
from crossfold.data.folds.splits import SafeguardKind
from crossfold.data.folds.timestamps import (
    DAYS_IN_MONTH,
    IN_ORDER,
    YEARS,
    Timestamps,
    find_timestamps,
    share_in_order,
)
from crossfold_workers.job import Fold, Indices

_FEWEST_ROWS = 40
_FEWEST_GROUPS = 8
_FEWEST_PERIODS = 30
_MOST_EXAMINED = 100
_MOST_TRIED = 3
_LEAST_LIKENESS = 0.05


@dataclass(frozen=True)
class Leak:
    """Something in the data that would flatter a score, named by the safeguard against it."""

    kind: SafeguardKind
    column: str | None
    finding: str
    """A clause for the user."""
    values: NDArray[Any] | None = None
    """Each row's group, time or set of copies."""
    is_id: bool = False
    partners: Sequence[str] = ()
    """The other columns that it takes to give the target away."""

    def holds_without(self, columns: Collection[str]) -> bool:
        return self.values is not None or {self.column, *self.partners}.isdisjoint(columns)


def find_leaks(data: Dataset, folds: Sequence[Fold] | None = None) -> list[Leak]:
    """The leaks under shuffled folds, or under `folds`. No seed of the user's sways the result."""
    if isinstance(data.X, np.ndarray):
        data = replace(data, X=pd.DataFrame(data.X, columns=data.feature_names(), copy=False))
    rows = np.arange(len(data)) if data.augmented_from is None else RowCodes.of(data).originals
    originals = data if len(rows) == len(data) else data.take(rows)
    columns = {
        name: Leak("left-out", name, f"The column {name!r} is an id", is_id=True)
        for name in find_ids(originals.X)
    }
    giveaways = find_giveaways(originals)
    for name, (finding, partners) in giveaways.items():
        columns.setdefault(name, Leak("left-out", name, finding, partners=partners))
    if len(rows) < _FEWEST_ROWS:
        return list(columns.values())
    rest = data.without([name for name in columns if len(columns) < data.X.shape[1]])
    of_rows = []
    if (leak := copies_leak(rest, rows)) and leak.values is not None:
        of_rows.append(leak)
        # Any column would keep copies together, and so pass for groups or time.
        rows = rows[np.unique(leak.values[rows], return_index=True)[1]]
    if len(rows) >= _FEWEST_ROWS and data.time is None:
        trial = _Trials(rest if len(rows) == len(data) else rest.take(rows), rows, data, folds)
        if leak := trial.time(giveaways) or trial.groups():
            columns.pop(leak.column or "", None)
            of_rows.insert(0, leak)
    return [*of_rows, *columns.values()]


def copies_leak(data: Dataset, rows: Indices | None = None) -> Leak | None:
    """The copies among `rows`, if they are no coincidence and would flatter a score."""
    if (copies := find_copies(data.X)) is None:
        return None
    rows = np.arange(len(data)) if rows is None else rows
    among, sets = pd.factorize(copies[rows])
    if not trials.gain_from_copies(data if len(rows) == len(data) else data.take(rows), among):
        return None
    finding = f"{len(rows) - len(sets):,} of the {len(rows):,} rows repeat another row's features"
    return Leak("copies", None, finding, copies)


class _Trials:
    """Picks the columns that could hold time or groups, and puts them to the test."""

    def __init__(
        self, data: Dataset, rows: Indices, whole: Dataset, folds: Sequence[Fold] | None
    ) -> None:
        """`data` has the `rows` of `whole`, and only the features that would be searched on."""
        self._data, self._rows = data, rows
        self._suspects = dict(_labels_and_dates(whole))
        self._parts = _parts(len(whole), folds)[rows]

    def time(self, giveaways: Collection[str]) -> Leak | None:
        # By a date that sorts the classes apart, the folds would have one class to train on.
        passed_over = giveaways if self._data.task == "classification" else ()
        dates = [e for e in find_timestamps(self._suspects) if e.names[0] not in passed_over]
        counters = (
            Timestamps((name,), column)
            for name, column in self._suspects.items()
            if name not in giveaways and self._counts_periods(column)
        )
        # The one that the file is sorted by is the likeliest to say when a row arose.
        for each in sorted(dates or counters, key=lambda e: -share_in_order(e.values))[
            :_MOST_TRIED
        ]:
            values = each.values.fillna(each.values.min()).to_numpy()
            codes = pd.factorize(values[self._rows], sort=True)[0]
            in_order = bool(dates) and share_in_order(each.values) > IN_ORDER
            if trials.gain_from_time(self._data, self._parts, codes, in_order):
                finding = f"Rows that are close in {'-'.join(map(repr, each.names))} are alike"
                return Leak("time", each.names[0], finding, values)
        return None

    def _counts_periods(self, column: pd.Series) -> bool:
        """Whether it numbers the days of a panel. Patients are numbered too, but in no order."""
        if column.dtype.kind not in "iu":
            return False
        codes = _group_codes(column.iloc[self._rows])
        if codes is None or codes.max() + 1 < max(
            _FEWEST_PERIODS, (int(column.max()) - int(column.min())) / 2
        ):
            return False
        # Measurements thin out towards their extremes, and a month has 31 days. Periods do neither.
        sizes = np.bincount(codes)
        is_even = len(sizes) > DAYS_IN_MONTH and sizes.var() < sizes.mean() ** 2 / 3
        return (is_even or share_in_order(column) > IN_ORDER) and trials.drifts(self._data, codes)

    def groups(self) -> Leak | None:
        grouped = {}
        for name, column in self._suspects.items():
            codes = _group_codes(column.iloc[self._rows])
            if codes is not None:
                grouped[name] = codes, trials.likeness_within(self._data, codes)
        gains = {}
        for name in sorted(grouped, key=lambda name: -grouped[name][1])[:_MOST_TRIED]:
            codes, likeness = grouped[name]
            if likeness >= _LEAST_LIKENESS:
                ordered = self._suspects[name].dtype.kind != "O"
                gains[name] = trials.gain_from_groups(self._data, self._parts, name, codes, ordered)
        if not any(gains.values()):
            return None
        # A patient's age groups the rows too, but more coarsely than is needed.
        enough = [name for name, gain in gains.items() if gain >= 0.7 * max(gains.values())]
        name = max(enough, key=lambda name: grouped[name][0].max())
        column = self._suspects[name]
        finding = f"Rows with the same {name!r} are alike ({column.nunique():,} groups)"
        values = _group_codes(column, checked=False) if column.hasnans else column.to_numpy()
        return Leak("groups", name, finding, values)


def _labels_and_dates(data: Dataset) -> Iterator[tuple[str, pd.Series]]:
    """The columns of text, dates or whole numbers, also among those that are no features."""
    if data.ids is not None and data.id_column and data.augmented_from is None:
        yield data.id_column, pd.Series(data.ids)
    for table in (data.dropped, data.X):
        if isinstance(table, pd.DataFrame):
            numbers = table.iloc[:100].select_dtypes("number")
            values = numbers.to_numpy(float, na_value=0)
            are_years = ((values >= YEARS[0]) & (values <= YEARS[1])).all(axis=0)
            has_fractions = (values % 1 != 0).any(axis=0) & ~are_years
            names = table.columns.difference(numbers.columns[has_fractions], sort=False)
            # Of very many, those at either end are where a file keeps its keys.
            if len(names) > _MOST_EXAMINED:
                names = names.delete(slice(_MOST_EXAMINED // 2, -_MOST_EXAMINED // 2))
            yield from ((name, table[name]) for name in names)


def _parts(n_rows: int, folds: Sequence[Fold] | None) -> Indices:
    """Three folds that keep together whatever `folds` keep together."""
    if folds is None:
        return np.random.default_rng(0).permutation(n_rows) % trials.N_PARTS
    first = np.full(n_rows, len(folds))
    for number in reversed(range(len(folds))):
        first[folds[number].test] = number
    return np.asarray(first % trials.N_PARTS)


def _group_codes(column: pd.Series, checked: bool = True) -> Indices | None:
    """Each row's group, if the values are many and none prevails. A gap is a group of one."""
    codes, values = pd.factorize(column, sort=column.dtype.kind != "O")
    sizes = np.bincount(codes[codes >= 0], minlength=1)
    # As many groups of one size would make two rows as likely to share one.
    effective = sizes.sum() ** 2 / max((sizes**2).sum(), 1)
    repeats = sizes.sum() - len(values)
    if checked and (effective < _FEWEST_GROUPS - 0.5 or repeats < 0.1 * len(column)):
        return None
    codes[codes < 0] = len(values) + np.arange((codes < 0).sum())
    return np.asarray(codes)
