"""Turns a file's batches into a Dataset, once its columns have their roles."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from crossfold.data import checks
from crossfold.data.cells import Kind, Typist, to_pandas
from crossfold.data.dataset import Dataset
from crossfold.data.dates import TIMESTAMP
from crossfold.data.memory import require_memory
from crossfold.data.options import DataOptions
from crossfold.data.roles import Roles
from crossfold.data.table import Cells, Table, concatenate, is_text
from crossfold.data.task import choose_task
from crossfold.errors import InputError

_CELLS_WORTH_COPYING = 2**21
_EARLY_KINDS: dict[pa.DataType, Kind] = {
    pa.int64(): "number",
    pa.float64(): "number",
    TIMESTAMP: "date",
}
_FIELDS = {"id": "ids", "fold": "fold_labels"}
_KINDS: dict[str, Kind] = {"O": "text", "M": "date", "b": "boolean"}


def assemble(
    name: str,
    batches: Iterator[Table],
    roles: Roles,
    options: DataOptions,
    reference: Dataset | None = None,
) -> Dataset:
    """With a `reference`, the columns get its dtypes."""
    first = next(batches)
    typist = Typist(first, options, roles.types)
    kinds = _type_first_block(first, roles, typist, reference.dtypes if reference else {})
    table = _gather(chain([first], batches), roles.used(), kinds, typist)
    del first
    notes = [*table.notes, *roles.notes]
    kind = _target_kind(options, reference)
    if kind is None and typist.is_padded(table, roles.target):
        kind = "text"
        notes.append(f"Took the zero-padded numbers in {roles.target!r} for classes; see `task`.")
    labels = typist.type(table, roles.target, kind)
    labelled = ~labels.is_null(nan_is_null=True).to_numpy()
    if not labelled.any():
        raise InputError(f"The target {roles.target!r} has no values.", ("data", "target"))
    if unlabelled := int((~labelled).sum()):
        notes.append(
            f"Left out {unlabelled} of {len(table)} rows for having no {roles.target!r}, "
            f"the first on {table.place(int(labelled.argmin()))}."
        )
        table, labels = table.filter(labelled), labels.filter(labelled)
    y, rows = _plain(labels), np.flatnonzero(labelled)
    checks.check_finite(table, roles.target, y, "target")
    steering = _steering(table, roles, typist)
    if roles.matrix_columns is None:
        columns = _features(table, roles, typist, reference.dtypes if reference else {})
        checks.check_no_totals(table, columns | {roles.target: y})
        # The copy joins the columns in blocks, whose rows are quicker to take.
        small = len(y) * len(columns) < _CELLS_WORTH_COPYING
        X = pd.DataFrame(columns, index=pd.Index(rows) if unlabelled else None, copy=small)
    else:
        X = matrix_columns(table.matrix, roles.matrix_columns)
    chosen = options.task or (table.task if roles.target == table.target else None)
    task = reference.task if reference else choose_task(labels, roles.target, chosen, notes)
    return Dataset(
        name,
        X,
        y,
        reference.target if reference else roles.target,
        task,
        rows,
        notes=(*notes, *typist.notes.values()),
        id_column=roles.steering.get("id"),
        matrix_columns=roles.matrix_columns,
        **steering,
    )


def _type_first_block(
    first: Table, roles: Roles, typist: Typist, dtypes: Mapping[str, str]
) -> dict[str, Kind]:
    """The features that the first block of a long text file shows to be numbers or dates."""
    kinds: dict[str, Kind] = {}
    if first.separator is None or first.progress >= 1:
        return kinds
    for name, source in roles.features.items():
        if source in roles.steering.values() or dtypes.get(name) in ("str", "bool"):
            continue
        with suppress(InputError):  # The whole column may settle what one block leaves open.
            cells = typist.type(first, source)
            if cells.type in _EARLY_KINDS and cells.null_count < len(cells):
                kinds[source] = _EARLY_KINDS[cells.type]
                _keep_typed(first, source, cells, typist)
    return kinds


def _keep_typed(batch: Table, name: str, cells: Cells, typist: Typist) -> None:
    batch.columns[name] = cells
    if typist.is_plain(name) and batch.parse_as.get(name) != pa.float64():
        batch.parse_as[name] = cells.type


def _gather(
    batches: Iterable[Table], used: set[str], kinds: Mapping[str, Kind], typist: Typist
) -> Table:
    """The columns in use. The first batch already tells whether all of them will fit.

    Those in `kinds` are typed batch by batch, so that their text is never held whole.
    """
    kept, held, granted = [], 0, 0.0
    for batch in batches:
        for name, kind in kinds.items():
            if is_text(batch.columns[name]):
                _keep_typed(batch, name, typist.type(batch, name, kind), typist)
        columns = {name: column for name, column in batch.columns.items() if name in used}
        kept.append(replace(batch, columns=columns))
        held += sum(column.get_total_buffer_size() for column in columns.values())
        if (needed := 2 * held / batch.progress) > granted * 1.05:
            require_memory(granted := needed, held)
    return concatenate(kept)


def convert(typist: Typist, table: Table, name: str, dtype: str) -> Any:
    """A column in the dtype that it had in training, or float64 where that cannot hold it."""
    wanted = pd.api.types.pandas_dtype(dtype)
    kind = _KINDS.get(wanted.kind, "number")
    try:
        values = to_pandas(typist.type(table, name, kind))
    except InputError:
        if wanted.kind != "f":
            raise
        # Booleans with gaps were float64 in training. If it is none, the first error stands.
        if not pa.types.is_boolean((flags := typist.type(table, name)).type):
            raise
        values = to_pandas(flags)
    if kind == "text":
        return values
    with np.errstate(invalid="ignore"):
        cast = values.astype(wanted, copy=False)
    return cast if wanted.kind in "fM" or (cast == values).all() else values.astype(np.float64)


def matrix_columns(matrix: Any, positions: NDArray[np.intp]) -> Any:
    width = int(positions.max(initial=-1)) + 1
    if not isinstance(matrix, np.ndarray):
        matrix.resize(matrix.shape[0], max(width, matrix.shape[1]))  # Absent features are 0.
    elif width > matrix.shape[1]:
        raise InputError(f"X has {matrix.shape[1]} columns, and needs {width}.", ("data", "path"))
    return matrix if np.array_equal(positions, np.arange(matrix.shape[1])) else matrix[:, positions]


def _plain(cells: Cells) -> NDArray[Any]:
    """Text as objects, of which equal ones are shared, and None for its gaps."""
    values = to_pandas(cells)
    if isinstance(values, np.ndarray):
        return values
    codes, distinct = values.factorize()
    labels: NDArray[Any] = np.append(distinct.to_numpy(dtype=object), np.array([None]))[codes]
    return labels


def _target_kind(options: DataOptions, reference: Dataset | None) -> Kind | None:
    if reference:
        return _KINDS.get(reference.y.dtype.kind, "number")
    return "number" if options.task == "regression" else None


def _features(
    table: Table, roles: Roles, typist: Typist, dtypes: Mapping[str, str]
) -> dict[str, Any]:
    blank = set() if dtypes else table.blank_columns()
    columns = {}
    for name, source in roles.features.items():
        if source in blank:
            continue
        if dtypes:
            columns[name] = convert(typist, table, source, dtypes[name])
        else:
            columns[name] = to_pandas(cells := typist.type(table, source))
            if cells.null_count == len(cells):
                typist.notes[name] = f"Column {name!r} has no values."
        checks.check_finite(table, source, columns[name], "missing")
        del table.columns[source]  # So that the file is not held twice.
    return columns


def _steering(table: Table, roles: Roles, typist: Typist) -> dict[str, Any]:
    found: dict[str, NDArray[Any]] = {}
    values: NDArray[Any]
    for key, name in roles.steering.items():
        if key == "weights":
            values = _plain(typist.type(table, name, "number")).astype(np.float64)
        elif key == "time":
            values = _plain(typist.type(table, name))
            if values.dtype == object:
                values = _plain(typist.type(table, name, "date"))
        elif key == "augmented_from":
            cells = typist.type(table, name, "text" if found["id"].dtype == object else None)
            values = np.array(cells.to_pylist(), dtype=object)
            values[pd.isna(values)] = None
        else:
            values = _plain(typist.labels(table, name))
        checks.check_steering(table, name, values, key)
        found[key] = values
    return {_FIELDS.get(key, key): values for key, values in found.items()}
