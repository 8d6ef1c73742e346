"""Cross-validating a search object: restates it as a problem with an inner search in each fold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn import model_selection as sk
from sklearn.base import clone, is_classifier
from sklearn.utils import _safe_indexing

from crossfold.api.callbacks import callbacks_of
from crossfold.api.problem import (
    Call,
    Routed,
    check_parameter_names,
    make_job,
    make_problem,
    named_scorers,
    ranking_metric,
    route_search,
)
from crossfold.api.results import metric_names, report_failures, warn_if_not_finite
from crossfold.api.searches import GridSearchCV, RandomizedSearchCV
from crossfold.models.candidates import Candidate, Model
from crossfold.runs.problem import InnerSearch, Problem, Solution
from crossfold_workers.job import Fold, Job
from crossfold_workers.messages import Outcome

FoldsByCandidate = Mapping[Candidate, Sequence[int]]
"""Each candidate's folds. Together they are all the folds, in order."""

_OURS = {sk.GridSearchCV: GridSearchCV, sk.RandomizedSearchCV: RandomizedSearchCV}
_MOST_ROW_NUMBERS = 50_000_000
"""In all inner folds together. Beyond it, each search runs whole and makes its own."""


_Drawn = tuple[list[dict[str, Any]], list[Fold]]
"""The parameter sets and the folds that a search draws within one outer fold."""


def accelerated(estimator: Any) -> Any:
    """Our search in the place of scikit-learn's, where the two are sure to choose alike."""
    if type(estimator) not in _OURS or not _is_ordinary(estimator):
        return estimator
    arguments = estimator.get_params(deep=False) | {"n_jobs": estimator.n_jobs or 1}
    return _OURS[type(estimator)](**arguments).set_callbacks(*callbacks_of(estimator))


def restored(original: Any, fitted: Any) -> Any:
    """A fitted estimator of the class that the caller gave."""
    if type(fitted) is type(original):
        return fitted
    twin = clone(original)
    vars(twin).update({name: value for name, value in vars(fitted).items() if name.endswith("_")})
    return twin


def take_apart(
    call: Call, search: Any, outer: Job, routed: Routed
) -> tuple[Job, FoldsByCandidate] | None:
    """Runs the inner searches, and gives what is left: each outer fold's winner on that fold.

    None if this is no search, or if it has to run whole on each outer fold.
    """
    if outer.inspects_models or not _answers_as_its_winner(search):
        return None
    if outer.metadata and get_config()["enable_metadata_routing"]:
        return None
    try:
        scorers = named_scorers(search.estimator, search.scoring)
        with call.repeatable():
            drawn = _draw_searches(search, outer, routed.fit.get("groups"))
    except Exception:  # The whole search fails in the same way, which counts as a failed fit.
        return None
    if drawn is None:
        return None
    inner = route_search(search, scorers, routed.fit)
    job, model = make_job(search.estimator, outer.X, outer.y, [], search.scoring, inner)
    problem = _inner_problem(job, model, drawn, search.refit)
    with replace(call, error_score=np.nan).attempt(problem) as attempt:
        solution = attempt.search()
    found = [_outcomes(solution, each) for each in problem.nested]
    if any(_search_fails(search, outcomes) for outcomes in found):
        return None
    for each, outcomes in zip(problem.nested, found, strict=True):
        report_failures(outcomes, np.nan)
        table = problem.scoring().table(solution.results, each.candidates, each.folds)
        warn_if_not_finite("test", table)
    # A search's own `score` method uses the metric that it ranks by.
    own = replace(problem.metric, arguments={})
    metrics = [m if m.scorer else replace(own, name=m.name) for m in outer.metrics]
    winners = {solution.inner_winners[each]: [fold] for fold, each in enumerate(problem.nested)}
    return replace(outer, metrics=metrics), winners


def _answers_as_its_winner(search: Any) -> bool:
    if type(search) not in _OURS.values() or not _is_ordinary(search):
        return False
    if callbacks_of(search):  # They follow one search at a time, to the end of its refit.
        return False
    if (search.out, search.fit_timeout, search.share, search.verbose) != (None, None, True, 0):
        return False
    if isinstance(search.scoring, list | tuple | set | dict):
        return isinstance(search.refit, str) and search.refit in search.scoring
    return search.refit is True


def _is_ordinary(search: Any) -> bool:
    # With a number as `error_score`, scikit-learn's may choose a candidate that failed.
    return str(search.error_score) in ("nan", "raise")


def _draw_searches(search: Any, outer: Job, groups: Any) -> list[_Drawn] | None:
    drawn = []
    for fold in outer.folds:
        own, rows = clone(search), fold.train
        X, y, within = (
            v if v is None else _safe_indexing(v, rows) for v in (outer.X, outer.y, groups)
        )
        cv = sk.check_cv(own.cv, y, classifier=is_classifier(own.estimator))
        n_splits = cv.get_n_splits(X, y, within)
        # Leave-one-out's closed forms need the search's rows to be all that there are.
        if n_splits == len(rows) or n_splits * len(rows) * len(outer.folds) > _MOST_ROW_NUMBERS:
            return None
        folds = [Fold.of(rows[a], rows[b], fold.n_rows) for a, b in cv.split(X, y, within)]
        choices = list(
            sk.ParameterGrid(own.param_grid)
            if isinstance(own, GridSearchCV)
            else sk.ParameterSampler(
                own.param_distributions, own.n_iter, random_state=own.random_state
            )
        )
        check_parameter_names(own.estimator, choices)
        if not choices or not folds or len(folds) != n_splits:
            return None
        drawn.append((choices, folds))
    return drawn


def _inner_problem(job: Job, model: Model, drawn: Sequence[_Drawn], refit: object) -> Problem:
    folds: list[Fold] = []
    nested = []
    for choices, own in drawn:
        candidates = [Candidate(model, choice, choice) for choice in choices]
        nested.append(InnerSearch(range(len(folds), len(folds) + len(own)), candidates, None))
        folds += own
    everyone = [candidate for each in nested for candidate in each.candidates]
    problem = make_problem(replace(job, folds=folds), everyone, ranking_metric(job, refit))
    return replace(problem, folds=range(0), nested=nested)


def _outcomes(solution: Solution, inner: InnerSearch) -> list[Outcome]:
    found = (solution.results.outcome(c, fold) for c in inner.candidates for fold in inner.folds)
    return list(filter(None, found))


def _search_fails(search: Any, outcomes: Sequence[Outcome]) -> bool:
    return (
        (search.error_score == "raise" and any(outcome.failures for outcome in outcomes))
        or all(outcome.status != "ok" for outcome in outcomes)
        or (search.refit is True and metric_names(outcomes, [""]) != [""])
    )
