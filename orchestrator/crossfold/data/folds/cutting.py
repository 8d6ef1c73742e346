"""Applies one scheme to some rows, which it knows by integer codes."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossfold.data.dataset import Dataset
from crossfold.data.folds.schemes import Scheme
from crossfold.errors import InputError
from crossfold.text import seconds
from crossfold_workers.job import Fold, Indices

MAX_FOLDS = 100_000
MAX_LISTED_ROWS = 200_000_000
_ORDINARY_FOLDS = 200


def encode(values: NDArray[Any]) -> Indices:
    return np.asarray(pd.factorize(values, sort=True)[0], dtype=np.intp)


@dataclass(frozen=True)
class RowCodes:
    """What splitting needs to know of each row, as integer codes in sorted order."""

    data: Dataset
    y: NDArray[Any]
    groups: Indices | None
    time: Indices | None
    origin: Indices
    """The position of each copy's original, and an original's own position."""

    @classmethod
    def of(cls, data: Dataset) -> Self:
        return cls(
            data,
            encode(data.y) if data.task == "classification" else data.y,
            None if data.groups is None else encode(data.groups),
            None if data.time is None else encode(data.time),
            _find_origins(data),
        )

    @property
    def originals(self) -> Indices:
        return np.flatnonzero(self.origin == np.arange(len(self.origin)))

    def with_copies(self, originals: Indices) -> Indices:
        """These rows in their order, then the copies that were made of them."""
        if self.data.augmented_from is None:
            return originals
        copies = np.isin(self.origin, originals)
        copies[originals] = False
        return np.concatenate([originals, np.flatnonzero(copies)])


def _find_origins(data: Dataset) -> Indices:
    if data.augmented_from is None:
        return np.arange(len(data))
    key = ("data", "augmented_from")
    if data.ids is None:
        raise InputError(
            "augmented_from refers to ids.",
            key,
            fix="Name their column in data.id.",
            section="data",
        )
    ids, sources = pd.Index(data.ids, dtype=object), pd.Index(data.augmented_from, dtype=object)
    blank = sources.isna()
    # Some tables give an original its own id as its source.
    is_original = blank | ((sources == ids) & ~ids.isin(ids[blank]))
    known = ids[is_original]
    if known.has_duplicates:
        problem = f"Two originals have the id {known[known.duplicated()][0]!r}."
        raise InputError(problem, ("data", "id"), fix="Give each its own.")
    found = known.get_indexer(ids.where(is_original, sources))
    if (found < 0).any():
        raise InputError(
            f"A row is a copy of {sources[found < 0][0]!r}, but no original has that id.",
            key,
            fix="Give each copy the id of its original, and leave the column empty for originals.",
        )
    return np.asarray(np.flatnonzero(is_original)[found])


def check_fold_count(n_folds: int, rows_listed: int, key: str) -> None:
    """Refuse folds that would take minutes and gigabytes merely to list."""
    too_large = n_folds > _ORDINARY_FOLDS and n_folds * rows_listed > MAX_LISTED_ROWS
    if n_folds > MAX_FOLDS or too_large:
        limit = min(MAX_FOLDS, max(_ORDINARY_FOLDS, MAX_LISTED_ROWS // max(rows_listed, 1)))
        problem = f"{n_folds:,} folds are too many: the limit here is {limit:,}."
        raise InputError(problem, (key,), fix="Try 5 or 10.")


def cut_folds(scheme: Scheme, rows: RowCodes, within: Indices) -> list[Fold]:
    """Split the originals at `within`, as scikit-learn would if it were given only those."""
    n_rows = len(rows.y)
    if scheme.splitter is None and len(within) == n_rows and (np.diff(within) > 0).all():
        tests = _leave_labels_out(scheme, rows, within, rows_listed=0)
        return [Fold(n_rows, test, None) for test in tests]
    folds = []
    for train, test in _checked_pairs(scheme, rows, within):
        folds.append(Fold.of(rows.with_copies(within[train]), within[test], n_rows))
        check_fold_count(len(folds), n_rows, scheme.key)
    if not folds:
        message = f"{scheme.kind} gives no fold with rows both to train on and to score."
        fix = "There are too few distinct times." if rows.time is not None else ""
        fix = f"The gap of {scheme.time_gap} may be too long." if scheme.time_gap else fix
        raise InputError(message, (scheme.key,), fix=fix)
    return folds


def _checked_pairs(
    scheme: Scheme, rows: RowCodes, within: Indices
) -> Iterator[tuple[Indices, Indices]]:
    positions = np.arange(len(within))
    time = None if rows.time is None else rows.time[within]
    # Groups and predefined folds say outright where each row belongs.
    follows_time = not scheme.by_group and scheme.kind != "predefined"
    has_ties = time is not None and follows_time and bool((np.diff(time) == 0).any())
    dropped = 0
    try:
        for pair in _pairs(scheme, rows, within):
            train, test = (positions[np.asarray(side)] for side in pair)
            if scheme.is_custom and np.isin(test, train).any():
                raise ValueError("a fold trains on rows that it scores.")
            if time is not None and has_ties:
                train, test = _keep_times_whole(train, test, time, scheme.splitter)
            if scheme.time_gap and rows.data.time is not None and len(test):
                dates = rows.data.time[within]
                apart = (dates[test[0]] - dates[train]) / np.timedelta64(1, "s")
                train = train[apart > seconds(scheme.time_gap)]
            if len(train) and len(test):
                yield train, test
            else:
                dropped += 1
    except InputError:
        raise
    except Exception as error:
        message = f"Cannot split {len(within):,} rows by {scheme.kind}: {error}"
        raise InputError(message, (scheme.key,)) from error
    if dropped:
        reason = " once rows of equal time were kept together" if has_ties else ""
        reason = f" after the gap of {scheme.time_gap}" if scheme.time_gap else reason
        warnings.warn(
            f"Left out {dropped} of the folds, which had an empty side{reason}.", stacklevel=1
        )


def _pairs(scheme: Scheme, rows: RowCodes, within: Indices) -> Iterator[Any]:
    splitter = scheme.splitter
    if splitter is None:
        for test in _leave_labels_out(scheme, rows, within, rows_listed=len(rows.y)):
            yield np.delete(np.arange(len(within)), test), test
    elif scheme.is_custom:
        data = rows.data.take(within)
        if hasattr(splitter, "get_n_splits"):
            check_fold_count(
                splitter.get_n_splits(data.X, data.y, data.groups), len(data), scheme.key
            )
        yield from splitter.split(data.X, data.y, data.groups)
    else:
        if scheme.kind != "holdout":
            check_fold_count(splitter.get_n_splits(), len(within), scheme.key)
        groups = rows.groups[within] if scheme.by_group and rows.groups is not None else None
        yield from splitter.split(within, rows.y[within], groups)


def _leave_labels_out(
    scheme: Scheme, rows: RowCodes, within: Indices, rows_listed: int
) -> list[Indices]:
    """One test set for each label, by one sort. scikit-learn makes a pass for each."""
    if scheme.kind == "predefined":
        labels = _predefined_labels(rows, scheme.key)[within]
    else:
        shared = rows.groups if scheme.by_group else rows.time
        labels = np.arange(len(within)) if shared is None else shared[within]
    order = np.argsort(labels, kind="stable")
    starts = np.flatnonzero(np.diff(labels[order])) + 1
    if not len(starts):
        message = f"{scheme.kind} needs two or more folds, but all rows fall in the same one."
        raise InputError(message, (scheme.key,))
    check_fold_count(len(starts) + 1, rows_listed, scheme.key)
    return [test for test in np.split(order, starts) if labels[test[0]] >= 0]


def _predefined_labels(rows: RowCodes, key: str) -> Indices:
    column = pd.Series(rows.data.fold_labels)
    if missing := int(column.iloc[rows.originals].isna().sum()):
        problem = f"The fold is missing for {missing:,} of the rows."
        raise InputError(problem, (key, "column"), fix="Use -1 for 'always train'.")
    return np.where(column.isin([-1, "-1"]), -1, encode(column.to_numpy()))


def _keep_times_whole(
    train: Indices, test: Indices, time: Indices, splitter: Any
) -> tuple[Indices, Indices]:
    """Moves rows of one time to the side of their last. No gap shrinks, and no window grows."""
    last = np.searchsorted(time, time, side="right") - 1
    train, test = np.flatnonzero(np.isin(last, train)), np.flatnonzero(np.isin(last, test))
    if len(test) and (gap := getattr(splitter, "gap", 0)):
        train = train[(last[train] < test[0] - gap) | (train > test[-1])]
    if (window := getattr(splitter, "max_train_size", None)) and len(train) > window:
        train = train[time[train] > time[train[-window - 1]]]
    return train, test
