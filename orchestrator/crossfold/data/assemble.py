"""Turns a file's batches into a Dataset, once its columns have their roles."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crossfold.data import checks
from crossfold.data.cells import CellType, ColumnParser
from crossfold.data.dataset import Dataset, Task
from crossfold.data.dates import TIMESTAMP
from crossfold.data.memory import require_memory
from crossfold.data.roles import Roles, is_mostly_unused
from crossfold.data.table import Cells, CellTable, concatenate, is_text
from crossfold.errors import DataOptionError, InputError
from crossfold.spec.options import DataOptions

_CELLS_WORTH_THREADS = 2**21
_EARLY_KINDS: dict[pa.DataType, CellType] = {
    pa.int64(): "number",
    pa.float64(): "number",
    TIMESTAMP: "date",
}
_FIELDS = {"id": "ids", "fold": "fold_labels"}
_KINDS: dict[str, CellType] = {"O": "text", "M": "date", "b": "boolean"}


def assemble(
    name: str,
    batches: Iterator[CellTable],
    roles: Roles,
    options: DataOptions,
    reference: Dataset | None = None,
) -> Dataset:
    """Builds the Dataset of one file. With a `reference`, the columns get its dtypes."""
    first = next(batches)
    parser = ColumnParser(first, options, roles.types, reference.spelling if reference else None)
    dtypes = reference.dtypes if reference else {}
    table = _gather(_typed_early(first, batches, roles, parser, dtypes), roles.used())
    notes = [*table.notes, *roles.notes]
    kind = _target_kind(options, reference)
    if kind is None and parser.is_padded(table, roles.target):
        kind = "text"
        notes.append(f"Took the zero-padded numbers in {roles.target!r} for classes; see `task`.")
    labels = parser.type(table, roles.target, kind)
    if not reference and labels.type in (pa.int64(), pa.float64(), pa.float32()):
        ends = tuple(pc.min_max(labels).as_py().values())
        column = pd.DataFrame({roles.target: labels.to_numpy()}, copy=False)
        if None not in ends and parser.sentinels.find(column, {roles.target: ends}):
            labels = parser.type(table, roles.target, kind)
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
    steering = _steering(table, roles, parser)
    if roles.matrix_columns is None:
        X = _features(table, roles, parser, dtypes)
        X.index = pd.Index(rows) if unlabelled else X.index
        checks.check_no_totals(table, X, pd.DataFrame({"y": y}, dtype=y.dtype, copy=False))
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
        notes=(*parser.sentinels.notes(), *notes, *parser.notes.values()),
        id_column=roles.steering.get("id"),
        matrix_columns=roles.matrix_columns,
        spelling=parser.spelling,
        dropped=_dropped(table, roles, options),
        vouched=roles.vouched,
        **steering,
    )


def _typed_early(
    first: CellTable,
    rest: Iterator[CellTable],
    roles: Roles,
    parser: ColumnParser,
    dtypes: Mapping[str, str],
) -> Iterator[CellTable]:
    """The features that the first block of a long text file shows to be numbers or dates are typed
    batch by batch, so that their text is never held whole.
    """
    if first.separator is None or (second := next(rest, None)) is None:
        yield from chain([first], rest)
        return
    written = set(first.unparsed)
    kinds: dict[str, CellType] = {name: "number" for name in first.names if name not in written}
    typed = {}
    for name, source in roles.features.items():
        steers = source in roles.steering.values()
        if source in written and not steers and dtypes.get(name) not in ("str", "bool"):
            with suppress(InputError):  # The whole column may settle what one block leaves open.
                cells = parser.parse(first, source)
                if cells.type in _EARLY_KINDS and cells.null_count < len(cells):
                    kinds[source], typed[source] = _EARLY_KINDS[cells.type], cells
    yield first.with_columns(typed)
    for batch in chain([second], rest):
        names = filter(kinds.get, batch.unparsed)
        yield batch.with_columns({name: parser.parse(batch, name, kinds[name]) for name in names})


def _gather(batches: Iterable[CellTable], used: set[str]) -> CellTable:
    """The columns in use. The first batch already tells whether all of them will fit."""
    kept, held, granted = [], 0, 0.0
    for batch in batches:
        if len(used) < batch.cells.num_columns:
            batch = replace(batch, cells=batch.cells.select([n for n in batch.names if n in used]))
        kept.append(batch)
        others = batch.cells.select(batch.unparsed)  # Asking each of many columns takes long.
        held += others.get_total_buffer_size()
        held += 8 * len(batch) * (batch.cells.num_columns - others.num_columns)
        if (needed := 2 * held / batch.progress) > granted * 1.05:
            require_memory(granted := needed, held)
    return concatenate(kept)


def convert(parser: ColumnParser, table: CellTable, name: str, dtype: str) -> Cells:
    """A column in the dtype that it had in training, or float64 where that cannot hold it."""
    wanted = pd.api.types.pandas_dtype(dtype)
    kind = _KINDS.get(wanted.kind, "number")
    try:
        cells = parser.type(table, name, kind)
    except InputError:
        # Booleans with gaps were float64 in training. If it is none, the first error stands.
        if wanted.kind != "f" or not pa.types.is_boolean((cells := parser.type(table, name)).type):
            raise
    if kind in ("text", "date"):
        return cells
    cast = cells.cast(pa.from_numpy_dtype(wanted), safe=False)
    exact = wanted.kind == "f" or cast.cast(cells.type, safe=False).equals(cells)
    return cast if exact else cells.cast(pa.float64(), safe=False)


def to_frame(table: CellTable) -> pd.DataFrame:
    """The table as a DataFrame. Whole numbers and booleans with gaps become float64."""
    flags = (n for n in table.unparsed if table[n].type == pa.bool_() and table[n].null_count)
    cells = table.with_columns({name: table[name].cast(pa.float64()) for name in flags}).cells
    large = len(cells) * cells.num_columns > _CELLS_WORTH_THREADS
    if large:
        pa.default_memory_pool().release_unused()
    frame: pd.DataFrame = cells.to_pandas(use_threads=large, ignore_metadata=True)
    return frame


def matrix_columns(matrix: Any, positions: NDArray[np.intp]) -> Any:
    width = int(positions.max(initial=-1)) + 1
    if not isinstance(matrix, np.ndarray):
        matrix.resize(matrix.shape[0], max(width, matrix.shape[1]))  # Absent features are 0.
    elif width > matrix.shape[1]:
        raise InputError(f"X has {matrix.shape[1]} columns, and needs {width}.", ("data", "path"))
    if is_mostly_unused(matrix):  # SciPy would index it with an array as long as it is wide.
        used = np.union1d(matrix.indices, positions)
        parts = (matrix.data, np.searchsorted(used, matrix.indices), matrix.indptr)
        matrix = type(matrix)(parts, (matrix.shape[0], len(used)))
        positions = np.searchsorted(used, positions)
    return matrix if np.array_equal(positions, np.arange(matrix.shape[1])) else matrix[:, positions]


def _plain(cells: Cells) -> NDArray[Any]:
    """The cells as an array. Text becomes objects, of which equal ones are shared."""
    if is_text(cells):
        coded = cells.dictionary_encode().combine_chunks()
        distinct = np.array([*coded.dictionary.to_pylist(), None], dtype=object)
        return np.asarray(distinct[coded.indices.fill_null(-1).to_numpy()])
    if cells.type == pa.bool_() and cells.null_count:
        cells = cells.cast(pa.float64())
    return np.array(cells.to_numpy())


def _target_kind(options: DataOptions, reference: Dataset | None) -> CellType | None:
    if reference:
        return _KINDS.get(reference.y.dtype.kind, "number")
    return "number" if options.task == "regression" else None


def _features(
    table: CellTable, roles: Roles, parser: ColumnParser, dtypes: Mapping[str, str]
) -> pd.DataFrame:
    blank, unsettled = set() if dtypes else table.blank_columns(), parser.unsettled(table)
    columns = dict(zip(table.names, table.cells.columns, strict=True))
    typed = {}
    for name, source in roles.features.items():
        if dtypes:
            typed[name] = convert(parser, table, source, dtypes[name])
        elif source not in blank:
            typed[name] = parser.type(table, source) if source in unsettled else columns[source]
            if typed[name].null_count == len(table):
                parser.notes[name] = f"Column {name!r} has no values."
    X = to_frame(replace(table, cells=pa.table(typed)))
    ranges = checks.finite_ranges(table, X)
    if not dtypes and (marked := parser.sentinels.find(X, ranges)):
        typed |= {name: parser.type(table, name) for name in marked}
        del X  # So that one frame is held at a time.
        X = to_frame(replace(table, cells=pa.table(typed)))
    return X


def _dropped(table: CellTable, roles: Roles, options: DataOptions) -> pd.DataFrame | None:
    """Those that can be read: a column may have been dropped because it cannot."""
    if not roles.dropped:
        return None
    parser, typed = ColumnParser(table, options, roles.types), {}
    for name in roles.dropped:
        with suppress(InputError, pa.ArrowException):
            typed[name] = parser.type(table, name)
    return to_frame(replace(table, cells=pa.table(typed))) if typed else None


def _steering(table: CellTable, roles: Roles, parser: ColumnParser) -> dict[str, Any]:
    found: dict[str, NDArray[Any]] = {}
    values: NDArray[Any]
    for key, name in roles.steering.items():
        if key == "weights":
            values = _plain(parser.type(table, name, "number")).astype(np.float64)
        elif key == "time":
            values = _plain(parser.type(table, name))
            if values.dtype == object:
                values = _plain(parser.type(table, name, "date"))
        elif key == "augmented_from":
            cells = parser.type(table, name, "text" if found["id"].dtype == object else None)
            values = np.array(cells.to_pylist(), dtype=object)
            values[pd.isna(values)] = None
        else:
            values = _plain(parser.labels(table, name))
        checks.check_steering(table, name, values, key)
        found[key] = values
    return {_FIELDS.get(key, key): values for key, values in found.items()}


def choose_task(labels: Cells, target: str, chosen: Task | None, notes: list[str]) -> Task:
    """Decides between classes and quantities, and notes what the user may want to overrule."""
    if is_text(labels):
        distinct = labels.unique().to_pandas()
        if len(twins := distinct[distinct.str.casefold().duplicated(keep=False)]):
            shown = ", ".join(map(repr, sorted(twins, key=str.casefold)[:4]))
            notes.append(f"Labels that differ only in letter case are separate classes: {shown}.")
        return "classification"
    y = labels.to_numpy()
    if y.dtype.kind == "M":
        raise InputError(f"The target {target!r} holds dates.", ("data", "target"))
    whole = y.dtype.kind != "f" or (y == y.round()).all()
    if chosen == "classification" and not whole:
        raise DataOptionError(
            f"The target {target!r} has fractions, which are not classes.",
            "task",
            fix="Under `data:`, set `task: regression`, or read them as labels with `types: "
            f"{{{target!r}: text}}`.",
        )
    task = chosen or infer_task(y)
    if not chosen and whole and 2 < (count := len(labels.unique())) <= 100:
        reading = "classes" if task == "classification" else "quantities"
        notes.append(f"Took the {count} whole numbers in {target!r} for {reading}; see `task`.")
    return task


def infer_task(y: NDArray[Any]) -> Task:
    if y.dtype.kind == "b":
        return "classification"
    if (y != y.round()).any():
        return "regression"
    values, counts = np.unique(y, return_counts=True)
    span = float(values[-1]) - float(values[0]) + 1
    # Grades and codes are few and recur. A few prices lie far apart.
    few = counts.mean() >= 2 and (len(values) <= 5 or span <= 20)
    # Many labels are numbered from the start and are about as common, which counts are not.
    numbered = values[0] in (0, 1) and span == len(values)
    even = counts.min() >= 5 and counts.max() <= 2 * counts.min()
    return "classification" if len(values) <= 2 or few or (numbered and even) else "regression"
