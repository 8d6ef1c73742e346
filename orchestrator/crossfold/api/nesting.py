"""Cross-validating a search: its inner fits on every outer fold, as one graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn import model_selection as sk
from sklearn.base import clone, is_classifier
from sklearn.utils import _safe_indexing

from crossfold.api import problem, tables
from crossfold.api.callbacks import callbacks_of
from crossfold.api.failures import report_failures
from crossfold.api.searches import GridSearchCV, RandomizedSearchCV
from crossfold.api.session import Session
from crossfold.models.candidates import Candidate, Model
from crossfold.search.strategies.exhaustive import exhaustive
from crossfold_workers.job import Fold, Job
from crossfold_workers.messages import Outcome

Plan = Mapping[Candidate, Sequence[int]]
"""Each candidate's folds. Together they are all the folds, in order."""

_OURS = {sk.GridSearchCV: GridSearchCV, sk.RandomizedSearchCV: RandomizedSearchCV}
_MOST_ROW_NUMBERS = 50_000_000
"""In all inner folds together. Beyond it, each search runs whole and makes its own."""


@dataclass(frozen=True)
class _Nest:
    choices: list[dict[str, Any]]
    folds: list[Fold]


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
    session: Session, search: Any, outer: Job, routed: problem.Routed
) -> tuple[Job, Plan] | None:
    """Runs the inner searches, and gives what is left: each outer fold's winner on that fold.

    None if this is no search, or if it has to run whole on each outer fold.
    """
    inspected = any(metric.inspects_model for metric in outer.metrics)
    if inspected or not _answers_as_its_winner(search):
        return None
    if outer.metadata and get_config()["enable_metadata_routing"]:
        return None
    try:
        scorers = problem.named_scorers(search.estimator, search.scoring)
        with session.repeatable():
            nests = _make_nests(search, outer, routed.fit.get("groups"))
    except Exception:  # The whole search fails in the same way, which counts as a failed fit.
        return None
    if nests is None:
        return None
    inner = problem.route_search(search, scorers, routed.fit)
    job, model = problem.make_job(search.estimator, outer.X, outer.y, [], search.scoring, inner)
    found = _evaluate(replace(session, error_score=np.nan), job, model, nests)
    if any(_search_fails(search, outcomes) for outcomes in found):
        return None
    name = "" if search.refit is True else search.refit
    winners = [_best(nest, outcomes, name) for nest, outcomes in zip(nests, found, strict=True)]
    # A search's own `score` method uses the metric that it ranks by.
    [own] = (replace(metric, arguments={}) for metric in job.metrics if metric.name == name)
    metrics = [m if m.scorer else replace(own, name=m.name) for m in outer.metrics]
    plan = {Candidate(model, best, best): [fold] for fold, best in enumerate(winners)}
    return replace(outer, metrics=metrics), plan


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


def _make_nests(search: Any, outer: Job, groups: Any) -> list[_Nest] | None:
    nests = []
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
        problem.check_parameter_names(own.estimator, choices)
        if not choices or not folds or len(folds) != n_splits:
            return None
        nests.append(_Nest(choices, folds))
    return nests


def _evaluate(
    session: Session, job: Job, model: Model, nests: Sequence[_Nest]
) -> list[list[Outcome]]:
    folds: list[Fold] = []
    rounds = []
    for nest in nests:
        candidates = [Candidate(model, choice, choice) for choice in nest.choices]
        rounds.append((candidates, range(len(folds), len(folds) + len(nest.folds))))
        folds += nest.folds
    everyone = [candidate for candidates, _ in rounds for candidate in candidates]
    with session.engine(replace(job, folds=folds), everyone) as engine:
        results = engine.run(*(exhaustive(*each) for each in rounds))
    return [
        [outcome for c in candidates for fold in inner if (outcome := results.outcome(c, fold))]
        for candidates, inner in rounds
    ]


def _search_fails(search: Any, outcomes: Sequence[Outcome]) -> bool:
    return (
        (search.error_score == "raise" and any(outcome.failures for outcome in outcomes))
        or all(outcome.status != "ok" for outcome in outcomes)
        or (search.refit is True and tables.metric_names(outcomes, [""]) != [""])
    )


def _best(nest: _Nest, outcomes: Sequence[Outcome], name: str) -> dict[str, Any]:
    report_failures(outcomes, np.nan)
    scores = tables.score_columns(outcomes, [name], False, np.nan)
    ranks = tables.cv_results(nest.choices, {}, scores)[f"rank_test_{name or 'score'}"]
    return nest.choices[int(ranks.argmin())]
