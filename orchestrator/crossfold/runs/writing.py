"""Writes tables as CSV or Parquet: rankings at once, and predictions a part at a time."""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from crossfold.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Writer = Callable[[Iterator["pd.DataFrame"], IO[bytes]], None]

_PARQUET = (".parquet", ".pq", ".parq")
_SEPARATORS = {"": ",", ".csv": ",", ".tsv": "\t"}
_COMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

# Text that only looks guarded is guarded too, so that taking one apostrophe off is always right.
_FORMULA = r"'*[-=+@\t\r]"
_NUMBER = r"[-+](?:[0-9]+(?:[.,][0-9]+)*\.?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\Z"
_NEEDS_GUARD = re.compile(f"(?!{_NUMBER}){_FORMULA}")
FORMULA_GUARD = re.compile(f"^'(?={_FORMULA})")
"""The apostrophe that `write_csv` adds, for readers to take off."""


def write_csv(
    columns: Mapping[str, Any], file: IO[bytes], header: bool = True, separator: str = ","
) -> None:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe.

    A signed number is no formula, even as text.
    """

    def as_column(values: Any) -> Any:
        if isinstance(values, np.ndarray) and values.dtype.kind in "biufM":
            return pa.array(values, from_pandas=True)
        cells = [_guarded(value) if isinstance(value, str) else value for value in values]
        try:
            return pa.array(cells, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # Text and numbers together.
            return pa.array([None if cell is None else str(cell) for cell in cells])

    table = pa.table([*map(as_column, columns.values())], names=[*map(_guarded, columns)])
    csv.write_csv(table, file, csv.WriteOptions(include_header=header, delimiter=separator))


def _guarded(text: str) -> str:
    return f"'{text}" if _NEEDS_GUARD.match(text) else text


def writer_for(output: Path | None) -> Writer:
    """By the ending of the file's name. With none, CSV."""
    name = Path(output.name.lower() if output else "")
    if name.suffix in _PARQUET:
        return _as_parquet
    compressor = _COMPRESSORS.get(name.suffix)
    if separator := _SEPARATORS.get(Path(name.stem).suffix if compressor else name.suffix):
        return partial(_as_text, separator=separator, compressor=compressor)
    raise InputError(
        f"Cannot write the format of {output}.",
        fix="End its name in .parquet, or in .csv or .tsv, "
        "after which .gz, .bz2 or .xz compresses it.",
    )


def _as_text(
    parts: Iterator["pd.DataFrame"], file: IO[bytes], separator: str, compressor: Any
) -> None:
    with compressor(file, "wb") if compressor else nullcontext(file) as stream:
        for position, part in enumerate(parts):
            columns = {name: cells.to_numpy() for name, cells in part.items()}
            write_csv(columns, stream, not position, separator)


def _as_parquet(parts: Iterator["pd.DataFrame"], file: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetWriter

    tables = (pa.Table.from_pandas(part, preserve_index=False) for part in parts)
    first = next(tables)
    with ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))
