"""Reads a file and gives each of its columns a role."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath

import numpy as np
import pandas as pd

from crossfold.data.dataset import Dataset
from crossfold.data.options import Column, DataOptions
from crossfold.errors import InputError, suggest


def _read(path: str) -> pd.DataFrame:
    if path.startswith("sklearn:"):
        from sklearn import datasets

        return getattr(datasets, f"load_{path[8:]}")(as_frame=True).frame
    if path.endswith(".parquet"):
        return pd.read_parquet(path)
    return pd.read_csv(path, float_precision="round_trip")


def _find(frame: pd.DataFrame, column: Column, key: str) -> str:
    if isinstance(column, int):
        return str(frame.columns[column])
    for name in frame.columns:
        if name.casefold() == column.casefold():
            return str(name)
    raise InputError(f"No column {column!r}. {suggest(column, frame.columns)}", ("data", key))


def load_dataset(options: DataOptions, fold_column: Column | None = None) -> Dataset:
    frame = _read(options.path)
    target = _find(frame, "target" if options.target is None else options.target, "target")
    frame = frame[frame[target].notna()]
    wanted = {
        "ids": options.id,
        "groups": options.groups,
        "time": options.time,
        "weights": options.weights,
        "augmented_from": options.augmented_from,
        "fold_labels": fold_column,
    }
    roles = {k: _find(frame, v, k) for k, v in wanted.items() if v is not None}
    unused = {target, *roles.values(), *(_find(frame, c, "drop") for c in options.drop)}
    features = [_find(frame, c, "features") for c in options.features or ()]
    y = frame[target].to_numpy()
    classes = y.dtype.kind in "Ob" or (y.dtype.kind == "i" and len(np.unique(y)) <= 20)
    return Dataset(
        name=PurePath(options.path.removeprefix("sklearn:")).stem,
        X=frame[features or [c for c in frame.columns if c not in unused]],
        y=y,
        target=target,
        task=options.task or ("classification" if classes else "regression"),
        rows=frame.index.to_numpy(),
        **{role: frame[name].to_numpy() for role, name in roles.items()},
    )


def load_like(path: str, options: DataOptions, reference: Dataset) -> Dataset:
    changes = {"path": path, "features": tuple(reference.X.columns), "task": reference.task}
    return load_dataset(options.model_copy(update=changes))


def read_batches(
    path: str, options: DataOptions, columns: Mapping[str, str]
) -> Iterator[pd.DataFrame]:
    yield _read(path).astype(dict(columns))
