"""Formats whose columns come with their types: Parquet, JSON Lines, Stata, SAS and bundled sets."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from crossfold.data.formats.text import open_text
from crossfold.data.locations import Location
from crossfold.data.memory import require_memory
from crossfold.data.table import CellTable, folded
from crossfold.errors import InputError, suggest
from crossfold.spec.options import DataOptions

BUNDLED = ("breast_cancer", "diabetes", "digits", "iris", "wine")
BATCH_ROWS = 2**16
_BYTES_PER_STORED_BYTE = 3
_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+")|NaN')
_SAVE_AS_LINES = (
    "Save it as JSON Lines, one object on each line, as pandas does with "
    "to_json(orient='records', lines=True)"
)


def read_bundled(
    location: Location, options: DataOptions, expected: Collection[str]
) -> Iterator[CellTable]:
    from sklearn import datasets

    if (name := location.stem.lower().replace("-", "_")) not in BUNDLED:
        raise InputError("There is no such set.", ("data", "path"), fix=suggest(name, BUNDLED))
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    task = "regression" if name == "diabetes" else "classification"
    yield CellTable.of(pa.Table.from_pandas(frame, nthreads=1), target="target", task=task)


def read_stata(
    location: Location, options: DataOptions, expected: Collection[str]
) -> Iterator[CellTable]:
    require_memory(location.size() * _BYTES_PER_STORED_BYTE)
    with location.open() as (content, _):
        frame = pd.read_stata(content)
    # Labels may name only some of a column's numbers, so they are typed as a CSV file's cells are.
    labelled = dict.fromkeys(frame.select_dtypes("category"), "str")
    declared = dict.fromkeys(frame.columns.difference(list(labelled)), "text")
    yield CellTable.of(pa.Table.from_pandas(frame.astype(labelled), nthreads=1), declared=declared)


def read_sas(
    location: Location, options: DataOptions, expected: Collection[str]
) -> Iterator[CellTable]:
    require_memory(location.size() * _BYTES_PER_STORED_BYTE)
    is_transport = location.inner_suffix() == ".xpt"
    kind, encoding = ("xport", "cp1252") if is_transport else ("sas7bdat", "infer")
    with location.open() as (content, _):
        frame = pd.read_sas(content, format=kind, encoding=options.encoding or encoding)
    if is_transport:
        frame = frame.replace(16.0**-65, 0.0)  # What pandas makes of this format's zero.
    declared = dict.fromkeys(frame.columns, "text")
    yield CellTable.of(pa.Table.from_pandas(frame, nthreads=1), declared=declared)


def read_json_lines(
    location: Location, options: DataOptions, expected: Collection[str]
) -> Iterator[CellTable]:
    require_memory(location.size() * _BYTES_PER_STORED_BYTE)
    with open_text(location, options) as text:
        if text.sample.lstrip().startswith("["):
            raise ValueError(f"it is a JSON array. {_SAVE_AS_LINES}")
        data = text.stream.read().encode()
    if b"NaN" in data:  # As Python writes a gap.
        data = _STRING_OR_NAN.sub(lambda match: match[1] or b"null", data)
    arrow = _parsed_json(data)
    table = CellTable.of(_flat(arrow), notes=text.notes)
    nested = len(arrow) == 1 and any(map(pa.types.is_nested, arrow.schema.types))
    if nested and set(map(folded, expected)).isdisjoint(map(folded, table.names)):
        keys = ", ".join(arrow.column_names[:5])
        raise ValueError(f"it is a single JSON object, which holds {keys:.80}. {_SAVE_AS_LINES}")
    yield table


def _parsed_json(data: bytes) -> pa.Table:
    from pyarrow.json import ReadOptions, read_json

    # In one block, so that the row which an error names is counted from the start.
    settings = ReadOptions(use_threads=False, block_size=min(len(data) + 1, 2**30))
    try:
        return read_json(pa.BufferReader(data), settings)
    except pa.ArrowInvalid:
        for number, line in enumerate(data.splitlines(), 1):
            try:
                json.loads(line.strip() or "{}", parse_constant=int)  # Which refuses Infinity.
            except ValueError:
                raise ValueError(
                    f"line {number} is not valid JSON: {line.decode():.80}. Correct it, so that "
                    "each line is one object, with null for a gap"
                ) from None
        raise


def read_parquet(
    location: Location, options: DataOptions, expected: Collection[str]
) -> Iterator[CellTable]:
    from pyarrow.parquet import ParquetFile

    system, root = location.resolve()
    if location.compression and system.isfile(root):
        # In pandas' x.parquet.gzip, only the columns are compressed.
        with system.open(root, "rb") as stored:
            if stored.read(4) != b"PAR1":
                raise ValueError("it is Parquet inside an archive. Unpack it first")
    paths = parquet_parts(system, root)
    done, first_names = 0, None
    for number, path in enumerate(paths):
        with system.open(path, "rb") as stored, ParquetFile(stored, pre_buffer=False) as file:
            names = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
            if set(names) != (first_names := first_names or set(names)):
                raise ValueError(f"{path.removeprefix(root)} has other columns than the first part")
            start = done
            for batch in file.iter_batches(BATCH_ROWS, columns=names, use_threads=False):
                arrow = _flat(pa.Table.from_batches([batch]))
                declared = dict.fromkeys(arrow.column_names, "text")
                arrow = _with_folder_keys(arrow, path.removeprefix(root))
                share = (done + len(arrow) - start) / file.metadata.num_rows
                progress = (number + share) / len(paths)
                yield CellTable.of(arrow, done + 1, declared=declared, progress=progress)
                done += len(arrow)


def parquet_parts(system: Any, root: str) -> list[str]:
    """A folder's files in the order of their numbers, without markers such as _SUCCESS."""
    if not system.isdir(root):
        return [root]
    paths = [p for p in system.find(root) if not re.search(r"/[._]", p.removeprefix(root))]
    if others := [p for p in paths if re.search(r"\.(csv|tsv|xlsx|jsonl?|txt|md)$", p)]:
        raise ValueError(f"a folder must hold Parquet alone. Name one file, such as {others[0]}")
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path))


def _with_folder_keys(arrow: pa.Table, path: str) -> pa.Table:
    """Adds the columns that a partitioned table keeps in its folders' names, as in year=2024."""
    for key, value in re.findall(r"([^/=]+)=([^/]*)(?=/)", path):
        if key not in arrow.column_names:
            cell = "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            arrow = arrow.append_column(key, pa.repeat(cell, len(arrow)))
    return arrow


def _flat(arrow: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, arrow.schema.types)):
        arrow = arrow.flatten()
    return arrow
