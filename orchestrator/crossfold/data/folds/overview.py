"""What each fold holds, as plain data for the terminal and the report."""

from typing import Literal, NotRequired, TypedDict

import numpy as np
import pandas as pd

from crossfold.data.folds.cutting import RowCodes
from crossfold.data.folds.splits import Splits
from crossfold_workers.job import Indices

MAX_DESCRIBED = 200
_STRIP_CELLS = 40
Role = Literal["unused", "train", "test"]
_ROLES: tuple[Role, ...] = ("unused", "train", "test")


class SideOverview(TypedDict):
    """What the training or the test side of a fold holds."""

    rows: int
    classes: NotRequired[dict[str, float]]
    """Each label's share."""
    groups: NotRequired[int]
    time: NotRequired[list[str | float]]
    """The first and the last."""


class FoldOverview(TypedDict):
    """One fold, numbered from 1."""

    fold: int
    train: SideOverview
    test: SideOverview
    strip: list[Role]
    """The role of each of some evenly spaced rows."""


def describe_folds(splits: Splits) -> list[FoldOverview]:
    """The first `MAX_DESCRIBED` folds."""
    rows = RowCodes.of(splits.train)
    labels = None
    if splits.train.task == "classification":
        labels = [str(label) for label in splits.train.y[np.unique(rows.y, return_index=True)[1]]]
    described: list[FoldOverview] = []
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


def _describe_side(rows: RowCodes, side: Indices, labels: list[str] | None) -> SideOverview:
    facts: SideOverview = {"rows": len(side)}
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


def _strip(train: Indices, test: Indices, n_rows: int) -> list[Role]:
    roles = np.zeros(n_rows, np.int8)
    roles[train], roles[test] = 1, 2
    n_cells = min(_STRIP_CELLS, n_rows)
    cells = roles[(2 * np.arange(n_cells) + 1) * n_rows // (2 * n_cells)]
    if 2 not in cells:
        cells[test[0] * n_cells // n_rows] = 2
    return [_ROLES[cell] for cell in cells]
