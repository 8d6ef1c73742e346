"""Writes predictions, a part at a time."""

import bz2
import gzip
import lzma
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from crossfold.errors import InputError
from crossfold.runs.summary.formats import write_csv

Writer = Callable[[Iterator[pd.DataFrame], IO[bytes]], None]

_PARQUET = (".parquet", ".pq", ".parq")
_SEPARATORS = {"": ",", ".csv": ",", ".tsv": "\t"}
_COMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def writer_for(output: Path | None) -> Writer:
    """By the ending of the file's name. With none, CSV."""
    name = Path(output.name.lower() if output else "")
    if name.suffix in _PARQUET:
        return _as_parquet
    compressor = _COMPRESSORS.get(name.suffix)
    if separator := _SEPARATORS.get(Path(name.stem).suffix if compressor else name.suffix):
        return partial(_as_text, separator=separator, compressor=compressor)
    raise InputError(
        f"Cannot write the format of {output}. End its name in .parquet, or in .csv or .tsv, "
        "after which .gz, .bz2 or .xz compresses it."
    )


def _as_text(
    parts: Iterator[pd.DataFrame], file: IO[bytes], separator: str, compressor: Any
) -> None:
    with compressor(file, "wb") if compressor else nullcontext(file) as stream:
        for position, part in enumerate(parts):
            columns = {name: cells.to_numpy() for name, cells in part.items()}
            write_csv(columns, stream, not position, separator)


def _as_parquet(parts: Iterator[pd.DataFrame], file: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetWriter

    tables = (pa.Table.from_pandas(part, preserve_index=False) for part in parts)
    first = next(tables)
    with ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))
