"""`cross_validate`, `cross_val_score` and `cross_val_predict`."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import joblib
import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.model_selection import cross_val_predict as sklearn_predict
from sklearn.model_selection import cross_val_score as sklearn_score
from sklearn.model_selection import cross_validate as sklearn_validate
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from crossfold.api import nesting
from crossfold.api.problem import (
    Call,
    Routed,
    keeping_seeds,
    make_job,
    make_problem,
    named_scorers,
    route_to_scorers,
    with_keywords,
)
from crossfold.api.results import (
    metric_names,
    print_outcome,
    raise_if_fatal,
    report_failures,
    score_columns,
    time_columns,
)
from crossfold.api.searches import Search
from crossfold.credentials import hiding_credentials, note_credentials
from crossfold.models.candidates import Candidate, Model
from crossfold.runs.attempts import RunOptions
from crossfold.search.engine.engine import Engine
from crossfold.search.strategies.exhaustive import exhaustive
from crossfold_workers.fitting.stages import count_rows
from crossfold_workers.job import Fold
from crossfold_workers.messages import Outcome
from crossfold_workers.scoring.predictions import Answer, KeepAnswer


@with_keywords
@hiding_credentials()
@keeping_seeds
def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: float | str = np.nan,
    client: Any = None,
    out: str | os.PathLike[str] | None = None,
    fit_timeout: float | str | None = None,
    share: bool = True,
) -> dict[str, Any]:
    """Scores and times on each fold, computed on Dask.

    It takes all the arguments of `sklearn.model_selection.cross_validate`.

    Parameters
    ----------
    estimator : estimator
        The model or pipeline to fit on each fold. A search gives nested cross-validation.
    X, y : array-like
        The features and the target.
    %(keywords)s

    Returns
    -------
    dict of ndarray
        scikit-learn's keys, each with a value for every fold.

    Examples
    --------
    >>> from crossfold import cross_validate
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> sorted(cross_validate(KNeighborsClassifier(), X, y, n_jobs=1))
    ['fit_time', 'score_time', 'test_score']
    """
    validation = _Validation.checked(sklearn_validate, locals())
    outcomes = validation.evaluate(scoring, return_estimator, train_scores=return_train_score)
    results: dict[str, Any] = {**time_columns(outcomes)}
    if return_estimator:
        results["estimator"] = [
            nesting.restored(estimator, o.model) if o.status == "ok" else clone(estimator)
            for o in outcomes
        ]
    if return_indices:
        train, test = zip(*((fold.train, fold.test) for fold in validation.folds), strict=True)
        results["indices"] = {"train": train, "test": test}
    names = metric_names(outcomes, list(named_scorers(estimator, scoring)))
    return results | score_columns(outcomes, names, return_train_score, error_score)


@with_keywords
@hiding_credentials()
@keeping_seeds
def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str | None = "2*n_jobs",
    error_score: float | str = np.nan,
    client: Any = None,
    out: str | os.PathLike[str] | None = None,
    fit_timeout: float | str | None = None,
    share: bool = True,
) -> Any:
    """The score on each fold, computed on Dask.

    It takes all the arguments of `sklearn.model_selection.cross_val_score`.

    Parameters
    ----------
    estimator : estimator
        The model or pipeline to fit on each fold. A search gives nested cross-validation.
    X, y : array-like
        The features and the target.
    %(keywords)s

    Returns
    -------
    ndarray of shape (n_folds,)
        The scores, in the order of the folds.

    Examples
    --------
    >>> from crossfold import cross_val_score
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> cross_val_score(KNeighborsClassifier(), X, y, cv=3, n_jobs=1).round(2).tolist()
    [0.98, 0.98, 0.98]
    """
    outcomes = _Validation.checked(sklearn_score, locals()).evaluate({"score": scoring})
    return score_columns(outcomes, ["score"], False, error_score)["test_score"]


@with_keywords
@hiding_credentials()
@keeping_seeds
def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str | None = "2*n_jobs",
    method: str = "predict",
    client: Any = None,
    out: str | os.PathLike[str] | None = None,
    fit_timeout: float | str | None = None,
    share: bool = True,
) -> Any:
    """Out-of-fold predictions, computed on Dask.

    It takes all the arguments of `sklearn.model_selection.cross_val_predict`.

    Parameters
    ----------
    estimator : estimator
        The model or pipeline to fit on each fold. A search gives nested cross-validation.
    X, y : array-like
        The features and the target.
    %(keywords)s

    Returns
    -------
    ndarray
        For each row, the prediction of the model that was not trained on it.

    Examples
    --------
    >>> from crossfold import cross_val_predict
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> cross_val_predict(KNeighborsClassifier(), X, y, n_jobs=1)[[0, 50, 100]].tolist()
    [0, 1, 2]
    """
    validation = _Validation.checked(sklearn_predict, locals())
    rows = np.arange(count_rows(validation.X) or 0)
    tested = np.concatenate([fold.test for fold in validation.folds])
    if not np.array_equal(np.sort(tested), rows):
        raise ValueError("cross_val_predict only works for partitions")
    if method != "predict" and y is not None:
        validation = replace(validation, y=np.apply_along_axis(_codes, 0, np.asarray(validation.y)))
    keep = KeepAnswer(method, storable=out is not None)
    replay = _Replay(keep.read(o.predictions) for o in validation.evaluate({}, keep=keep))
    # scikit-learn puts the answers in order, and makes room for classes that a fold lacked.
    with joblib.parallel_config(backend="sequential"):
        splits = ((rows[:0], fold.test) for fold in validation.folds)
        return sklearn_predict(replay, rows, validation.y, cv=splits, method=method)


@dataclass(frozen=True)
class _Validation:
    """The checked arguments that the three functions have in common."""

    estimator: Any
    X: Any
    y: Any
    folds: list[Fold]
    routed: Routed
    call: Call
    verbose: int

    @classmethod
    def checked(cls, original: Callable[..., Any], arguments: dict[str, Any]) -> Self:
        """From all the arguments of our counterpart of `original`."""
        given = dict(arguments)
        ours = {name: given.pop(name) for name in ("client", "out", "fit_timeout", "share")}
        note_credentials(given["estimator"], given.get("scoring"))
        with suppress(_Accepted):
            original(**given | {"cv": _StopAtSplit(given["cv"])})
        if ours["client"] is None and isinstance(given["estimator"], Search):
            ours["client"] = given["estimator"].client
        options = RunOptions.from_keywords(n_jobs=given["n_jobs"], **ours)
        call = Call(options, given.get("error_score", "raise"))
        estimator, (X, y) = given["estimator"], indexable(given["X"], given["y"])
        cv = check_cv(given["cv"], y, classifier=is_classifier(estimator))
        routed, n_rows = _route(cv, given), count_rows(X) or 0
        with call.repeatable():
            folds = [Fold.of(train, test, n_rows) for train, test in cv.split(X, y, **routed.split)]
        if not folds:
            raise ValueError("No fits were performed. Was the CV iterator empty?")
        return cls(estimator, X, y, folds, routed, call, given["verbose"])

    def evaluate(self, scoring: Any, models: bool = False, **options: Any) -> list[Outcome]:
        """An outcome for each fold, with failures raised or warned of."""
        estimator = (
            nesting.accelerated(self.estimator) if self.call.options.share else self.estimator
        )
        job, model = make_job(estimator, self.X, self.y, [], scoring, self.routed, **options)
        job = replace(job, folds=self.folds)
        wanted = _clone_for_folds(estimator, model, len(self.folds))
        if self.call.options.share and not models and len(wanted) == 1:
            left = nesting.take_apart(self.call, estimator, job, self.routed)
            job, wanted = left or (job, wanted)
        show = partial(print_outcome, self.verbose, len(self.folds))
        with self.call.attempt(make_problem(job, list(wanted)), show) as attempt:
            engine = attempt.engine
            outcomes = _fit(engine, wanted, show) if models else _score(engine, wanted)
        for outcome in outcomes:
            raise_if_fatal(outcome, self.call.error_score)
        report_failures(outcomes, self.call.error_score)
        return outcomes


def _clone_for_folds(estimator: Any, first: Model, n_folds: int) -> nesting.FoldsByCandidate:
    """scikit-learn clones for each fold. That matters where each clone draws a seed of its own."""
    clones = (replace(first, estimator=clone(estimator)) for _ in range(1, n_folds))
    second = next(clones, first)
    if _seeds(second.estimator) == _seeds(first.estimator):
        return {Candidate(first, {}, {}): range(n_folds)}
    return {Candidate(model, {}, {}): [i] for i, model in enumerate((first, second, *clones))}


def _seeds(estimator: Any) -> list[Any]:
    params = estimator.get_params(deep=True) if hasattr(estimator, "get_params") else {}
    return [v for k, v in params.items() if k.endswith("random_state") and isinstance(v, Integral)]


def _fit(
    engine: Engine, wanted: nesting.FoldsByCandidate, show: Callable[[Candidate, Outcome], None]
) -> list[Outcome]:
    outcomes = []
    for candidate, folds in wanted.items():
        for outcome in engine.fit(candidate, folds):
            show(candidate, outcome)
            outcomes.append(outcome)
    return outcomes


def _score(engine: Engine, wanted: nesting.FoldsByCandidate) -> list[Outcome]:
    results = engine.run(*(exhaustive([candidate], folds) for candidate, folds in wanted.items()))
    return [
        replace(outcome, predictions=kept)
        for candidate, folds in wanted.items()
        for fold, kept in zip(folds, results.predictions(candidate, folds), strict=True)
        if (outcome := results.outcome(candidate, fold))
    ]


def _route(cv: Any, given: dict[str, Any]) -> Routed:
    estimator, params = given["estimator"], given["params"] or {}
    if not get_config()["enable_metadata_routing"]:
        return Routed(params, {"groups": given["groups"]}, {})
    consumers = {"split": cv, "fit": estimator}
    if "scoring" in given:
        consumers["score"] = check_scoring(estimator, given["scoring"])
    router = MetadataRouter(owner="cross_validate")
    for method, consumer in consumers.items():
        mapping = MethodMapping().add(caller="fit", callee=method)
        router.add(**{method: consumer}, method_mapping=mapping)
    routed = process_routing(router, "fit", **params)
    score = {}
    if "scoring" in given:
        scorers = named_scorers(estimator, given["scoring"])
        score = route_to_scorers(scorers, routed["score"]["score"])
        score.setdefault("score", score.get("", {}))  # The name in `cross_val_score`.
    return Routed(routed["fit"]["fit"], routed["split"]["split"], score)


class _Accepted(Exception):
    """Raised to leave scikit-learn's function once it has found no fault in its arguments."""


@dataclass(frozen=True)
class _StopAtSplit:
    """A splitter with which scikit-learn's function checks its arguments and fits nothing."""

    cv: Any

    def split(self, *data: Any, **metadata: Any) -> Any:
        raise _Accepted

    get_n_splits = split

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.cv)


def _codes(labels: Any) -> Any:
    return np.unique(labels, return_inverse=True)[1]


class _Replay(BaseEstimator):  # type: ignore[misc]
    """An estimator each of whose fits moves on to the next fold's answer."""

    def __init__(self, answers: Iterator[Answer]) -> None:
        self.answers = answers

    def __sklearn_clone__(self) -> Self:
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        self.predictions_, self.classes_ = next(self.answers)
        return self

    def predict(self, X: Any) -> Any:
        return self.predictions_

    predict_proba = predict_log_proba = decision_function = predict
