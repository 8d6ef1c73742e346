"""Whether a target holds classes or quantities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossfold.data.dataset import Task


def infer_task(y: NDArray[Any]) -> Task:
    if y.dtype.kind in "Ob":
        return "classification"
    if (y != y.round()).any():
        return "regression"
    values, counts = np.unique(y, return_counts=True)
    span = float(values[-1]) - float(values[0]) + 1
    # Grades and codes are few and recur. A few prices lie far apart.
    few = counts.mean() >= 2 and (len(values) <= 5 or span <= 20)
    # Many labels are numbered from the start and are about as common, which counts are not.
    numbered = values[0] in (0, 1) and span == len(values)
    even = counts.min() >= 5 and counts.max() <= 2 * counts.min()
    return "classification" if len(values) <= 2 or few or (numbered and even) else "regression"
