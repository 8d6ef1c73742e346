"""`RacingSearchCV`: a grid search whose problem has the race as its strategy."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from math import isqrt
from typing import Any

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from crossfold.api.problem import Call, Routed, with_keywords
from crossfold.api.results import time_columns
from crossfold.api.searches import GridSearchCV
from crossfold.runs.problem import Problem, Solution
from crossfold.search.engine.recipes import Planner
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold.search.strategies.halving import race_for
from crossfold.search.strategies.race import Race
from crossfold_workers.job import Metric
from crossfold_workers.messages import Outcome
from crossfold_workers.scoring.formulas import FORMULAS
from crossfold_workers.scoring.predictions import KeepPredictions


@with_keywords
class RacingSearchCV(GridSearchCV):
    """A grid search that drops candidates as soon as they cannot catch the leader.

    In `cv_results_`, folds that were not run have NaN, and so have the means over folds of a
    dropped candidate, which ranks last. The column `dropped` marks these. With several metrics,
    the race is on the one that `refit` names, or else on the first. With two or three large folds,
    some may be dropped after a fit on a part of the rows, and then have no score or time at all.

    It takes all the arguments of `GridSearchCV`, and has its attributes.

    Parameters
    ----------
    estimator : estimator
        The model or pipeline to tune.
    param_grid : dict or list of dicts
        The values to try for each parameter.
    %(keywords)s

    Examples
    --------
    >>> from crossfold import RacingSearchCV
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> search = RacingSearchCV(KNeighborsClassifier(), {"n_neighbors": [7, 115]}, n_jobs=1)
    >>> search.fit(X, y).cv_results_["dropped"].tolist()
    [False, True]
    """

    _streams = False

    def _problem(self, call: Call, X: Any, y: Any, routed: Routed) -> Problem:
        problem = super()._problem(call, X, y, routed)
        metric, targets = _with_formula(problem), problem.source.targets
        keep = None
        if (
            metric.formula in FORMULAS
            and targets.y.ndim == 1
            and set(metric.arguments) <= {"sample_weight"}
        ):  # Candidates can then be compared row by row.
            keep = KeepPredictions(targets.classes, [metric])
            if targets.groups is None and isinstance(self.cv, TimeSeriesSplit):
                n_rows = len(targets.y)
                targets = replace(targets, groups=np.arange(n_rows) // isqrt(n_rows))
        problem = replace(
            problem,
            source=replace(problem.source, targets=targets),
            job=replace(problem.job, keep=keep),
            metric=metric,
            strategy=Race(),
        )
        if self.error_score == "raise":  # A fit may fail on a part of the rows, and not on all.
            return problem
        strategy = race_for(problem.scoring(), problem.folds, len(problem.candidates))
        return replace(problem, strategy=strategy).with_extra_folds()

    def _choose(self, results: dict[str, Any], outcomes: Sequence[Outcome | None]) -> None:
        super()._choose(results, outcomes)
        if results["dropped"][self.best_index_]:
            raise ValueError(
                f"refit chose candidate {self.best_index_}, which the race dropped, so that its "
                "means are NaN. Pass over those, as with np.nanargmax in place of np.argmax."
            )

    def _tabulate(
        self, solution: Solution, outcomes: list[Outcome | None], names: list[str]
    ) -> dict[str, Any]:
        candidates, dropped = solution.state.candidates, solution.state.dropped
        nothing = dict.fromkeys(names, np.nan)
        blank = Outcome("", -1, "ok", nothing, nothing)
        # It would warn of the dropped candidates' means, which are meant to be NaN.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            results = super()._tabulate(solution, [o or blank for o in outcomes], names)
        not_run = np.array([outcome is None for outcome in outcomes])
        for name, column in time_columns([o or blank for o in outcomes]).items():
            times = np.ma.masked_array(column, not_run).reshape(len(candidates), -1)
            results[f"mean_{name}"] = times.mean(axis=1).filled(np.nan)
            results[f"std_{name}"] = times.std(axis=1).filled(np.nan)
        return results | {"dropped": np.array([candidate in dropped for candidate in candidates])}


def _with_formula(problem: Problem) -> Metric:
    """The ranking metric. An estimator's own `score` has a formula if all candidates share one."""
    if problem.metric.scorer is not None:
        return problem.metric
    recipes = Planner(problem.job, Fingerprint(), share=True).recipes(problem.candidates)
    formulas = {recipe.steps[-1].default_formula for recipe in recipes}
    return replace(problem.metric, formula=formulas.pop() if len(formulas) == 1 else None)
