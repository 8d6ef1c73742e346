"""Summaries as JSON, and tables as CSV."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import IO, Any

import numpy as np
from pydantic_core import to_json as _to_json

# Text that only looks guarded is guarded too, so that taking one apostrophe off is always right.
_FORMULA = r"'*[-=+@\t\r]"
_NUMBER = r"[-+](?:[0-9]+(?:[.,][0-9]+)*\.?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\Z"
_NEEDS_GUARD = re.compile(f"(?!{_NUMBER}){_FORMULA}")
FORMULA_GUARD = re.compile(f"^'(?={_FORMULA})")
"""The apostrophe that `write_csv` adds, for readers to take off."""


def to_json(summary: Any) -> bytes:
    """NaN and infinity become null."""
    return _to_json(summary, indent=1, inf_nan_mode="null", fallback=_plain)


def ranking_columns(summary: Mapping[str, Any]) -> dict[str, Sequence[Any]]:
    """A row for each candidate, best first."""
    candidates = summary["candidates"]
    names = dict.fromkeys(name for candidate in candidates for name in candidate["params"])
    columns: dict[str, Any] = {
        key: [candidate[key] for candidate in candidates] for key in ("rank", "model", "status")
    }
    for name in names:
        columns[f"param_{name}"] = [_cell(candidate["params"], name) for candidate in candidates]
    for metric in summary["metrics"] if candidates else ():
        table = np.array([candidate["scores"][metric] for candidate in candidates], dtype=float)
        with np.errstate(invalid="ignore"):
            columns |= {f"mean_{metric}": table.mean(axis=1), f"std_{metric}": table.std(axis=1)}
        columns |= {f"fold{fold}_{metric}": scores for fold, scores in enumerate(table.T)}
    return columns | {key: [each[key] for each in candidates] for key in ("tied", "fit_time")}


def write_csv(
    columns: Mapping[str, Any], file: IO[bytes], header: bool = True, separator: str = ","
) -> None:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe.

    A signed number is no formula, even as text.
    """
    import pyarrow as pa
    from pyarrow import csv

    def as_column(values: Any) -> Any:
        if isinstance(values, np.ndarray) and values.dtype.kind in "biufM":
            return pa.array(values, from_pandas=True)
        cells = [_as_text(value) if isinstance(value, str) else value for value in values]
        try:
            return pa.array(cells, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # Text and numbers together.
            return pa.array([None if cell is None else str(cell) for cell in cells])

    table = pa.table([*map(as_column, columns.values())], names=[*map(_as_text, columns)])
    csv.write_csv(table, file, csv.WriteOptions(include_header=header, delimiter=separator))


def _as_text(text: str) -> str:
    return f"'{text}" if _NEEDS_GUARD.match(text) else text


def _cell(params: Mapping[str, Any], name: str) -> Any:
    """Empty where the candidate lacks the parameter, which is not the same as None."""
    if name not in params:
        return None
    value = params[name]
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=_plain)
    return "None" if value is None else value


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else repr(value)
