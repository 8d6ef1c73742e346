"""Fits a real scikit-learn forest, with the compiled loops growing its trees.

scikit-learn first fits the forest with trees of one leaf. That checks the input, draws the seeds
and sets every attribute. Each tree then gets the nodes that scikit-learn would have given it.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.utils import check_array

from crossfold_workers.shortcuts.models.ranked import grower, loading
from crossfold_workers.shortcuts.models.tree_rules import NO_SPLIT, Bootstrap, Limits
from crossfold_workers.versions import proved_on

FORESTS = (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor)


@contextmanager
def growing_from_ranks(forest: Any) -> Iterator[None]:
    """Stand in for `forest.fit` meanwhile, also where a pipeline calls it."""
    if type(forest) in FORESTS and proved_on("sklearn"):
        forest.fit = partial(_fit, forest)
    try:
        yield
    finally:
        vars(forest).pop("fit", None)


def _can_fit(forest: Any) -> bool:
    return (
        grower.is_proved_for(forest)
        and forest.bootstrap
        and getattr(forest, "class_weight", None) != "balanced_subsample"
        and not (forest.oob_score or forest.warm_start or forest.verbose)
    )


def _fit(forest: Any, *data: Any, **params: Any) -> Any:
    plain_fit = partial(type(forest).fit, forest, *data, **params)
    try:
        forest._validate_params()
        threads = effective_n_jobs(forest.n_jobs)
        prepared = _prepare(forest, threads, *data) if _can_fit(forest) else None
    except (TypeError, ValueError):  # The plain fit has the error that users should see.
        prepared = None
    if prepared is None:
        return plain_fit()
    settings = {name: getattr(forest, name) for name in ("min_samples_split", "n_jobs")}
    try:
        forest.set_params(min_samples_split=NO_SPLIT, n_jobs=None)
        plain_fit()
    finally:
        forest.set_params(**settings)
    shares = [forest.estimators_[i::threads] for i in range(min(threads, forest.n_estimators))]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(partial(_grow, forest, *prepared), shares))
    return forest


def _prepare(forest: Any, threads: int, X: Any, y: Any) -> tuple[Any, Any, Any, Limits] | None:
    """The loops, the converted and the ranked input, and the limits. None if they do not serve."""
    X = check_array(X, accept_sparse="csc", dtype=np.float32, ensure_all_finite=False)
    y, classes = check_array(y, ensure_2d=False, dtype=None), np.empty(0)
    limits = Limits.of(forest, X.shape)
    seconds = forest.n_estimators * loading.tree_seconds(X, limits, overhead=False) / threads
    if y.shape != X.shape[:1] or not loading.may_pay(seconds - loading.ranking_seconds(X)):
        return None
    if is_classifier(forest):
        classes, y = np.unique(y, return_inverse=True)
    if not grower.is_proved_on([X], y[:, None], len(classes)):
        return None
    loops = loading.load(seconds)
    return loops and (loops, X, grower.RankedFold.of(X, y[:, None], len(classes), []), limits)


def _grow(
    forest: Any, loops: Any, X: Any, fold: grower.RankedFold, limits: Limits, trees: list[Any]
) -> None:
    growing, rng = grower.Grower(loops, fold, trees[0]), np.random.RandomState()
    bootstrap = Bootstrap(forest)
    for tree in trees:
        tree.min_samples_split = forest.min_samples_split
        weights = bootstrap.counts(tree.random_state)
        rng.seed(tree.random_state)
        if growing.grow(limits, weights, rng):
            tree.tree_ = growing.as_tree(tree.tree_)
        else:
            tree.fit(X, fold.targets.astype(np.float64), sample_weight=weights)
