"""Starts the leader's refit on an idle slot while the last folds run.

Whether a slot falls idle is a matter of timing, so this is only done where the model is the same
either way.
"""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossfold.cluster.settings import BackendSettings
from crossfold.models.candidates import Candidate
from crossfold.runs.problem import Problem
from crossfold.search.engine.engine import Engine, Progress
from crossfold.search.strategies.base import SearchState
from crossfold_workers.fitting.plain import configure, is_forest
from crossfold_workers.job import Fold
from crossfold_workers.pipelines import walk

SHORTEST_FIT = 0.1
"""Seconds. Sending a quicker fit's model back would take what starting early saves."""
MOST_PAIRS = 10_000
"""Finding the leader reads every score, and with more the refit is a small part of the time."""
MOST_COLUMNS = 1000
"""libsvm and liblinear give BLAS one row at a time. It divides far longer ones among threads."""

_TREES = ("sklearn.tree._classes", "sklearn.ensemble._gb", "sklearn.ensemble._weight_boosting")
_ROW_BY_ROW = ("sklearn.svm._classes", "sklearn.linear_model._logistic")


class EarlyRefit:
    """Follows a search's scores, and keeps the engine's early fit on the candidate that leads."""

    def __init__(self, problem: Problem, backend: BackendSettings) -> None:
        folds = list(problem.job.folds)
        if problem.refit == "caller":
            folds.append(Fold.for_refit(folds[0].n_rows))
        self.job = replace(problem.job, folds=folds)
        """The problem's, with a fold of all rows if it had none."""
        self.fold = max(at for at, fold in enumerate(folds) if not len(fold.test))
        self._problem, self._backend = problem, backend
        self._seen, self._is_worthwhile = 0, False

    def follow(self, engine: Engine, progress: Progress, state: SearchState) -> None:
        if not self._is_worthwhile:
            self._is_worthwhile = any(each.fit_time >= SHORTEST_FIT for _, each in progress.news)
        if not self._is_worthwhile or progress.done == self._seen or not engine.ends_with_idle_slot:
            return
        self._seen, results = progress.done, engine.results
        candidates = [each for each in state.candidates if each not in state.dropped]
        if len(candidates) * len(state.folds) > MOST_PAIRS:
            return
        at = leader(results.scores(candidates, state.folds, self._problem.metric.name))
        suits = at is not None and self._suits(engine, candidates[at], state)
        engine.fit_early(candidates[at] if at is not None and suits else None, self.fold)

    def _suits(self, engine: Engine, candidate: Candidate, state: SearchState) -> bool:
        outcomes = list(filter(None, engine.results.outcomes(candidate, state.folds)))
        if any(each.failures or each.fit_time < SHORTEST_FIT for each in outcomes):
            return False
        model = configure(candidate.model.estimator, candidate.params)
        if self._problem.refit == "caller":
            # A warning has to be given in the caller's process.
            return not any(each.notices for each in outcomes) and _is_as_here(model, self._problem)
        # As a task it is the same task early or late. It must need only the one idle core.
        *_, (_, last) = walk(model)
        return _uses_one_core(last) if self._backend.local else not is_forest(last)


def may_refit_early(problem: Problem, backend: BackendSettings) -> bool:
    """Whether some candidate might. Slots are only counted right if each fit takes just one."""
    models = {candidate.model for candidate in problem.candidates}
    if problem.simplest or problem.source.in_passes or backend.this_process:
        return False
    if problem.refit == "caller":  # Another machine's processor may round differently.
        modules = {type(model.estimator).__module__ for model in models}
        return backend.local and modules <= {*_TREES, *_ROW_BY_ROW}
    return problem.refit == "task" and not any(m.threads or m.resources for m in models)


def leader(scores: NDArray[np.float64]) -> int | None:
    """The row that is likely to have the best mean, where NaN is a score still to come.

    Folds differ more than candidates do, so each row is compared with the best of the fullest rows
    on the folds that both have.
    """
    known = np.isfinite(scores)
    if not known.any():
        return None
    counts, totals = known.sum(axis=1), np.where(known, scores, 0).sum(axis=1)
    best = np.argmax(np.where(counts == counts.max(), totals, -np.inf))
    common = known & known[best]
    gaps = np.subtract(scores, scores[best], out=np.zeros_like(scores), where=common).sum(axis=1)
    shared = common.sum(axis=1)
    return int(np.argmax(np.where(shared > 0, gaps / np.maximum(shared, 1), -np.inf)))


def _uses_one_core(model: Any) -> bool:
    known = type(model).__module__ in (*_TREES, *_ROW_BY_ROW)
    return known and getattr(model, "solver", "liblinear") == "liblinear"


def _is_as_here(model: Any, problem: Problem) -> bool:
    """Whether a fit process makes the model that the caller's would, with nothing else to see."""
    if not _uses_one_core(model) or problem.job.metadata or hasattr(model, "_skl_callbacks"):
        return False
    settings = model.get_params()
    shape: tuple[int, ...] = getattr(problem.job.X, "shape", ())
    return (
        (type(model).__module__ in _TREES or (len(shape) == 2 and shape[1] <= MOST_COLUMNS))
        and all(value is None or isinstance(value, str | Real) for value in settings.values())
        # With no seed, it draws from the caller's generator.
        and isinstance(settings.get("random_state"), Integral)
        and not settings.get("verbose")
    )
