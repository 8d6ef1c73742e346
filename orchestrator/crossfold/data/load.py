"""Reads the file to search on, a test file like it, and a file to predict."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import ArrowInvalid, ArrowNotImplementedError, ArrowTypeError

from crossfold.data.assemble import assemble, convert, matrix_columns, to_frame
from crossfold.data.cells import ColumnParser
from crossfold.data.checks import finite_ranges
from crossfold.data.dataset import Dataset, Spelling
from crossfold.data.formats import read_tables
from crossfold.data.locations import Location
from crossfold.data.roles import Roles, assign_roles, steering_options, visible_names
from crossfold.data.table import UNNAMED, CellTable, ColumnFinder
from crossfold.errors import InputError
from crossfold.spec.options import Column, ColumnType, DataOptions, OptionsToPredict

_DENSE_BATCH_CELLS = 2**22


def load_dataset(options: DataOptions, fold_column: Column | None = None) -> Dataset:
    """Reads the file to search on, in order. Rows with no target are left out and counted."""
    location = Location(options.path)
    # The reader keeps what is dropped as written, which the labels of folds must be.
    drop = options.drop if fold_column is None else (*options.drop, fold_column)
    reading = options.model_copy(update={"drop": drop})
    with open_tables(location, reading, _named_target(options)) as (first, rest):
        roles = assign_roles(first, options, fold_column)
        return assemble(location.stem, chain([first], rest), roles, options)


def load_like(path: str, options: DataOptions, reference: Dataset) -> Dataset:
    """Reads a test file into the columns and dtypes of `reference`, matched by name."""
    options = _by_name(options)
    numeric = [name for name, dtype in reference.dtypes.items() if dtype in ("int64", "float64")]
    location, like = Location(path), _for_another_file(options, reference.dtypes, numeric)
    try:
        with open_tables(location, like, [reference.target, *reference.dtypes]) as (first, rest):
            roles = _roles_like(first, like, reference)
            return assemble(location.stem, chain([first], rest), roles, like, reference)
    except InputError as error:
        error.key = ("test", "path")
        raise


def read_batches(
    path: str, options: DataOptions, columns: Mapping[str, str], trained: Spelling | None = None
) -> Iterator[pd.DataFrame]:
    """Yields every row of a file to predict, in order and indexed by position.

    `columns` is the training set's `dtypes`. Those columns get their training names and dtypes.
    The others keep the type that the file gives them, which in CSV is text, so ids stay as written.
    """
    # As part of the spelling, `decimal` gives way to a file that was plainly saved otherwise.
    given = dict(options) | ({"decimal": None} if trained else {})
    options = _for_another_file(OptionsToPredict.model_validate(given), columns, numeric=())
    with open_tables(Location(path), options, columns) as (first, rest):
        if first.matrix is not None:
            yield from _dense_batches(first, columns)
            return
        renamed = _around_absent_target(first, options, columns)
        first = _renamed(first, renamed)
        names = ColumnFinder(first.names)
        features = {names.find(name, ("data", "features")): name for name in columns}
        parser = ColumnParser(first, options, _chosen_types(names, options), trained)
        passed_over, done = first.blank_columns() | set(features), 0
        for table in chain([first], (_renamed(table, renamed) for table in rest)):
            typed = {n: convert(parser, table, s, columns[n]) for s, n in features.items()}
            frame = to_frame(replace(table, cells=pa.table(typed)))
            finite_ranges(table, frame)
            others = {n: table[n].to_pandas() for n in table.names if n not in passed_over}
            frame = pd.concat([frame, pd.DataFrame(others)], axis=1)
            yield frame.set_axis(pd.RangeIndex(done, done := done + len(table)))


@contextmanager
def open_tables(
    location: Location, options: DataOptions, expected: Collection[str]
) -> Iterator[tuple[CellTable, Iterator[CellTable]]]:
    """The first batch and the others. Errors raised meanwhile get the name of the file."""
    try:
        with closing(read_tables(location, options, expected)) as batches:
            yield next(batches), batches
    except InputError as error:
        error.source = str(location)
        raise
    except (ArrowInvalid, ArrowTypeError, ArrowNotImplementedError) as error:
        raise InputError(f"A column cannot be converted: {error}", source=str(location)) from None


def _named_target(options: DataOptions) -> list[str]:
    return [] if options.target is None else [str(options.target)]


def _for_another_file(
    options: DataOptions, columns: Collection[str], numeric: Collection[str]
) -> DataOptions:
    """The options for a file like the training file, of which only `numeric` is parsed.

    Line numbers belong to one file. The training names tell whether there is a header.
    """
    header = not all(map(UNNAMED.fullmatch, columns))
    changes = {"skip_rows": None, "header": header, "features": tuple(numeric)}
    return options.model_copy(update=changes)


def _by_name(options: DataOptions) -> DataOptions:
    """The options with names for positions, as another file may order its columns otherwise."""
    given = steering_options(options)
    if not any(isinstance(column, int) for column in (*given.values(), *options.types)):
        return options
    with open_tables(Location(options.path), options, _named_target(options)) as (first, _):
        names = visible_names(first)
    types = {names.get(column): kind for column, kind in options.types.items()}
    return options.model_copy(update={k: names.get(v) for k, v in given.items()} | {"types": types})


def _chosen_types(names: ColumnFinder, options: DataOptions) -> dict[str, ColumnType]:
    return {name: kind for column, kind in options.types.items() if (name := names.get(column))}


def _roles_like(table: CellTable, options: DataOptions, reference: Dataset) -> Roles:
    """The roles of a test file's columns. Of the steering ones, it needs only the weights."""
    names, key = ColumnFinder(table.names), ("test", "path")
    if (table.matrix is None) != (reference.matrix_columns is None):
        raise InputError("It must be npz or svmlight if, and only if, the training file is.", key)
    given = steering_options(options)
    steering = {k: names.find(c, key) for k, c in given.items() if k == "weights" or names.get(c)}
    if "id" not in steering:
        steering.pop("augmented_from", None)
    features = {n: names.find(n, key) for n in reference.dtypes} if table.matrix is None else {}
    target, types = names.find(reference.target, key), _chosen_types(names, options)
    return Roles(target, features, steering, types, reference.matrix_columns)


def _positions(columns: Collection[str]) -> list[int]:
    return [int(match[1]) for name in columns if (match := UNNAMED.fullmatch(name))]


def _around_absent_target(
    table: CellTable, options: DataOptions, columns: Collection[str]
) -> list[str]:
    """The names of the columns. Without a header, those after an absent target move up one."""
    names = table.names
    if names[0] != "column_0" or len(_positions(names)) < len(names):
        return names
    steering = steering_options(options).values()
    references = [str(column) for column in (options.target, *options.drop, *steering)]
    given = [int(c) for c in references if c.isdecimal()] + _positions(references)
    width = max(given + _positions(columns), default=0) + 1
    training = [f"column_{position}" for position in range(width)]
    target = ColumnFinder(training).get(options.target) if options.target is not None else None
    if len(names) == width - 1 and target and target not in columns:
        return [name for name in training if name != target]
    return names


def _renamed(table: CellTable, names: list[str]) -> CellTable:
    if set(names) == set(table.names):
        return table
    return replace(table, cells=table.cells.rename_columns(names))


def _dense_batches(table: CellTable, columns: Mapping[str, str]) -> Iterator[pd.DataFrame]:
    if len(positions := _positions(columns)) != len(columns):
        raise InputError("The model was trained on named columns, which this format lacks.")
    matrix = matrix_columns(table.matrix, np.array(positions))
    others = to_frame(table)
    step = max(1, _DENSE_BATCH_CELLS // len(columns))
    for start in range(0, len(table), step):
        part = matrix[start : start + step]
        dense = part if isinstance(part, np.ndarray) else part.toarray()
        yield pd.DataFrame(dense, range(start, start + len(dense)), list(columns)).join(others)
