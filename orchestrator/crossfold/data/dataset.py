"""The one form that data takes once it has been read."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

Task = Literal["classification", "regression"]

_STEERING = ("ids", "groups", "time", "weights", "augmented_from", "fold_labels")
_PER_ROW = ("X", "y", "rows", "dropped", *_STEERING)


@dataclass(frozen=True)
class Spelling:
    """How a file writes its numbers and dates, kept to settle what a later file leaves open."""

    separator: str | None = None
    marks: Mapping[str, str] = field(default_factory=dict)
    """The decimal mark of each column that shows one."""
    usual_mark: str | None = None
    """That of the other columns, if the file or its options leave no doubt."""
    units: Mapping[str, str] = field(default_factory=dict)
    date_formats: Mapping[str, str] = field(default_factory=dict)
    last_years: Mapping[str, int] = field(default_factory=dict)
    """For each column of dates, the last of the 100 years that two digits can stand for."""
    sentinels: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """The numbers that stand for gaps in each column."""

    def mark(self, name: str) -> str | None:
        return self.marks.get(name, self.usual_mark)

    def renamed(self, find: Callable[[str], str | None]) -> Self:
        """This spelling, under the names that the columns have in another file."""
        by_column: dict[str, Any] = {
            key: {find(name) or name: value for name, value in columns.items()}
            for key, columns in vars(self).items()
            if isinstance(columns, Mapping)
        }
        return replace(self, **by_column)


@dataclass(frozen=True)
class Dataset:
    """The features, the target and the other columns that a search needs, in memory."""

    name: str
    """The file's stem, or the name of the bundled set."""
    X: Any
    """A DataFrame whose index equals `rows`; an array or sparse matrix for npz and svmlight."""
    y: NDArray[Any]
    """The original labels or values, with no gaps."""
    target: str
    task: Task
    rows: NDArray[np.int64]
    """Each row's position among the data rows of its file, from 0."""
    ids: NDArray[Any] | None = None
    groups: NDArray[Any] | None = None
    time: NDArray[Any] | None = None
    weights: NDArray[np.float64] | None = None
    augmented_from: NDArray[Any] | None = None
    """The id of each copy's original, and None for originals."""
    fold_labels: NDArray[Any] | None = None
    """The column of a predefined split."""
    notes: tuple[str, ...] = ()
    """What reading decided or left out, in sentences for the user."""
    id_column: str | None = None
    """The name in the file of the column that `ids` come from."""
    matrix_columns: NDArray[np.intp] | None = None
    """Where the columns of an array or sparse `X` lie in its file."""
    spelling: Spelling | None = None
    dropped: Any = None
    """A DataFrame of columns that the user left out, which may still reveal groups or time."""
    vouched: frozenset[str] = frozenset()
    """The features that no safeguard may leave out."""
    is_narrowed: bool = False
    """Whether a safeguard left features out, which a table to predict may still have."""
    left_out_ids: tuple[str, ...] = ()
    """The columns that a safeguard took for ids. Predictions still carry them."""

    @property
    def dtypes(self) -> dict[str, str]:
        """Each feature's name and dtype, as `read_batches` takes them."""
        if hasattr(self.X, "dtypes"):
            return {name: str(dtype) for name, dtype in self.X.dtypes.items()}
        return dict.fromkeys(self.feature_names(), str(self.X.dtype))

    def feature_names(self, positions: NDArray[np.intp] | None = None) -> list[str]:
        """The names of the columns of `X`, or of those at `positions`."""
        positions = np.arange(self.X.shape[1]) if positions is None else positions
        if hasattr(self.X, "columns"):
            return list(self.X.columns[positions])
        places = positions if self.matrix_columns is None else self.matrix_columns[positions]
        return [f"column_{place}" for place in places]

    def without(self, names: Collection[str]) -> Self:
        """The data set less these features."""
        if not names:
            return self
        if hasattr(self.X, "columns"):
            return replace(self, X=self.X.drop(columns=list(names)), is_narrowed=True)
        places = np.arange(self.X.shape[1]) if self.matrix_columns is None else self.matrix_columns
        kept = ~np.isin(places, [int(name.removeprefix("column_")) for name in names])
        return replace(self, X=self.X[:, np.flatnonzero(kept)], matrix_columns=places[kept])

    def __len__(self) -> int:
        return len(self.y)

    def take(self, positions: NDArray[np.intp]) -> Self:
        columns = {name: getattr(self, name) for name in _PER_ROW}
        present = {name: values for name, values in columns.items() if values is not None}
        taken = {name: getattr(v, "iloc", v)[positions] for name, v in present.items()}
        return replace(self, **taken)
