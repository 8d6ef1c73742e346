"""Warns, before any fit, of scarce classes and of a test set unlike the training rows."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from crossfold.data.dataset import Dataset
from crossfold.data.folds.splits import Splits
from crossfold_workers.job import Fold

_ROWS_TO_VISIT = 5_000_000


def find_hazards(splits: Splits) -> list[str]:
    # Each fold takes a pass over the rows, so of very many folds an even sample is examined.
    affordable = max(20, _ROWS_TO_VISIT // len(splits.train))
    folds = splits.folds[:: 1 + (len(splits.folds) - 1) // affordable]
    return [
        *_find_shared_with_test_set(splits),
        *(() if splits.test is None else _find_unlike_training(splits.train, splits.test)),
        *(_find_scarce_classes(splits, folds) if splits.train.task == "classification" else ()),
    ]


def _find_shared_with_test_set(splits: Splits) -> list[str]:
    train, test = splits.train, splits.test
    if test is None or train.groups is None or test.groups is None or train.time is not None:
        return []
    shared = sorted(set(train.groups.tolist()) & set(test.groups.tolist()), key=str)
    message = f"The test set shares groups with the training data ({_some(shared)})."
    return [f"{message} Its score will not hold for new groups."] if shared else []


def _find_unlike_training(train: Dataset, test: Dataset) -> list[str]:
    found = []
    if train.task == "classification" and (unseen := ~pd.Index(test.y).isin(train.y)).any():
        found.append(
            f"{unseen.sum():,} of {len(test):,} test rows have labels that no training row has: "
            f"{_some(np.unique(test.y[unseen]))}. They cannot be predicted. Check their spelling."
        )
    if train.time is not None and test.time is not None:
        comparable = (train.time.dtype.kind == "M") == (test.time.dtype.kind == "M")
        if comparable and (early := int((test.time < train.time.max()).sum())):
            found.append(
                f"{early:,} of {len(test):,} test rows lie before the last training row in time, "
                "so the test score comes from a model that has seen their future."
            )
    return found


def _find_scarce_classes(splits: Splits, folds: list[Fold]) -> list[str]:
    codes, classes = pd.factorize(splits.train.y, sort=True)
    counts = np.bincount(codes)
    tested = np.array([np.bincount(codes[f.test], minlength=len(classes)) for f in folds])
    trained = np.array([np.bincount(codes[f.train], minlength=len(classes)) for f in folds])
    # Repeats add folds, but do not spread a class more thinly.
    n_folds = min(len(splits.folds), round(len(codes) / tested.sum(axis=1).mean()))
    is_rare = counts < (2 if splits.single_rows else n_folds)
    found = []
    if is_rare.any():
        found.append(
            f"Some classes have fewer rows than there are folds: {_some(classes[is_rare])} "
            f"(the smallest has {counts.min()}). Merge or drop them, or use fewer folds."
        )
    unseen = (trained == 0) & (tested > 0) & ~is_rare
    expected = np.outer(tested.sum(axis=1), counts / len(codes))
    unscored = (tested == 0) & (expected >= 1) & ~is_rare
    if unseen.any():
        found.append(
            f"Some folds lack classes to train on: {_some(classes[unseen.any(axis=0)])}. "
            "Rows of those classes cannot be predicted there, which lowers every score."
        )
    elif unscored.any():
        found.append(
            f"Some folds lack classes to score: {_some(classes[unscored.any(axis=0)])}. "
            "Metrics such as ROC AUC and recall are undefined or skewed there."
        )
    return found


def _some(labels: Iterable[object]) -> str:
    names = [repr(str(label)) for label in labels]
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
