"""What every format's reader gives: named columns of cells, and the operations on those of text."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crossfold.data.dataset import Task
from crossfold.errors import DataOptionError, InputError, suggest
from crossfold.spec.options import Column, ColumnType

Cells: TypeAlias = pa.ChunkedArray

UNNAMED = re.compile(r"(?:Unnamed: |column_)(\d+)")
"""The names given to columns that have none: under a header, and in a file without one."""


MISSING = frozenset(
    ["", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N", "#N/A"]
)
# These are gaps among numbers and dates, but may be meant as words among words.
NO_VALUE = [
    *("-", "--", "\u2013", "\u2014", ".", "None", "none", "NONE", "na", "Null"),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
]
SAMPLE = 1000


@dataclass(frozen=True)
class CellTable:
    """The cells of a whole file, or of a batch of its rows, and where each row came from."""

    cells: pa.Table
    lines: NDArray[np.int64]
    """Each row's number as the user sees it, from 1."""
    unit: str = "row"
    """What `lines` counts."""
    separator: str | None = None
    declared: Mapping[str, ColumnType] = field(default_factory=dict)
    """The types that the format itself gives to columns of text."""
    target: str | None = None
    """The format's own target."""
    task: Task | None = None
    """That target's task, if it is known."""
    matrix: Any = None
    """The features, in the formats that store them as one array."""
    progress: float = 1.0
    """The share of the file that has been read with this batch."""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, arrow: pa.Table, start: int = 1, **fields: Any) -> Self:
        cells = arrow.rename_columns(unique_names(arrow.column_names))
        return cls(cells, np.arange(start, start + len(arrow)), **fields)

    @cached_property
    def names(self) -> list[str]:
        return list(self.cells.schema.names)

    def __getitem__(self, name: str) -> Cells:
        return self.cells.column(name)

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, position: int) -> str:
        return f"{self.unit} {self.lines[position]}"

    def filter(self, keep: NDArray[np.bool_]) -> Self:
        if keep.all():
            return self
        matrix = None if self.matrix is None else self.matrix[keep]
        return replace(self, cells=self.cells.filter(keep), lines=self.lines[keep], matrix=matrix)

    def with_columns(self, changed: Mapping[str, Cells]) -> Self:
        if not changed:
            return self
        columns = dict(zip(self.names, self.cells.columns, strict=True))
        return replace(self, cells=pa.table({**columns, **changed}))

    @cached_property
    def unparsed(self) -> list[str]:
        """The columns that are not int64 or float64."""
        ids = (pa.int64().id, pa.float64().id)
        columns = zip(self.names, self.cells.schema.types, strict=True)
        return [name for name, kind in columns if kind.id not in ids]

    def blank_columns(self) -> set[str]:
        """The columns with neither a name nor a value, as trailing separators leave."""
        unnamed = filter(UNNAMED.fullmatch, self.names)
        return {name for name in unnamed if blanks(self[name]).all()}


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def blanks(cells: Cells) -> NDArray[np.bool_]:
    blank = pc.equal(pc.utf8_trim_whitespace(cells), "") if is_text(cells) else cells.is_null()
    return np.asarray(blank.fill_null(True))


def concatenate(batches: Sequence[CellTable]) -> CellTable:
    if len(batches) == 1:
        return batches[0]
    parts = [batch.cells for batch in batches]
    if not all(part.schema.equals(parts[0].schema) for part in parts):
        schema = pa.unify_schemas([part.schema for part in parts], promote_options="permissive")
        parts = [part.select(schema.names).cast(schema, safe=False) for part in parts]
    cells = pa.concat_tables(parts)
    return replace(batches[0], cells=cells, lines=np.concatenate([b.lines for b in batches]))


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def unique_names(cells: Sequence[str]) -> list[str]:
    """Column names, with blank and repeated ones renamed as pandas does."""
    names: dict[str, None] = {}
    for position, cell in enumerate(cells):
        name = base = unicodedata.normalize("NFC", cell).strip() or f"Unnamed: {position}"
        repeats = 0
        while name in names:
            repeats += 1
            name = f"{base}.{repeats}"
        names[name] = None
    return list(names)


class ColumnFinder:
    """Finds the column that a name in any letter case, or a position, refers to."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._spellings: dict[str, list[str]] = {}
        for name in names:
            self._spellings.setdefault(folded(name), []).append(name)

    def get(self, column: Column) -> str | None:
        count = len(self._names)
        if isinstance(column, int) and -count <= column < count:
            return self._names[column]
        matches = self._spellings.get(folded(str(column)), [])
        if column in matches:
            return str(column)
        if not matches and isinstance(column, str) and re.fullmatch(r"-?\d+", column):
            return self.get(int(column))
        return matches[0] if len(matches) == 1 else None

    def find(self, column: Column, key: tuple[str, ...]) -> str:
        if (name := self.get(column)) is not None:
            return name
        last, section = len(self._names) - 1, None
        if not self._names:
            fix = "The file has only features."
        elif isinstance(column, int):
            fix = f"Positions go from 0 to {last}, and -1 is the last."
        elif all(map(UNNAMED.fullmatch, self._names)):
            section = "data"
            fix = (
                f"The file seems to have no header: give a position from 0 to {last} "
                "(-1 is the last), or set `header: true` under `data:`."
            )
        elif last == 0:
            section = "data"
            fix = f"It has one column, {self._names[0][:60]!r}: set `separator` under `data:`."
        else:
            fix = suggest(column, self._names)
        raise InputError(f"There is no column {column!r}.", key, fix=fix, section=section)


def sample_of(cells: Cells) -> Cells:
    filled = cells.drop_null()
    if len(filled) <= SAMPLE:
        return filled
    # Runs from all through the column, since a file may be sorted. `take` would copy it whole.
    runs = (filled.slice(len(filled) * n // 20, SAMPLE // 20) for n in range(20))
    return pa.chunked_array([pa.concat_arrays([chunk for run in runs for chunk in run.chunks])])


def without(cells: Cells, markers: list[str]) -> Cells:
    marked = pc.is_in(cells, pa.array(markers, cells.type))
    return pc.if_else(marked, None, cells) if pc.any(marked).as_py() else cells


def by_distinct(change: Callable[[Cells], Cells], cells: Cells) -> Cells:
    """`change(cells)`, worked out once for each value if the column is long and repeats itself."""
    if len(cells) <= SAMPLE or len(sample_of(cells).unique()) > SAMPLE / 2:
        return change(cells)
    return once_for_each(change, cells)


def once_for_each(change: Callable[[Cells], Cells], cells: Cells) -> Cells:
    """`change(cells)`, always worked out once for each value."""
    changed = change(distinct := cells.unique())
    return cells if changed.equals(distinct) else pc.take(changed, pc.index_in(cells, distinct))


def cleaned(cells: Cells) -> Cells:
    if pc.all(pc.string_is_ascii(cells)).as_py():
        trimmed = pc.ascii_trim_whitespace(cells)
        return cells if trimmed.equals(cells) else trimmed  # So that it is held once.
    # macOS stores an accent apart from its letter, which would make two labels of one.
    return pc.utf8_normalize(pc.utf8_trim_whitespace(cells), "NFC")


def first_true(mask: Cells) -> int:
    return int(pc.index(mask, True).as_py())


def require(table: CellTable, name: str, cells: Cells, valid: Cells, what: str) -> None:
    if (position := first_true(pc.invert(valid))) < 0:
        return
    cell = cells[position].as_py()[:60]
    spelling = "set `date_format`, " if what == "dates" else ""
    raise DataOptionError(
        f"Column {name!r} should hold {what}, but has {cell!r} on {table.place(position)}.",
        "types",
        fix=f"Correct it, or under `data:` {spelling}count it as a gap with `missing: [{cell!r}]`, "
        f"leave the row out with `skip_rows: [{table.lines[position]}]`, or read the column as "
        f"text with `types: {{{name!r}: text}}`.",
    )
