"""Scores and kept predictions of real models, as a run would store them."""

import numpy as np
from sklearn.base import clone
from sklearn.metrics import get_scorer

from crossfold_workers.job import Fold, Metric
from crossfold_workers.scoring.predictions import KeepPredictions


def named(name):
    return Metric(name, get_scorer(name), name)


def folds_of(splitter, y, groups=None):
    return [Fold.of(train, test, len(y)) for train, test in splitter.split(y, y, groups)]


def keep_folds(model, X, y, folds, metric):
    keep = KeepPredictions(None if y.dtype.kind == "f" else np.unique(y), [metric])
    return [keep(clone(model).fit(X[f.train], y[f.train]), X[f.test]) for f in folds]
