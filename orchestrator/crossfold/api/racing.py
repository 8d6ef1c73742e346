"""`RacingSearchCV`."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from math import isqrt
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import TimeSeriesSplit

from crossfold.api import problem, tables
from crossfold.api.searches import EXTRA_KEYWORDS, GridSearchCV
from crossfold.api.session import Session
from crossfold.models.candidates import Candidate
from crossfold.search.engine.engine import Engine
from crossfold.search.engine.recipes import Planner
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold.search.strategies.race import Race
from crossfold.search.strategies.score_table import ScoreTable
from crossfold.search.strategies.state import SearchState
from crossfold_workers.job import Job, Metric
from crossfold_workers.messages import Outcome
from crossfold_workers.scoring.formulas import FORMULAS
from crossfold_workers.scoring.predictions import KeepPredictions


class RacingSearchCV(GridSearchCV):
    __doc__ = (
        """A grid search that drops candidates as soon as they cannot catch the leader.

    In `cv_results_`, folds that were not run have NaN, and so have the means over folds of a
    dropped candidate, which ranks last. The column `dropped` marks these. With several metrics,
    the race is on the one that `refit` names, or else on the first."""
        + EXTRA_KEYWORDS
    )

    _streams = False

    def _prepare(
        self, session: Session, X: Any, y: Any, routed: problem.Routed
    ) -> tuple[Job, list[Candidate]]:
        job, candidates = super()._prepare(session, X, y, routed)
        board = self._scoreboard(job, candidates, routed)
        self._state = SearchState(board, range(len(job.folds)), candidates)
        keep = KeepPredictions(board.classes, [board.metric]) if board.has_predictions else None
        return replace(job, keep=keep), candidates

    def _scoreboard(
        self, job: Job, candidates: list[Candidate], routed: problem.Routed
    ) -> ScoreTable:
        metric = self._racing_metric(job, candidates)
        y, weights = np.asarray(job.y), metric.arguments.get("sample_weight")
        by_row = (
            metric.formula in FORMULAS
            and y.ndim == 1
            and set(metric.arguments) <= {"sample_weight"}
        )
        blocks = None
        if (groups := routed.split.get("groups")) is not None:
            blocks = np.unique(np.asarray(groups), return_inverse=True)[1]
        elif by_row and isinstance(self.cv, TimeSeriesSplit):
            blocks = np.arange(len(y)) // isqrt(len(y))
        return ScoreTable(
            job.folds,
            metric,
            y,
            classes=np.unique(y) if y.ndim == 1 and is_classifier(self.estimator) else None,
            weights=None if weights is None else np.asarray(job.metadata[weights], dtype=float),
            blocks=blocks,
            has_predictions=by_row,
            seed=0,
        )

    def _racing_metric(self, job: Job, candidates: list[Candidate]) -> Metric:
        metric = next((each for each in job.metrics if each.name == self.refit), job.metrics[0])
        if metric.scorer is None:
            recipes = Planner(job, Fingerprint(), share=True).recipes(candidates)
            formulas = {recipe.steps[-1].default_formula for recipe in recipes}
            return replace(metric, formula=formulas.pop() if len(formulas) == 1 else None)
        if callable(self.scoring) and isinstance(self.refit, str):  # It gives a dict of scores.
            return replace(metric, name=self.refit)
        return metric

    def _search(self, engine: Engine, candidates: list[Candidate], folds: range) -> None:
        results = engine.run(Race().search(self._state))
        if self.out is not None:
            from crossfold.runs.store.result_store import RunStore
            from crossfold.runs.store.standing import store_standing

            assert isinstance(results.keeper, RunStore)
            store_standing(results.keeper, results, self._state)

    def _choose(self, results: dict[str, Any], outcomes: Sequence[Outcome | None]) -> None:
        super()._choose(results, outcomes)
        if results["dropped"][self.best_index_]:
            raise ValueError(
                f"refit chose candidate {self.best_index_}, which the race dropped, so that its "
                "means are NaN. Pass over those, as with np.nanargmax in place of np.argmax."
            )

    def _tabulate(
        self, candidates: list[Candidate], outcomes: list[Outcome | None], names: list[str]
    ) -> dict[str, Any]:
        dropped = self._state.dropped
        del self._state  # It holds the labels, which a pickled search should not.
        nothing = dict.fromkeys(names, np.nan)
        blank = Outcome("", -1, "ok", nothing, nothing)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "One or more of the .* scores are non-finite")
            results = super()._tabulate(candidates, [o or blank for o in outcomes], names)
        not_run = np.array([outcome is None for outcome in outcomes])
        for name, column in tables.time_columns([o or blank for o in outcomes]).items():
            times = np.where(not_run, np.nan, column).reshape(len(candidates), -1)
            results[f"mean_{name}"] = np.nanmean(times, axis=1)
            results[f"std_{name}"] = np.nanstd(times, axis=1)
        return results | {"dropped": np.array([candidate in dropped for candidate in candidates])}
