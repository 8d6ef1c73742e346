"""The features whose numbers Arrow parses, because their text leaves nothing to decide."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from crossfold.data.numbers import EITHER_MARK
from crossfold.data.options import DataOptions
from crossfold.data.roles import steering_options, visible_names
from crossfold.data.table import Table
from crossfold.data.text_cells import MISSING

_WHOLE = r"^-?\d{1,18}$"
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


@dataclass(frozen=True)
class Plain:
    types: dict[str, pa.DataType]
    gaps: frozenset[str] = frozenset([""])
    """Only the markers met so far, since Arrow looks for each in every cell."""

    @classmethod
    def of(cls, head: Table, options: DataOptions) -> Self:
        if any(isinstance(marker, str) for marker in options.missing):
            return cls({})
        names = visible_names(head)
        features = head.names if options.features is None else map(names.get, options.features)
        roles = (options.target, *steering_options(options).values(), *options.drop, *options.types)
        as_written = {names.get(column) for column in roles if column is not None}
        return cls({n: pa.int64() for n in features if n and n not in as_written}).after(head)

    def after(self, text: Table) -> Self:
        """What still holds once these rows have been seen."""
        if not self.types or not len(text):
            return self
        columns = text.cells.select(list(self.types)).columns
        cells = pa.concat_arrays([chunk for column in columns for chunk in column.chunks])
        gaps = pc.is_in(cells := cells.fill_null(""), pa.array(MISSING, cells.type))
        filled = ~np.asarray(gaps).reshape(len(columns), -1)
        trimmed = pc.ascii_trim(cells, " ")

        def all_match(pattern: str) -> np.ndarray:
            matches = np.asarray(pc.match_substring_regex(trimmed, pattern)).reshape(filled.shape)
            return np.asarray(np.all(matches, axis=1, where=filled) & filled.any(axis=1))

        whole = all_match(_WHOLE)
        plain = whole | (all_match(_NUMBER) & ~all_match(EITHER_MARK))
        found = zip(self.types.items(), plain, whole, strict=True)
        types = {name: t if stays else pa.float64() for (name, t), fits, stays in found if fits}
        return type(self)(types, self.gaps.union(cells.filter(gaps).unique().to_pylist()))

    @cached_property
    def conversion(self) -> csv.ConvertOptions:
        return csv.ConvertOptions(
            column_types=self.types,
            default_column_type=pa.large_string(),
            null_values=list(self.gaps) if self.types else [""],
            strings_can_be_null=not self.types,
        )
