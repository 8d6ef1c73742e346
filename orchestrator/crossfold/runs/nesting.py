"""Nested cross-validation: the whole search, repeated within each outer fold and scored on it."""

import math
from collections.abc import Mapping

import numpy as np

from crossfold.models.candidates import Candidate
from crossfold.runs.preparation import Experiment, Nest
from crossfold.runs.records import NestedScores
from crossfold.runs.selection import choose
from crossfold.search.engine.engine import Round, Rounds
from crossfold.search.engine.results import Results
from crossfold.search.statistics.correction import within_bounds
from crossfold.search.statistics.results import Estimate, Withheld
from crossfold.search.statistics.ties import margin_of_mean
from crossfold_workers.job import Metric


def search_within(experiment: Experiment, nest: Nest, winners: dict[int, Candidate]) -> Rounds:
    state = experiment.state(nest.inner)
    yield from experiment.method.search(state)
    results = yield Round([], [], later=1)
    table = state.board.table(results, state.candidates, nest.inner)
    if (best := choose(experiment, state, table)) is not None:
        winners[nest.outer] = state.candidates[best]
        yield Round([winners[nest.outer]], [nest.outer])


def nested_summary(
    experiment: Experiment, results: Results, winners: Mapping[int, Candidate]
) -> NestedScores:
    outer = [nest.outer for nest in experiment.nests]

    def scores(metric: Metric) -> list[float]:
        if winners.keys() != set(outer):
            return [math.nan] * len(outer)
        if (board := experiment.board_for(metric)).is_pooled(outer):
            kept = [results.predictions(winners[fold], [fold])[0] for fold in outer]
            return [board.pool(kept, outer)]
        return [results.scores([winners[fold]], [fold], metric.name).item() for fold in outer]

    table = {metric.name: scores(metric) for metric in experiment.job.metrics}
    chosen = (winners.get(fold) for fold in outer)
    return {
        "mean": float(np.mean(table[experiment.metric.name])),
        "scores": table,
        "winners": [
            {"model": c.model.name, "params": dict(c.shown)} if c else None for c in chosen
        ],
    }


def nested_estimate(experiment: Experiment, scores: list[float]) -> Estimate | Withheld:
    """The interval allows for overlapping training sets, as Nadeau and Bengio's test does."""
    if not np.isfinite(scores).all():
        return Withheld("Some outer folds have no score.")
    if len(scores) < 2:
        return Withheld("One outer score gives no interval. It is under `nested`.")
    folds = [experiment.job.folds[nest.outer] for nest in experiment.nests]
    mean, margin = float(np.mean(scores)), float(margin_of_mean(np.array(scores), folds))
    found = Estimate(mean, mean - margin, mean + margin, "nested cross-validation, 95% interval")
    scored = np.concatenate([fold.test for fold in folds])
    return within_bounds(found, experiment.metric, len(np.unique(scored)))
