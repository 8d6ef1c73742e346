"""What each fold holds, as plain data for the terminal and the report."""

from typing import Any

import numpy as np
import pandas as pd

from crossfold.folds.cutting import Rows
from crossfold.folds.splits import Splits
from crossfold_workers.job import Indices

MAX_DESCRIBED = 200
_STRIP_CELLS = 40


def describe_folds(splits: Splits) -> list[dict[str, Any]]:
    """The first `MAX_DESCRIBED` folds, each as `{fold, train, test, strip}`, numbered from 1.

    `train` and `test` have `rows` and, where they apply, `classes` (label -> share), `groups`
    (how many) and `time` (first and last). `strip` is "train", "test" or "unused" for evenly
    spaced rows.
    """
    rows = Rows.of(splits.train)
    labels = None
    if splits.train.task == "classification":
        labels = [str(label) for label in splits.train.y[np.unique(rows.y, return_index=True)[1]]]
    described = []
    for number, fold in enumerate(splits.folds[:MAX_DESCRIBED], start=1):
        train = fold.train
        described.append(
            {
                "fold": number,
                "train": _describe_side(rows, train, labels),
                "test": _describe_side(rows, fold.test, labels),
                "strip": _strip(train, fold.test, fold.n_rows),
            }
        )
    return described


def _describe_side(rows: Rows, side: Indices, labels: list[str] | None) -> dict[str, Any]:
    facts: dict[str, Any] = {"rows": len(side)}
    if labels is not None:
        shares = np.bincount(rows.y[side], minlength=len(labels)) / len(side)
        facts["classes"] = dict(zip(labels, shares.tolist(), strict=True))
    if rows.groups is not None:
        facts["groups"] = len(np.unique(rows.groups[side]))
    if rows.data.time is not None:
        # The rows are in time order.
        span = pd.Series(rows.data.time[[side.min(), side.max()]])
        facts["time"] = (span if span.dtype.kind in "iuf" else span.astype(str)).tolist()
    return facts


def _strip(train: Indices, test: Indices, n_rows: int) -> list[str]:
    roles = np.zeros(n_rows, np.int8)
    roles[train], roles[test] = 1, 2
    n_cells = min(_STRIP_CELLS, n_rows)
    cells = roles[(2 * np.arange(n_cells) + 1) * n_rows // (2 * n_cells)]
    if 2 not in cells:
        cells[test[0] * n_cells // n_rows] = 2
    return [("unused", "train", "test")[cell] for cell in cells]
