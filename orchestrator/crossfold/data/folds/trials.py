"""Measures how much a score owes to copies, to groups or to time, with the quick model.

Each trial takes `parts`, which assigns each row to one of the three folds under suspicion. It gives
the share of the target's variance that they explain and honest folds do not, or 0 if that could be
chance.
"""

import numpy as np
import pandas as pd

from crossfold.data.dataset import Dataset
from crossfold.data.folds.quick_model import (
    SAMPLE_ROWS,
    Floats,
    QuickModel,
    leave_out_each,
    squared,
    standard_target,
)
from crossfold_workers.job import Indices

N_PARTS = 3
_LEAST_FOR_COPIES = 0.03
_LEAST_GAIN = 0.1
_LEAST_GAIN_OF_GOOD_FIT = 0.02
_STANDARD_ERRORS = 2
_STANDARD_ERRORS_IN_TIME = 2.5
"""Neighbouring periods vary together too, so that the error is understated."""
_MANY_GROUPS = 30
_STRETCHES = 6


def gain_from_copies(data: Dataset, copies: Indices) -> float:
    """What is gained by predicting a row from its copies, and not from the other rows."""
    rows, sets = _whole_groups(copies)
    model = QuickModel(data, rows)
    honest = squared(model.residuals(leave_out_each(sets % N_PARTS)))
    others, count = _sums_of_others(model.target, sets, np.arange(len(rows)))
    recalled = squared(model.target - others / np.maximum(count, 1))
    gains = np.where(count[:, 0] > 0, honest - recalled, 0)
    return float(gains.mean()) if gains.mean() >= _LEAST_FOR_COPIES and _is_sure(gains, sets) else 0


def likeness_within(data: Dataset, groups: Indices) -> float:
    """The share of the target's variance that a row's group explains. It takes no fit."""
    rows, groups = _whole_groups(groups)
    target = standard_target(data, rows)
    return 1 - float(squared(_less_group_effect(target, groups, np.arange(len(rows)))).mean())


def gain_from_groups(
    data: Dataset, parts: Indices, name: str, codes: Indices, ordered: bool
) -> float:
    """What is gained by recognising a row's group: from the other features, or from `name`."""
    rows, groups = _whole_groups(codes)
    model, parts = QuickModel(data, rows, without=name), parts[rows]
    shuffled = model.residuals(leave_out_each(parts))
    honest = squared(model.residuals(leave_out_each(groups % N_PARTS), centred=True))
    errors = squared(shuffled)
    # Some values, each with many rows, are a category. Numbers whose neighbours act alike measure.
    is_label = codes.max() + 1 >= min(_MANY_GROUPS, np.sqrt(len(codes)))
    if is_label and not (ordered and _neighbours_agree(shuffled, codes[rows])):
        errors = min(errors, squared(_less_group_effect(shuffled, groups, parts)), key=np.sum)
    return _gain(errors, honest, groups)


def gain_from_time(data: Dataset, parts: Indices, time: Indices, in_order: bool) -> float:
    """What is gained by training on the rows around a row, and not just on those before it."""
    order = np.argsort(time, kind="stable")
    rows = order[_stretches(len(order)) if in_order else _spread(len(order))]
    model, time = QuickModel(data, rows), time[rows]
    blocks = np.searchsorted(time, time) * _STRETCHES // len(rows)
    shuffled = squared(model.residuals(leave_out_each(parts[rows])))
    moments = np.searchsorted(time, time) * 60 // len(rows)
    # A date of birth acts smoothly, so that the dates around a block predict it.
    if not in_order:
        around = squared(model.residuals(leave_out_each(blocks % N_PARTS)))
        if not _gain(shuffled, around, moments):
            return 0
    later = blocks >= _STRETCHES // 2
    onward = ((np.flatnonzero(blocks < b), np.flatnonzero(blocks == b)) for b in set(blocks[later]))
    honest = squared(model.residuals(onward))
    if not later.any():
        return 0
    return _gain(shuffled[later], honest[later], moments[later], _STANDARD_ERRORS_IN_TIME)


def drifts(data: Dataset, periods: Indices) -> bool:
    """Whether the target's mean in one period is close to that in the next."""
    return _neighbours_agree(standard_target(data, np.arange(len(data))), periods)


def follows_order(data: Dataset, order: Indices) -> bool:
    """Whether rows that are next to each other in `order` have like targets."""
    target = standard_target(data, order)
    return bool((target[1:] * target[:-1]).sum(axis=1).mean() > max(0.1, 4 / np.sqrt(len(order))))


def _gain(
    errors: Floats, honest: Floats, clusters: Indices, sure: float = _STANDARD_ERRORS
) -> float:
    gain = float((honest - errors).mean())
    # Where errors are small, half as much again matters too.
    least = np.clip(errors.mean() / 2, _LEAST_GAIN_OF_GOOD_FIT, _LEAST_GAIN)
    return gain if gain >= least and _is_sure(honest - errors, clusters, sure) else 0


def _is_sure(gains: Floats, clusters: Indices, n_errors: float = _STANDARD_ERRORS) -> bool:
    """Whether the mean is clearly above 0, given that the rows of a cluster vary together."""
    error = np.sqrt((np.bincount(clusters, gains - gains.mean()) ** 2).sum())
    return bool(gains.sum() > n_errors * error)


def _whole_groups(codes: Indices) -> tuple[Indices, Indices]:
    """A sample in which groups keep many of their rows, and its groups numbered at random."""
    rng = np.random.default_rng(0)
    groups = rng.permutation(codes.max() + 1)[codes]
    rows = np.flatnonzero(groups < SAMPLE_ROWS)
    rows = rng.permutation(rows)
    place = pd.Series(groups[rows]).groupby(groups[rows]).cumcount().to_numpy()
    rows = rows[place < max(20, SAMPLE_ROWS // (codes.max() + 1))]
    rows = rows[np.argsort(groups[rows], kind="stable")[:SAMPLE_ROWS]]
    return rows, groups[rows]


def _spread(n_rows: int) -> Indices:
    return np.unique(np.linspace(0, n_rows - 1, SAMPLE_ROWS).astype(np.intp))


def _stretches(n_rows: int) -> Indices:
    """Runs of neighbouring rows from all over, which show both a short memory and a slow drift."""
    runs = np.array_split(np.arange(n_rows), 2 * _STRETCHES)
    return np.concatenate([run[: SAMPLE_ROWS // len(runs)] for run in runs])


def _sums_of_others(values: Floats, groups: Indices, parts: Indices) -> tuple[Floats, Floats]:
    """For each row, the sum and the number of the rows of its group that lie in other parts."""
    counted = np.column_stack([values, np.ones(len(values))])
    cells = pd.factorize(groups * (parts.max() + 1) + parts)[0]
    others = np.column_stack(
        [np.bincount(groups, c)[groups] - np.bincount(cells, c)[cells] for c in counted.T]
    )
    return others[:, :-1], others[:, -1:]


def _less_group_effect(residuals: Floats, groups: Indices, parts: Indices) -> Floats:
    sums, count = _sums_of_others(residuals, groups, parts)
    return np.asarray(residuals - sums / (count + 1))


def _neighbours_agree(residuals: Floats, codes: Indices) -> bool:
    """Whether the groups' means are much closer to the next group's than to just any."""
    means = pd.DataFrame(residuals).groupby(codes).mean().to_numpy()
    return bool(squared(np.diff(means, axis=0)).mean() < squared(means - means.mean(axis=0)).mean())
