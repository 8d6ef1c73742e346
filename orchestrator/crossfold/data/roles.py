"""Which of a file's columns are the target, the features and those that steer the folds."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crossfold.data.table import CellTable, ColumnFinder, blanks
from crossfold.errors import DataOptionError, InputError
from crossfold.spec.data_options import Column, ColumnType, DataOptions

_STEERING = ("id", "groups", "time", "weights", "augmented_from")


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

    def used(self) -> set[str]:
        return {self.target, *self.features.values(), *self.steering.values()}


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
        return Roles(target, {}, steering, types, _matrix_columns(table, options))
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
    if target in features:
        raise InputError(f"The target {target!r} cannot be a feature too.", ("data", "features"))
    if not features:
        problem = "No column is left as a feature."
        raise DataOptionError(problem, "features", fix="See `features`, `drop` and `separator`.")
    return Roles(target, {name: name for name in features}, steering, types, notes=tuple(notes))


def _matrix_columns(table: CellTable, options: DataOptions) -> NDArray[np.intp]:
    matrix = table.matrix
    # svmlight files mostly count from 1.
    first = int(not isinstance(matrix, np.ndarray) and not (matrix.indices == 0).any())
    positions = np.arange(first, matrix.shape[1])
    for key in ("features", "drop"):
        for column in getattr(options, key) or ():
            if not isinstance(column, int) or not -len(positions) <= column < len(positions):
                message = (
                    f"Features here go by position, 0 to {len(positions) - 1}: not {column!r}."
                )
                raise InputError(message, ("data", key))
    chosen = positions if options.features is None else positions[np.array(options.features)]
    return chosen[~np.isin(chosen, positions[np.array(options.drop, dtype=np.intp)])]
