"""Formats that store the features as one matrix: npz and svmlight."""

from collections.abc import Collection, Iterator
from typing import Any
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crossfold.data.locations import Location
from crossfold.data.memory import require_memory
from crossfold.data.table import CellTable
from crossfold.spec.options import ColumnType, DataOptions

_SVMLIGHT_BYTES_PER_STORED_BYTE = 2


def read_npz(
    location: Location, options: DataOptions, expected: Collection[str]
) -> Iterator[CellTable]:
    """Reads `X` as the features, and every other array with a value for each row as a column."""
    with location.open() as (content, _), ZipFile(content) as archive:
        require_memory(sum(member.file_size for member in archive.infolist()))
        content.seek(0)
        arrays = dict(np.load(content, allow_pickle=False))
    key = next((key for key in ("X", "x", "data") if key in arrays), None)
    if key is None or arrays[key].dtype.kind not in "biuf":
        raise ValueError(f"it needs an array of numbers named X, and has {', '.join(arrays)}")
    matrix = arrays.pop(key)
    count = len(matrix)
    columns = {k: v.ravel() for k, v in arrays.items() if v.shape in ((count,), (count, 1))}
    target = "target" if "target" in columns else "y"
    for name in expected or [target]:
        if name in arrays and name not in columns:
            raise ValueError(
                f"{name} has the shape {arrays[name].shape}, and needs one value for each of the "
                f"{count} rows of {key}. If it is one-hot, save {name}.argmax(axis=1)"
            )
    yield _table(_with_gaps(matrix.reshape(count, -1), options), columns, target)


def read_svmlight(
    location: Location, options: DataOptions, expected: Collection[str]
) -> Iterator[CellTable]:
    """Reads svmlight with its indices as written, so that those of a second file line up."""
    from sklearn.datasets import load_svmlight_file

    require_memory(location.size() * _SVMLIGHT_BYTES_PER_STORED_BYTE)
    with location.open() as (content, _):
        matrix, labels, queries = load_svmlight_file(content, zero_based=True, query_id=True)
    values = _with_gaps(matrix.data, options)
    # Many estimators refuse the 64-bit indices that the loader gives.
    matrix = type(matrix)((values, matrix.indices, matrix.indptr), matrix.shape)
    whole = np.isfinite(labels).all() and (labels == labels.round()).all()
    columns = {"label": labels.astype(np.int64) if whole else labels}
    yield _table(matrix, columns | ({"qid": queries} if len(queries) else {}), "label")


def _with_gaps(values: NDArray[Any], options: DataOptions) -> NDArray[Any]:
    for code in options.missing:
        if not isinstance(code, str) and (coded := values == code).any():
            values = np.where(coded, np.nan, values)
    return values


def _table(matrix: Any, arrays: dict[str, Any], target: str) -> CellTable:
    lines = np.arange(1, matrix.shape[0] + 1)
    declared: dict[str, ColumnType] = dict.fromkeys(arrays, "text")
    return CellTable(pa.table(arrays), lines, declared=declared, target=target, matrix=matrix)
