"""Which of a file's columns are the target, the features and those that steer the folds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossfold.data.table import UNNAMED, CellTable, ColumnFinder, blanks
from crossfold.errors import DataOptionError, InputError
from crossfold.spec.options import Column, ColumnType, DataOptions

_STEERING = ("id", "groups", "time", "weights", "augmented_from")
_MOST_DROPPED = 20
_LONGEST_LABEL = 64


@dataclass(frozen=True)
class Roles:
    """The names of a file's target, its features, and the columns that steer the folds."""

    target: str
    features: Mapping[str, str]
    """Each feature's name in the Dataset, and in the file."""
    steering: Mapping[str, str]
    """Columns by the option that names them, and by "fold" for a predefined split."""
    types: Mapping[str, ColumnType]
    matrix_columns: NDArray[np.intp] | None = None
    notes: tuple[str, ...] = ()
    vouched: frozenset[str] = frozenset()
    """The features named in `keep` or `features`."""
    dropped: tuple[str, ...] = ()
    """Columns of no role that are read all the same, since they may reveal groups or time."""

    def used(self) -> set[str]:
        return {self.target, *self.features.values(), *self.steering.values(), *self.dropped}


def steering_options(options: DataOptions) -> dict[str, Column]:
    return {key: column for key in _STEERING if (column := getattr(options, key)) is not None}


def visible_names(table: CellTable) -> ColumnFinder:
    blank = table.blank_columns()
    names = list(table.names)
    # Only those at the edges are passed over, so that the positions between them stay put.
    while names and names[-1] in blank:
        names.pop()
    while names and names[0] in blank and names[0].startswith("Unnamed"):
        names.pop(0)
    return ColumnFinder(names)


def assign_roles(table: CellTable, options: DataOptions, fold_column: Column | None) -> Roles:
    names = visible_names(table)
    wanted = table.target if options.target is None else options.target
    if wanted is None:
        shown = ", ".join(table.names[:20])
        raise DataOptionError(f"Name the column to predict as `target`: {shown}.", "target")
    target = names.find(wanted, ("data", "target"))
    given = steering_options(options)
    steering = {key: names.find(column, ("data", key)) for key, column in given.items()}
    if fold_column is not None:
        steering["fold"] = names.find(fold_column, ("cv", "column"))
    if "augmented_from" in steering and "id" not in steering:
        message = "`augmented_from` holds ids, so `id` must name the column that they refer to."
        raise DataOptionError(message, "augmented_from")
    types = {names.find(column, ("data", "types")): kind for column, kind in options.types.items()}
    if table.matrix is not None:
        positions, kept = _matrix_columns(table, options)
        vouched = frozenset(f"column_{position}" for position in kept)
        return Roles(target, {}, steering, types, positions, vouched=vouched)
    vouched = frozenset(names.find(column, ("data", "keep")) for column in options.keep)
    dropped = {names.find(column, ("data", "drop")) for column in options.drop}
    notes = []
    if options.features is None:
        dropped |= {target, *steering.values()}
        features = [name for name in table.names if name not in dropped]
        if (twin := f"{target}.1") in features:
            problem = f"A second column is named {target!r}."
            raise DataOptionError(problem, "drop", fix=f"List {twin!r} in `drop` or `features`.")
        if features[:1] == ["Unnamed: 0"] and not blanks(table["Unnamed: 0"]).any():
            del features[0]
            notes.append("Left out the first column: with no name, it is taken for row labels.")
    else:
        listed = (names.find(column, ("data", "features")) for column in options.features)
        features = [name for name in listed if name not in dropped]
        vouched = frozenset(features)
    if target in features:
        raise InputError(f"The target {target!r} cannot be a feature too.", ("data", "features"))
    if not features:
        problem = "No column is left as a feature."
        raise DataOptionError(problem, "features", fix="See `features`, `drop` and `separator`.")
    roles = Roles(target, {n: n for n in features}, steering, types, None, tuple(notes), vouched)
    return replace(roles, dropped=_short_columns(table, roles.used()))


def _short_columns(table: CellTable, used: set[str]) -> tuple[str, ...]:
    """The first few other columns, but for long text, which would take memory and is no label."""
    others = (name for name in table.names if name not in used)
    short = (name for name in others if table[name].nbytes <= _LONGEST_LABEL * len(table))
    return tuple(islice(short, _MOST_DROPPED))


def _matrix_columns(
    table: CellTable, options: DataOptions
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where the features lie in the file, and where those do that the user vouches for."""
    matrix = table.matrix
    # svmlight files mostly count from 1.
    first = int(not isinstance(matrix, np.ndarray) and not (matrix.indices == 0).any())
    positions = range(first, matrix.shape[1])
    # A safeguard names the feature that it leaves out.
    named = ((column, UNNAMED.fullmatch(str(column))) for column in options.keep)
    keep = tuple(int(match[1]) - first if match else column for column, match in named)
    for key, columns in (("features", options.features), ("drop", options.drop), ("keep", keep)):
        for column in columns or ():
            if not isinstance(column, int) or not -len(positions) <= column < len(positions):
                message = (
                    f"Features here go by position, 0 to {len(positions) - 1}: not {column!r}."
                )
                raise InputError(message, ("data", key))
    chosen, dropped, kept = (
        np.array([positions[int(column)] for column in columns], np.intp)
        for columns in (options.features or (), options.drop, keep)
    )
    if options.features is not None:
        kept = chosen
    elif is_mostly_unused(matrix):
        chosen = np.unique(matrix.indices).astype(np.intp)
    else:
        chosen = np.arange(first, matrix.shape[1])
    return chosen[~np.isin(chosen, dropped)], kept


def is_mostly_unused(matrix: Any) -> bool:
    """Whether a sparse matrix has millions of columns and fewer values, as hashed indices give."""
    return not isinstance(matrix, np.ndarray) and bool(matrix.shape[1] > max(matrix.nnz, 2**22))
