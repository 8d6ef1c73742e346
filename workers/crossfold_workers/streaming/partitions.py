"""Counts a partition's rows, and assigns them to the folds."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from dask.tokenize import tokenize
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing

from crossfold_workers.messages import Mismatch
from crossfold_workers.scoring.predictions import Array

HELD_OUT = -1
"""The fold of the final test set. Nothing trains on its rows, and it is the refit's own fold."""
MOST_CLASSES = 10_000
BUCKETS = 2**14
"""Groups are counted by a hash, so that any number of them takes the same memory."""
FEATURES = "X"
CHANGED = "has changed since the search began. Run it again on data that stays the same."


@dataclass(frozen=True)
class AssignedPartition:
    """One partition of streamed data, with the fold of each row."""

    number: int
    X: Any
    columns: Mapping[str, Array]
    """`y`, and any groups and weights."""
    folds: Array
    """The fold in which each row is scored."""

    def side(self, fold: int, testing: bool) -> Self:
        own = self.folds == fold
        return self.take(own if testing else ~own & (self.folds != HELD_OUT))

    def take(self, rows: Array) -> Self:
        columns = {name: column[rows] for name, column in self.columns.items()}
        return type(self)(self.number, _safe_indexing(self.X, rows), columns, self.folds[rows])


@dataclass(frozen=True)
class Count:
    """What one partition holds: its rows, classes and groups, and a hash of its content."""

    rows: int
    classes: Counter[Any] | None
    """In order of appearance. None if they are too many, or were not asked for."""
    buckets: Counter[int]
    content: Mapping[str, str]
    """A hash of `FEATURES`, and one of each column."""


def count(classify: bool, X: Any, columns: Mapping[str, Any]) -> Count:
    for name, column in columns.items():
        if len(column) != X.shape[0]:
            raise ValueError(
                f"a partition has {X.shape[0]} rows of X and {len(column)} of {name}. Partition "
                "them alike"
            )
        if pd.isna(np.asarray(column)).any():
            raise ValueError(f"{name} has gaps. Drop or fill those rows")
    if (np.asarray(columns.get("weights", 0)) < 0).any():
        raise ValueError("some weights are negative. They must be 0 or more")
    y = np.asarray(columns["y"])
    classes = Counter(y.tolist()) if classify and y.ndim == 1 else None
    buckets = Counter(_buckets(columns["groups"]).tolist() if "groups" in columns else ())
    few = classes is not None and len(classes) <= MOST_CLASSES
    content = {name: _hash(value) for name, value in {FEATURES: X, **columns}.items()}
    return Count(X.shape[0], classes if few else None, buckets, content)


def _hash(value: Any) -> str:
    """Of the values, and not of their layout in memory, which a move between workers changes."""
    if isinstance(value, pd.DataFrame):
        return str(tokenize([(name, _hash(column)) for name, column in value.items()]))
    if issparse(value):
        rows = value.tocsr().sorted_indices()
        return str(tokenize(rows.shape, *map(_hash, (rows.data, rows.indices, rows.indptr))))
    if not isinstance(value, np.ndarray | pd.Series):
        return str(tokenize(value))
    cells = np.asarray(value)
    if cells.dtype.hasobject:
        if pd.api.types.infer_dtype(cells.ravel()) == "mixed":  # Such as lists.
            return str(tokenize(cells.tolist()))
        cells = pd.util.hash_pandas_object(pd.Series(cells.ravel(), dtype=str), index=False)
    content = hashlib.sha256(np.ascontiguousarray(cells).reshape(-1).view(np.uint8).data)
    return f"{value.dtype} {value.shape} {content.hexdigest()[:24]}"


def _buckets(groups: Any) -> Array:
    values = np.asarray(groups)
    # One file may hold as whole numbers what another holds as floats.
    values = values.astype(float) if values.dtype.kind in "iuf" else values
    return np.asarray(pd.util.hash_array(values) % BUCKETS)


@dataclass(frozen=True)
class FoldAssignment:
    """How one partition's rows are assigned to the folds."""

    number: int
    content: Mapping[str, str]
    """What `count` found, which every later read must find too."""
    seed: int = 0
    quotas: Mapping[Any, Array] = field(default_factory=dict)
    """A class, or None for all rows -> how many are held out, then how many each fold gets."""
    shuffle: bool = False
    by_bucket: Array | None = None

    def apply(self, X: Any, given: Mapping[str, Any]) -> list[AssignedPartition]:
        """A list, as that is what a partition of a Dask bag is."""
        read = {FEATURES: X, **given}
        if any(_hash(read[name]) != found for name, found in self.content.items()):
            raise Mismatch(f"Partition {self.number} of the data {CHANGED}")
        columns = {name: np.asarray(column) for name, column in given.items()}
        if self.by_bucket is not None:
            return [
                AssignedPartition(
                    self.number, X, columns, self.by_bucket[_buckets(columns["groups"])]
                )
            ]
        folds = np.full(X.shape[0], HELD_OUT, np.int32)
        random = np.random.default_rng([self.seed, self.number])
        for label, (held, *quota) in self.quotas.items():
            rows = np.arange(len(folds)) if label is None else np.flatnonzero(columns["y"] == label)
            rows = np.delete(rows, random.choice(len(rows), held, replace=False))
            assigned = np.repeat(np.arange(len(quota)), quota)
            folds[rows] = random.permutation(assigned) if self.shuffle else assigned
        return [AssignedPartition(self.number, X, columns, folds)]
