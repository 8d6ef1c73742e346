"""What splitting needs to know of each row, as integer codes in sorted order."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossfold.data.dataset import Dataset
from crossfold.errors import InputError
from crossfold_workers.job import Indices


def encode(values: NDArray[Any]) -> Indices:
    return np.asarray(pd.factorize(values, sort=True)[0], dtype=np.intp)


@dataclass(frozen=True)
class Rows:
    data: Dataset
    y: NDArray[Any]
    groups: Indices | None
    time: Indices | None
    origin: Indices
    """The position of each copy's original, and an original's own position."""

    @classmethod
    def of(cls, data: Dataset) -> Self:
        return cls(
            data,
            encode(data.y) if data.task == "classification" else data.y,
            None if data.groups is None else encode(data.groups),
            None if data.time is None else encode(data.time),
            _find_origins(data),
        )

    @property
    def originals(self) -> Indices:
        return np.flatnonzero(self.origin == np.arange(len(self.origin)))

    def with_copies(self, originals: Indices) -> Indices:
        """These rows in their order, then the copies that were made of them."""
        if self.data.augmented_from is None:
            return originals
        copies = np.isin(self.origin, originals)
        copies[originals] = False
        return np.concatenate([originals, np.flatnonzero(copies)])


def _find_origins(data: Dataset) -> Indices:
    if data.augmented_from is None:
        return np.arange(len(data))
    key = ("data", "augmented_from")
    if data.ids is None:
        raise InputError(
            "augmented_from refers to ids.",
            key,
            fix="Name their column in data.id.",
            section="data",
        )
    ids, sources = pd.Index(data.ids, dtype=object), pd.Index(data.augmented_from, dtype=object)
    blank = sources.isna()
    # Some tables give an original its own id as its source.
    is_original = blank | ((sources == ids) & ~ids.isin(ids[blank]))
    known = ids[is_original]
    if known.has_duplicates:
        problem = f"Two originals have the id {known[known.duplicated()][0]!r}."
        raise InputError(problem, ("data", "id"), fix="Give each its own.")
    found = known.get_indexer(ids.where(is_original, sources))
    if (found < 0).any():
        raise InputError(
            f"A row is a copy of {sources[found < 0][0]!r}, but no original has that id.",
            key,
            fix="Give each copy the id of its original, and leave the column empty for originals.",
        )
    return np.asarray(np.flatnonzero(is_original)[found])
