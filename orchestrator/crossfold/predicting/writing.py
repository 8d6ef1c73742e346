"""Writes predictions, a part at a time."""

from collections.abc import Iterator
from itertools import chain
from typing import IO

import pandas as pd
import pyarrow as pa

from crossfold.summary.formats import write_csv


def as_csv(parts: Iterator[pd.DataFrame], file: IO[bytes]) -> None:
    for position, part in enumerate(parts):
        write_csv({name: cells.to_numpy() for name, cells in part.items()}, file, not position)


def as_parquet(parts: Iterator[pd.DataFrame], file: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetWriter

    tables = (pa.Table.from_pandas(part, preserve_index=False) for part in parts)
    first = next(tables)
    with ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))
