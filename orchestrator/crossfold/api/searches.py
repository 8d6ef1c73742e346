"""`GridSearchCV` and `RandomizedSearchCV`.

They inherit what happens after the search (prediction, tags, routing) from scikit-learn's.
"""

import numbers
import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.callback import with_callbacks
from sklearn.model_selection import ParameterGrid, ParameterSampler, check_cv
from sklearn.utils import get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from crossfold.api.callbacks import SearchTasks, callbacks_of, watched
from crossfold.api.problem import (
    Call,
    Params,
    Routed,
    check_parameter_names,
    keeping_seeds,
    make_job,
    make_problem,
    named_scorers,
    ranking_metric,
    route_search,
    with_keywords,
)
from crossfold.api.results import (
    cv_results,
    metric_names,
    print_outcome,
    report_failures,
    score_columns,
    time_columns,
)
from crossfold.cluster.backend import Backend
from crossfold.credentials import hiding_credentials, note_credentials
from crossfold.models.candidates import Candidate
from crossfold.runs.attempts import RunOptions
from crossfold.runs.problem import Problem, Solution
from crossfold.search.statistics.score_table import ScoreTable
from crossfold_workers.copies import PrivateCopies
from crossfold_workers.fitting.plain import configure, fit_on_cores
from crossfold_workers.messages import Outcome, Saving

_MOST_VALUES_HELD = 5_000_000


class _LazyDoubts:
    """The doubts about a search's score, which are looked for only if it is shown or stored.

    It refers to the data until then, unless that is large. Copies and pickles leave it behind.
    """

    def __init__(self, problem: Problem) -> None:
        job, estimator = problem.job, problem.candidates[0].model.estimator
        task = "classification" if problem.source.targets.classify else "regression"
        folds = [job.folds[at] for at in problem.folds]
        is_kernel = get_tags(estimator).input_tags.pairwise
        # A slice is spared what the user later does to the table.
        X, y = (e.iloc[:] if isinstance(e, pd.DataFrame | pd.Series) else e for e in (job.X, job.y))
        self._question: Any = None if is_kernel else (X, y, folds, task)
        self._found: list[str] = []
        has_size = isinstance(X, np.ndarray | pd.DataFrame | pd.Series) or sparse.issparse(X)
        if has_size and X.size > _MOST_VALUES_HELD:
            self()

    def __call__(self) -> list[str]:
        if self._question is not None:
            from crossfold.data.folds.doubts import find_doubts

            self._found, self._question = find_doubts(*self._question), None
        return self._found

    def __getstate__(self) -> dict[str, Any]:
        return {"_question": None, "_found": self._found}


class Search(model_selection.GridSearchCV.__base__):  # type: ignore[misc]
    """The base of the search classes, which has their `fit`."""

    _streams = True

    @hiding_credentials()
    @keeping_seeds
    @with_callbacks  # type: ignore[untyped-decorator]
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search, and refit the best candidate. The arguments are scikit-learn's."""
        note_credentials(self.get_params(deep=False) | {"client": None, "cv": None})
        self._validate_params()
        scorers = named_scorers(self.estimator, self.scoring)
        self._check_refit_names(list(scorers))
        options = RunOptions.from_keywords(
            out=self.out,
            n_jobs=self.n_jobs,
            client=self.client,
            fit_timeout=self.fit_timeout,
            share=self.share,
        )
        call = Call(options, self.error_score)
        streamed = None
        if hasattr(type(X), "to_delayed"):
            from crossfold.api.streaming import stream_or_load

            streamed, (X, y, params) = stream_or_load(self, call, scorers, X, y, params)
        if streamed:
            problem = streamed
            self.n_splits_ = len(problem.folds)
        else:
            X, y = indexable(X, y)
            routed = route_search(self, scorers, params)
            problem = self._problem(call, X, y, routed)
        tasks = SearchTasks(self, X, y, params.get("sample_weight"))
        results, refitted = self._evaluate(call, problem, list(scorers), tasks)
        if self.refit and streamed:
            from crossfold.api.streaming import refit

            with tasks.refitting():
                self._keep_best(*refit(call, problem, problem.candidates[self.best_index_]))
        elif refitted:
            self._keep_best(refitted.model, refitted.fit_time)
        elif self.refit:
            best = configure(problem.candidates[0].model.estimator, self.best_params_)
            with tasks.refitting(best):
                own = PrivateCopies()
                self._refit(best, own.of(X), own.of(y), own.of_params(routed.fit))
        self.scorer_ = scorers.get("", scorers)
        self.cv_results_ = results
        tasks.end()
        return self

    def savings(self) -> dict[str, Saving]:
        """For each kind of sharing in the last `fit`, the `pairs` served and the `fits` taken.

        A shortcut that left pairs to plain fits also has `declined`: their number for each reason.
        """
        check_is_fitted(self)
        return getattr(self, "_savings", {})

    @property
    def _repr_html_(self) -> Callable[[], str]:
        diagram = super()._repr_html_
        return lambda: self._ranking_html() + str(diagram())

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)
        if "text/html" in bundle:
            bundle["text/html"] = self._ranking_html() + bundle["text/html"]
        return bundle

    def _ranking_html(self) -> str:
        from crossfold.runs.report.notebook import cautions_html, search_table

        if not hasattr(self, "cv_results_"):
            return ""
        doubts = self._doubts() if hasattr(self, "_doubts") else []
        return cautions_html([], doubts) + search_table(self.cv_results_, self.refit)

    def _parameter_sets(self) -> Iterable[dict[str, Any]]:
        raise NotImplementedError

    def _problem(self, call: Call, X: Any, y: Any, routed: Routed) -> Problem:
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        self.n_splits_ = cv.get_n_splits(X, y, **routed.split)
        with call.repeatable():
            choices = list(self._parameter_sets())
        with call.repeatable():
            splits = cv.split(X, y, **routed.split)
            job, model = make_job(
                self.estimator,
                X,
                y,
                splits,
                self.scoring,
                routed,
                train_scores=self.return_train_score,
            )
        if len(job.folds) != self.n_splits_:
            raise ValueError(
                "cv.split and cv.get_n_splits return inconsistent results. "
                f"Expected {self.n_splits_} splits, got {len(job.folds)}"
            )
        if not (choices and job.folds):
            raise ValueError(
                "No fits were performed. Was the CV iterator empty? Were there no candidates?"
            )
        check_parameter_names(self.estimator, choices)
        job, candidates = watched(self, job, [Candidate(model, each, each) for each in choices])
        metric = ranking_metric(job, self.refit)
        return make_problem(job, candidates, metric, routed.split.get("groups"))

    def _evaluate(
        self, call: Call, problem: Problem, scorers: list[str], tasks: SearchTasks
    ) -> tuple[dict[str, Any], Outcome | None]:
        """Search and choose. Gives `cv_results_`, and the refit if an idle core has made it."""
        candidates, folds = problem.candidates, problem.folds
        if self.verbose > 0:
            print(
                f"Fitting {len(folds)} folds for each of {len(candidates)} candidates, "
                f"totalling {len(folds) * len(candidates)} fits"
            )

        def tell(candidate: Candidate, outcome: Outcome) -> None:
            print_outcome(self.verbose, len(folds), candidate, outcome)
            tasks.evaluated(candidate, outcome.fold)

        ranked_by = self.refit if isinstance(self.refit, str) else None
        info = replace(problem.info(), ranked_by=ranked_by, awaits_choice=bool(self.refit))
        self._doubts = _LazyDoubts(problem)
        if call.options.out is not None:
            info = replace(info, doubts=self._doubts())
        problem = replace(problem, job=tasks.begin_search(problem.job, candidates))
        if problem.job.callback_tasks:
            call = replace(call, options=replace(call.options, share=False))
        if self.refit and not callable(self.refit) and not callbacks_of(self):
            problem = replace(problem, refit="caller")
        with call.attempt(problem, tell, info) as attempt:
            solution = attempt.search()
            tasks.end_search()
            self._savings = attempt.engine.savings
            outcomes = [solution.results.outcome(c, fold) for c in candidates for fold in folds]
            report_failures(found := list(filter(None, outcomes)), self.error_score)
            names = metric_names(found, scorers)
            results = self._tabulate(solution, outcomes, names)
            self._check_refit_names(names)
            self.multimetric_ = names != [""]
            if self.refit or not self.multimetric_:
                self._choose(results, outcomes)
                best, metric = self.best_index_, ranked_by if ranked_by in names else names[0]
                mean, std = (
                    results[f"{k}_test_{metric or 'score'}"][best] for k in ("mean", "std")
                )
                if attempt.store:
                    position = list(solution.results.keys).index(candidates[best])
                    attempt.store.note_choice(position, mean, std)
            return results, attempt.early_refit(candidates[best]) if self.refit else None

    def _tabulate(
        self, solution: Solution, outcomes: list[Outcome | None], names: list[str]
    ) -> dict[str, Any]:
        found = list(filter(None, outcomes))
        scores = score_columns(found, names, self.return_train_score, self.error_score)
        choices = [dict(candidate.params) for candidate in solution.state.candidates]
        return cv_results(choices, time_columns(found), scores)

    def _check_refit_names(self, names: Sequence[str]) -> None:
        if list(names) == [""] or self.refit is False or callable(self.refit):
            return
        if self.refit not in names:
            raise ValueError(
                "For multi-metric scoring, the parameter refit must be set to a scorer key or a "
                f"callable to refit the best, or to False. The keys are {', '.join(names)}, and "
                f"{self.refit!r} was passed."
            )

    def _choose(self, results: dict[str, Any], outcomes: Sequence[Outcome | None]) -> None:
        if callable(self.refit):
            best = self.refit(results)
            if not isinstance(best, numbers.Integral):
                raise TypeError("best_index_ returned is not an integer")
            if not 0 <= int(best) < len(results["params"]):
                raise IndexError("best_index_ index out of range")
        else:
            metric = self.refit if self.multimetric_ else "score"
            # A numeric `error_score` can outrank real scores, but a failed candidate never wins.
            failed = np.array([not outcome or outcome.status != "ok" for outcome in outcomes])
            table = ScoreTable(results[f"mean_test_{metric}"][:, None], sklearn_rule=True)
            best = table.best(np.asarray(failed.reshape(-1, self.n_splits_).any(axis=1)))
            assert best is not None
            best = np.intp(best)  # As scikit-learn's.
            self.best_score_ = results[f"mean_test_{metric}"][best]
        self.best_index_ = best
        self.best_params_ = results["params"][best]

    def _refit(self, best: Any, X: Any, y: Any, params: Params) -> None:
        backend = Backend.for_n_jobs(self.n_jobs, self.client, None)
        start = time.perf_counter()
        data = (X,) if y is None else (X, y)
        fit_on_cores(best, data, params, backend.local_workers, self.share)
        self._keep_best(best, time.perf_counter() - start)

    def _keep_best(self, best: Any, seconds: float) -> None:
        self.best_estimator_, self.refit_time_ = best, seconds
        if hasattr(best, "feature_names_in_"):
            self.feature_names_in_ = best.feature_names_in_

    def _set_keywords(self, keywords: dict[str, Any]) -> None:
        self.__dict__.update({k: v for k, v in keywords.items() if k not in ("self", "__class__")})

    # A client is a live connection: clones share it, and pickles leave it behind.

    def __sklearn_clone__(self) -> Self:
        twin = type(self).__new__(type(self))
        twin.__dict__.update(vars(self), client=None)
        cloned: Self = super(Search, twin).__sklearn_clone__()
        cloned.client = self.client
        return cloned

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "client": None}


@with_keywords
class GridSearchCV(Search, model_selection.GridSearchCV):  # type: ignore[misc]
    """Exhaustive search over a grid of parameters, on Dask.

    It takes all the arguments of `sklearn.model_selection.GridSearchCV`, and has its attributes.

    Parameters
    ----------
    estimator : estimator
        The model or pipeline to tune.
    param_grid : dict or list of dicts
        The values to try for each parameter.
    %(keywords)s

    Examples
    --------
    >>> from crossfold import GridSearchCV
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 7]}, n_jobs=1)
    >>> search.fit(X, y).best_params_
    {'n_neighbors': 7}
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        client: Any = None,
        out: str | os.PathLike[str] | None = None,
        fit_timeout: float | str | None = None,
        share: bool = True,
    ) -> None:
        self._set_keywords(locals())

    def _parameter_sets(self) -> Iterable[dict[str, Any]]:
        return ParameterGrid(self.param_grid)  # type: ignore[no-any-return]


@with_keywords
class RandomizedSearchCV(Search, model_selection.RandomizedSearchCV):  # type: ignore[misc]
    """Search over parameters drawn at random, on Dask.

    It takes all the arguments of `sklearn.model_selection.RandomizedSearchCV`, and has its
    attributes.

    Parameters
    ----------
    estimator : estimator
        The model or pipeline to tune.
    param_distributions : dict or list of dicts
        For each parameter, a list of values or a SciPy distribution.
    n_iter : int, default=10
        The number of candidates to draw.
    %(keywords)s

    Examples
    --------
    >>> from crossfold import RandomizedSearchCV
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> space = {"n_neighbors": range(1, 30)}
    >>> search = RandomizedSearchCV(KNeighborsClassifier(), space, n_iter=3, n_jobs=1)
    >>> len(search.fit(X, y).cv_results_["params"])
    3
    """

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Any = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        client: Any = None,
        out: str | os.PathLike[str] | None = None,
        fit_timeout: float | str | None = None,
        share: bool = True,
    ) -> None:
        self._set_keywords(locals())

    def _parameter_sets(self) -> Iterable[dict[str, Any]]:
        distributions, seed = self.param_distributions, self.random_state
        return ParameterSampler(distributions, self.n_iter, random_state=seed)  # type: ignore[no-any-return]
