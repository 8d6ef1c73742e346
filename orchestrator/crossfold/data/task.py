"""Whether a target holds classes or quantities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossfold.data.dataset import Task
from crossfold.data.table import Cells, is_text
from crossfold.errors import DataOptionError, InputError


def choose_task(labels: Cells, target: str, chosen: Task | None, notes: list[str]) -> Task:
    """Adds to `notes` what the user may want to overrule."""
    if is_text(labels):
        distinct = labels.unique().to_pandas()
        if len(twins := distinct[distinct.str.casefold().duplicated(keep=False)]):
            shown = ", ".join(map(repr, sorted(twins, key=str.casefold)[:4]))
            notes.append(f"Labels that differ only in letter case are separate classes: {shown}.")
        return "classification"
    y = labels.to_numpy()
    if y.dtype.kind == "M":
        raise InputError(f"The target {target!r} holds dates.", ("data", "target"))
    whole = y.dtype.kind != "f" or (y == y.round()).all()
    if chosen == "classification" and not whole:
        raise DataOptionError(
            f"The target {target!r} has fractions, which are not classes.",
            "task",
            fix="Under `data:`, set `task: regression`, or read them as labels with `types: "
            f"{{{target!r}: text}}`.",
        )
    task = chosen or infer_task(y)
    if not chosen and whole and 2 < (count := len(labels.unique())) <= 100:
        reading = "classes" if task == "classification" else "quantities"
        notes.append(f"Took the {count} whole numbers in {target!r} for {reading}; see `task`.")
    return task


def infer_task(y: NDArray[Any]) -> Task:
    if y.dtype.kind == "b":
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
