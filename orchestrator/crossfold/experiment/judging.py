"""What to expect of the winner, and what to compare it with."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crossfold.cluster.placement import Placement
from crossfold.engine.candidates import Candidate
from crossfold.engine.results import Results
from crossfold.engine.search import Engine
from crossfold.estimates.correction import corrected_estimate
from crossfold.estimates.parameters import on_grid_edge
from crossfold.estimates.results import Estimate, Withheld
from crossfold.experiment.preparation import Experiment
from crossfold.experiment.selection import Table, score_table
from crossfold.identity.fingerprint import Fingerprint
from crossfold.spec.defaults import baseline
from crossfold.strategies.exhaustive import exhaustive
from crossfold_workers.scoring import Remembering, Scoring


def estimate(
    experiment: Experiment, results: Results, table: Table, winner: int
) -> Estimate | Withheld:
    data, candidates, folds = experiment.data, experiment.candidates, experiment.folds

    def load(position: int) -> list[Any]:
        return [results.predictions(candidates[position], fold) for fold in folds]

    found = corrected_estimate(
        table,
        load if experiment.job.keep else None,
        metric=experiment.metric,
        y=data.y,
        classes=experiment.keep.classes,
        folds=experiment.splits.folds,
        blocks=experiment.splits.blocks,
        weights=data.weights if experiment.metric.arguments else None,
        seed=experiment.spec.seed,
    )
    # The correction is for the highest mean, and a simpler winner may lie below it.
    if isinstance(found, Estimate) and (excess := found.value - table[winner].mean()) > 1e-12:
        return Estimate(found.value - excess, found.low - excess, found.high - excess, found.method)
    return found


def baseline_scores(experiment: Experiment) -> dict[str, float]:
    """The mean scores of a model that ignores the features. Too quick to send to workers."""
    job, dummy = experiment.job, baseline(experiment.data)
    if not any(metric.inspects_model for metric in job.metrics):
        job = replace(job, X=np.zeros((len(experiment.data), 1)))
    job = replace(job, keep=job.keep if experiment.keep.pooled else None)
    with Engine(job, Fingerprint(), Placement(this_process=True).connect) as engine:
        results = engine.run(exhaustive([dummy], experiment.folds))
    return {
        metric.name: float(
            score_table(experiment, results, [dummy], experiment.folds, metric).mean()
        )
        for metric in job.metrics
    }


def edge_warnings(candidates: Sequence[Candidate], winner: Candidate) -> list[str]:
    rivals = [other.shown for other in candidates if other.model.name == winner.model.name]
    return [
        f"The best {name} ({winner.shown[name]:g}) is on the edge of its grid. "
        "A value beyond it may do better."
        for name in on_grid_edge(winner.shown, rivals)
    ]


def score_on_test_set(experiment: Experiment, model: Any) -> tuple[dict[str, float], list[str]]:
    """The scores, and a warning for each that is missing."""
    test = experiment.splits.test
    assert test is not None
    metrics = [replace(metric, pooled=False) for metric in experiment.job.metrics]
    scoring = Scoring(metrics, test.y, {"weights": test.weights})
    scores, failures = scoring(Remembering(model, model), test.X, None)
    problems = [f"No {failure.metric} on the test set: {failure.cause}" for failure in failures]
    return {metric.name: scores.get(metric.name, np.nan) for metric in metrics}, problems
