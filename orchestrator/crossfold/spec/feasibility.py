"""Refuses, before any fit, a ranking metric that some fold or model could never give."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from crossfold.data.dataset import Dataset
from crossfold.engine.candidates import Candidate
from crossfold.errors import InputError
from crossfold.spec.estimators import leaves, parameters_of
from crossfold_workers.job import Fold, Metric
from crossfold_workers.predictions import Array, response_methods


def check_folds_give(metric: Metric, data: Dataset, folds: Sequence[Fold]) -> None:
    """Tries the metric once for each way in which the folds lack classes."""
    # Folds of one row have their predictions pooled.
    if data.task != "classification" or not metric.formula or any(len(f.test) == 1 for f in folds):
        return
    codes, classes = pd.factorize(data.y, sort=True)
    tried = set()
    for fold in folds:
        trained, scored = (
            np.bincount(codes[rows], minlength=len(classes)) > 0 for rows in (fold.train, fold.test)
        )
        if (trained & scored).all() or (case := (trained.tobytes(), scored.tobytes())) in tried:
            continue
        tried.add(case)
        if not _has_score(metric, classes[trained], classes[scored]):
            lacking = int(np.argmin(trained & scored))
            raise InputError(
                f"{metric.name} cannot be computed on a fold that lacks the class "
                f"{str(classes[lacking])!r} ({(codes == lacking).sum():,} of {len(codes):,} rows).",
                ("scoring", 0),
                fix="Use fewer folds, stratified if they can be, merge or drop rare classes, or "
                "rank by balanced_accuracy.",
            )


def _has_score(metric: Metric, trained: Array, scored: Array) -> bool:
    assert metric.scorer is not None
    model = DummyClassifier().fit(trained, trained)
    y = np.repeat(scored, 2)
    try:
        with warnings.catch_warnings(action="ignore"):
            return not np.isnan(metric.scorer(model, y, y))
    except ValueError:
        return False


def check_models_give(metric: Metric, candidates: Sequence[Candidate]) -> None:
    if not (methods := response_methods(metric)):
        return
    able: dict[str, bool] = {}
    for candidate in candidates:
        name = candidate.model.name
        able[name] = able.get(name) or _may_have(candidate, methods)
    if unable := next((name for name in able if not able[name]), None):
        raise InputError(
            f"{metric.name} needs {' or '.join(methods)}, which no candidate of the model "
            f"{unable!r} has.",
            ("models", unable),
            fix="Leave the model out, wrap it in CalibratedClassifierCV, or rank by another "
            "metric.",
        )


def _may_have(candidate: Candidate, methods: Sequence[str]) -> bool:
    estimator = candidate.model.estimator
    if candidate.params:
        estimator = clone(estimator).set_params(**candidate.params)
    _, final = list(leaves(estimator))[-1]
    # One that holds others may only know its methods once it is fitted.
    holds_others = any(hasattr(value, "fit") for value in parameters_of(final).values())
    return holds_others or any(hasattr(final, method) for method in methods)
