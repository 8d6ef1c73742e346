"""What to expect of the winner, and what to compare it with."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crossfold.cluster.backend import Backend
from crossfold.cluster.streaming.baseline import RunningClassifier, RunningRegressor
from crossfold.models.candidates import Candidate
from crossfold.models.defaults import baseline
from crossfold.models.space import Grid
from crossfold.runs.preparation import Experiment
from crossfold.runs.selection import Table
from crossfold.search.engine.engine import Engine
from crossfold.search.engine.results import Results
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold.search.statistics.contributions import Loader
from crossfold.search.statistics.correction import corrected_estimate, within_bounds
from crossfold.search.statistics.parameters import on_grid_edge
from crossfold.search.statistics.results import Estimate, Withheld
from crossfold.search.statistics.ties import mean_scores
from crossfold.search.strategies.exhaustive import exhaustive
from crossfold.search.strategies.race import stages
from crossfold.search.strategies.score_table import ScoreTable
from crossfold.search.strategies.state import SearchState
from crossfold.spec.dimensions import Choice
from crossfold_workers.messages import Outcome
from crossfold_workers.scoring.predictor import Predictor
from crossfold_workers.scoring.scorers import Scoring

_MOST_BASELINE_FOLDS = 500


def estimate(
    experiment: Experiment, state: SearchState, results: Results, table: Table, winner: int
) -> Estimate | Withheld:
    if reason := experiment.method.no_estimate:
        return Withheld(f"{reason} {_remedy(experiment)}")
    if experiment.streams:
        found = _from_fold_scores(experiment, table)
    elif state.dropped:
        found = _of_favourites(state, results, _remedy(experiment))
    else:
        candidates, folds = state.candidates, state.folds
        found = _resample(
            state.board,
            table,
            lambda at: results.predictions(candidates[at], folds),
            folds,
        )
    # The correction is for the highest mean, and a simpler winner may lie below it.
    if (
        isinstance(found, Estimate)
        and (excess := found.value - float(table[winner].mean())) > 1e-12
    ):
        return Estimate(found.value - excess, found.low - excess, found.high - excess, found.method)
    return found


def _remedy(experiment: Experiment) -> str:
    if experiment.splits.test is None:
        return "Add `nested` or `test` to get one."
    return "The score on the test set needs no correction."


def _from_fold_scores(experiment: Experiment, table: Table) -> Estimate | Withheld:
    """A stream's folds are of fold numbers, so to resample its rows is to resample the folds."""
    # Without a formula, the interval is not widened to what so few rows could prove.
    board = replace(experiment.board, metric=replace(experiment.metric, formula=None))
    found = _resample(board, table, lambda _: None, experiment.folds)
    if isinstance(found, Withheld):
        return Withheld("A streamed search keeps only fold scores, so it needs 5 or more folds.")
    found = replace(found, method="bootstrap bias correction over folds, 95% interval")
    return within_bounds(found, experiment.metric, len(experiment.data))


def _of_favourites(state: SearchState, results: Results, remedy: str) -> Estimate | Withheld:
    """Score each fold by the candidate that led before its rows were seen.

    Resampling only the survivors would miss the luck that let them survive.
    """
    board, favourites = state.board, state.favourites
    seen, fresh = np.zeros(len(board.y), bool), []
    for stage in stages(board, state.folds):
        fresh += [f for f in stage if f in favourites and not seen[board.folds[f].test].any()]
        seen[np.concatenate([board.folds[fold].test for fold in stage])] = True
    if not fresh or board.is_pooled(fresh):
        return Withheld(
            "Candidates were dropped, and that can only be allowed for with folds that share no "
            f"rows and have a score each. {remedy}"
        )
    scores = np.hstack([board.table(results, [favourites[fold]], [fold]) for fold in fresh])
    kept = [results.predictions(favourites[fold], [fold])[0] for fold in fresh]
    found = _resample(board, scores, lambda _: kept, fresh)
    if isinstance(found, Withheld):
        return found
    return replace(found, method="each round's leader on rows not yet seen, 95% interval")


def _resample(
    board: ScoreTable, table: Table, load: Loader, folds: Sequence[int]
) -> Estimate | Withheld:
    return corrected_estimate(
        table,
        load if board.has_predictions else None,
        metric=board.metric,
        y=board.y,
        classes=board.classes,
        folds=[board.folds[fold] for fold in folds],
        blocks=board.blocks,
        weights=board.scoring_weights,
        seed=board.seed,
    )


def baseline_scores(experiment: Experiment) -> dict[str, float]:
    """The mean scores of a model that ignores the features. Too quick to send to workers."""
    job, dummy = experiment.job, baseline(experiment.data)
    if experiment.streams:
        running = RunningRegressor() if job.X.classes is None else RunningClassifier()
        dummy = replace(dummy, model=replace(dummy.model, estimator=running))
        job = replace(job, X=job.X.narrow)
    elif not any(metric.inspects_model for metric in job.metrics):
        job = replace(job, X=np.zeros((len(experiment.data), 1)))
    job = replace(job, keep=job.keep if experiment.keep.pooled else None)
    folds = experiment.folds[:: -(-len(experiment.folds) // _MOST_BASELINE_FOLDS)]
    with Engine(job, Fingerprint(), Backend(this_process=True).connect) as engine:
        results = engine.run(exhaustive([dummy], folds))
    return {
        metric.name: float(experiment.board_for(metric).table(results, [dummy], folds).mean())
        for metric in job.metrics
    }


def edge_warnings(
    experiment: Experiment, candidates: Sequence[Candidate], table: Table, winner: Candidate
) -> list[str]:
    means = mean_scores(table)[[other.model.name == winner.model.name for other in candidates]]
    if np.allclose(means, means[0], rtol=1e-12, atol=0):
        return []  # The winner is merely the first.
    offered = [
        each for grid in experiment.space.grids[winner.model.name] for each in _offered(grid)
    ]
    return [
        f"The best {name} ({winner.written[name]:g}) is on the edge of its grid. "
        "A value beyond it may do better."
        for name in on_grid_edge(winner.written, offered)
    ]


def _offered(grid: Grid) -> Iterator[dict[str, Any]]:
    """Enough of a grid's values, drawn or not, to show its edges. A continuous range has none."""
    yield dict(grid.fixed)
    for name, dimension in grid.dimensions.items():
        if isinstance(dimension, Choice):
            yield from ({name: value} for value in dimension.shown)
        elif size := dimension.size:
            yield from ({name: dimension.point(at)} for at in (0, size // 2, size - 1))


def score_on_test_set(experiment: Experiment, refit: Outcome) -> tuple[dict[str, float], list[str]]:
    """The scores, and a warning for each that is missing."""
    test = experiment.splits.test
    assert test is not None
    metrics = [replace(metric, pooled=False) for metric in experiment.job.metrics]
    if experiment.streams:  # The workers have scored it.
        scores, failures = refit.scores, list(refit.failures)
    else:
        scoring = Scoring(metrics, test.y, {"weights": test.weights})
        scores, failures = scoring(Predictor(refit.model), test.X, None)
    problems = [f"No {failure.metric} on the test set: {failure.cause}" for failure in failures]
    return {metric.name: scores.get(metric.name, np.nan) for metric in metrics}, problems
