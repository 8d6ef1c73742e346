"""Records the CPU time of a search's fits on its first fold, for `simulation.py` to replay."""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from time import process_time
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid, ParameterSampler, check_cv
from sklearn.utils import _safe_indexing
from threadpoolctl import threadpool_limits

from crossfold.api.problem import Routed, make_job, make_problem
from crossfold.models.candidates import Candidate
from crossfold.runs.problem import Problem
from crossfold.search.engine.plan import families
from crossfold.search.engine.recipes import Planner
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold_workers import spare_cores
from crossfold_workers.fitting.batch import Batch, Recipe
from crossfold_workers.fitting.evaluation import Workspace
from crossfold_workers.fitting.plain import configure, fit_on_cores, is_forest
from crossfold_workers.messages import Began, Message, Outcome
from crossfold_workers.shortcuts.models.ranked import loading
from searches.definition import Search


@dataclass
class Fit:
    """A fit of the last step, which no task can leave half done."""

    candidates: list[int] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    """Until each candidate's outcome, from the one before."""
    tree_seconds: float = 0.0
    """The part of them that went to trees, which spare cores can share."""
    trees: int = 0


@dataclass
class FitTimes:
    """What one fold of a search takes. Candidates are given by their position."""

    plain: list[float]
    """For each candidate, scikit-learn's fit and score."""
    scores: list[float]
    steps: list[list[float]]
    """For each candidate, each of its steps but the last."""
    fits: list[Fit]
    plain_refit: float
    refit: float
    refit_trees: int


def problem_of(search: Search) -> Problem:
    """The search as the library sees it, with no fold yet for the refit."""
    choices = ParameterGrid(search.grid or {})
    if search.n_iter:
        choices = ParameterSampler(search.grid, search.n_iter, random_state=0)
    cv = check_cv(search.cv, search.y, classifier=is_classifier(search.model))
    splits, nothing = cv.split(search.X, search.y), Routed({}, {}, {})
    job, model = make_job(search.model, search.X, search.y, splits, search.scoring, nothing)
    return make_problem(job, [Candidate(model, each, each) for each in choices])


def recipes_of(problem: Problem) -> list[Recipe]:
    return Planner(problem.job, Fingerprint(), share=True).recipes(problem.candidates)


def record(search: Search) -> FitTimes:
    loading.load(math.inf)  # Part of start-up, which is not simulated.
    problem = problem_of(search)
    recipes = recipes_of(problem)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        trace = _Trace(recipes)
        with patch.object(spare_cores, "in_order", trace.timed_trees):
            batch = Batch(tuple(families(0, recipes)))
            Workspace(problem.job).evaluate(batch, trace.receive, {}, trace.between_fits)
        scores = [trace.scores[recipe.key][problem.metric.name] for recipe in recipes]
        plain = [_plain_seconds(search, problem, each) for each in problem.candidates]
        refits = _refit_seconds(search, problem.candidates[int(np.argmax(scores))])
    fits = [fit for fit in trace.fits if fit.candidates]
    times = FitTimes(plain, scores, trace.step_seconds(), fits, *refits)
    return times if search.grid else replace(times, plain_refit=0.0, refit=0.0)


def _plain_seconds(search: Search, problem: Problem, candidate: Candidate) -> float:
    start, fold = process_time(), problem.job.folds[0]
    train, test = (
        [_safe_indexing(part, rows) for part in (search.X, search.y)]
        for rows in (fold.train, fold.test)
    )
    model = configure(search.model, candidate.params).fit(*train)
    check_scoring(model, search.scoring)(model, *test)
    return process_time() - start


def _refit_seconds(search: Search, winner: Candidate) -> tuple[float, float, int]:
    """scikit-learn's, ours, and the number of trees if ours spreads a forest over the cores."""
    start = process_time()
    model = configure(search.model, winner.params).fit(search.X, search.y)
    plain = process_time() - start
    last = model[-1] if hasattr(model, "steps") else model
    if not is_forest(last):
        return plain, plain, 0
    start = process_time()
    fit_on_cores(configure(search.model, winner.params), (search.X, search.y), {}, 1, share=True)
    return plain, process_time() - start, last.n_estimators


class _Trace:
    """Divides a task's CPU time among its fits, by the messages that it sends."""

    def __init__(self, recipes: Sequence[Recipe]) -> None:
        self.fits, self.scores = [Fit()], {}
        self._recipes, self._positions = recipes, {r.key: at for at, r in enumerate(recipes)}
        self._steps_of: dict[str, set[str]] = defaultdict(set)
        for step in (step for recipe in recipes for step in recipe.steps[:-1]):
            for node in step.path:
                self._steps_of[node].add(step.key)
        self._step_seconds: dict[str, float] = defaultdict(float)
        self._node, self._unclaimed, self._lap = "", 0.0, process_time()

    def receive(self, message: Message) -> None:
        seconds, self._lap = process_time() - self._lap, process_time()
        steps = self._steps_of.get(self._node, ())
        for key in steps:
            self._step_seconds[key] += seconds / len(steps)
        self._unclaimed += 0 if steps else seconds
        if isinstance(message, Began):
            self._node = message.node
        elif isinstance(message, Outcome):
            self.scores[message.candidate] = message.scores
            self.fits[-1].candidates.append(self._positions[message.candidate])
            self.fits[-1].seconds.append(self._unclaimed)
            self._unclaimed = 0.0

    def between_fits(self) -> bool:
        if self.fits[-1].candidates:
            self.fits.append(Fit())
        return False

    def timed_trees(self, work: Callable[[Any], Any], parts: Iterable[Any]) -> Iterator[Any]:
        for part in parts:
            start = process_time()
            result = work(part)
            self.fits[-1].tree_seconds += process_time() - start
            self.fits[-1].trees += 1
            yield result

    def step_seconds(self) -> list[list[float]]:
        return [[self._step_seconds[s.key] for s in recipe.steps[:-1]] for recipe in self._recipes]
