"""Scores candidates on a set of folds, and picks the winner."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from crossfold.engine.candidates import Candidate
from crossfold.engine.results import Results
from crossfold.estimates.parameters import simplest_within_one_standard_error
from crossfold.estimates.pooling import pooled_score
from crossfold.estimates.ties import mean_scores
from crossfold.experiment.preparation import Experiment
from crossfold_workers.job import Metric

Table = NDArray[np.float64]


def is_pooled(experiment: Experiment, metric: Metric, folds: Sequence[int]) -> bool:
    return metric.pooled and any(len(experiment.job.folds[fold].test) == 1 for fold in folds)


def score_table(
    experiment: Experiment,
    results: Results,
    candidates: Sequence[Candidate],
    folds: Sequence[int],
    metric: Metric,
) -> Table:
    """Candidates by folds, or a single column of pooled scores. NaN where there is no score."""
    if not is_pooled(experiment, metric, folds):
        return results.scores(candidates, folds, metric.name)
    kept = ([results.predictions(candidate, fold) for fold in folds] for candidate in candidates)
    return np.array([[pool(experiment, each, folds, metric)] for each in kept])


def pool(
    experiment: Experiment, kept: Sequence[object], folds: Sequence[int], metric: Metric
) -> float:
    score = pooled_score(
        kept,  # type: ignore[arg-type]
        metric=metric,
        y=experiment.data.y,
        classes=experiment.keep.classes,
        folds=[experiment.job.folds[fold] for fold in folds],
        weights=experiment.data.weights if metric.arguments else None,
    )
    return score if isinstance(score, float) else np.nan


def choose(experiment: Experiment, candidates: Sequence[Candidate], table: Table) -> int | None:
    """The winner's position, or None if no candidate has a score on every fold."""
    means = mean_scores(table)
    if not np.isfinite(means).any():
        return None
    if experiment.spec.select == "best":
        return int(means.argmax())
    order = {name: at for at, name in enumerate(experiment.space.grids)}
    params = [{**candidate.shown, "model": order[candidate.model.name]} for candidate in candidates]
    return simplest_within_one_standard_error(table, params, experiment.spec.simplest)
