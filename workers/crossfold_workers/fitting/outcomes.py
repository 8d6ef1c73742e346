"""Turns a fitted model, or the failure of its fit, into the outcome of a pair."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

from crossfold_workers.fitting.batch import Recipe
from crossfold_workers.fitting.stages import Stage
from crossfold_workers.job import Job
from crossfold_workers.messages import Failure, Notice, Outcome, Status
from crossfold_workers.scoring.predictor import Predictor
from crossfold_workers.scoring.scorers import Scoring


@dataclass(frozen=True)
class OutcomeMaker:
    """Makes the outcomes of the pairs on one fold. A pair's last stage holds what its fit cost."""

    job: Job
    fold: int
    take_notices: Callable[[], tuple[Notice, ...]]

    def failed(self, stage: Stage, recipe: Recipe, failure: Failure) -> Outcome:
        return self._outcome(stage, recipe, "error", failures=(failure,))

    def scored(
        self,
        stage: Stage,
        recipe: Recipe,
        model: Any,
        queries: Iterable[Any],
        scorings: Sequence[Scoring],
    ) -> Outcome:
        start, last = perf_counter(), recipe.steps[-1]
        if not len(self.job.folds[self.fold].test):
            return self._outcome(stage, recipe, "ok")
        scores: list[dict[str, float]] = []
        failures, predictions, score_time = [], None, 0.0
        for scoring, X in zip(scorings, queries, strict=True):
            predictor = Predictor(model, template=last.estimator)
            side, side_failures = scoring(predictor, X, last.default_formula)
            if not scores:
                score_time = perf_counter() - start
                predictions = self._keep(predictor, X, side_failures)
            scores.append(side)
            failures += side_failures
        return self._outcome(
            stage,
            recipe,
            "ok",
            scores=scores[0],
            train_scores=scores[1] if self.job.train_scores else None,
            score_time=score_time,
            failures=tuple(failures),
            predictions=predictions,
        )

    def _keep(self, model: Predictor, X: Any, failures: list[Failure]) -> Any:
        if self.job.keep is None:
            return None
        failure = X
        if not isinstance(X, Failure):
            try:
                return self.job.keep(model, X)
            except Exception as error:
                failure = Failure.of(error)
        if not failures:
            failures.append(replace(failure, metric="predictions"))
        return None

    def _outcome(self, stage: Stage, recipe: Recipe, status: Status, **fields: Any) -> Outcome:
        return Outcome(
            recipe.key,
            self.fold,
            status,
            fit_time=stage.seconds_alone,
            fit_share=stage.seconds,
            notices=stage.notices + self.take_notices(),
            **fields,
        )
