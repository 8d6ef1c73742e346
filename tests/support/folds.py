"""Data sets and splits in one line."""

import numpy as np

from crossfold.data.dataset import Dataset
from crossfold.data.folds.splits import make_splits
from crossfold.spec.options import SchemeOptions, TestOptions


def dataset(y, X=None, **columns):
    X = np.random.default_rng(9).normal(size=(len(y), 3)) if X is None else X
    task = "regression" if y.dtype.kind == "f" else "classification"
    return Dataset("made", X, y, "target", task, np.arange(len(y)), **columns)


def split(data, cv=None, *, nested=None, test=None, test_data=None, seed=0):
    return make_splits(
        data,
        cv=None if cv is None else SchemeOptions.model_validate(cv),
        nested=None if nested is None else SchemeOptions.model_validate(nested),
        test=None if test is None else TestOptions(size=test),
        test_data=test_data,
        seed=seed,
    )
