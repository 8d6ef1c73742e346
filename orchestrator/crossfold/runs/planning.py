"""What a run would come to."""

from dataclasses import replace
from typing import cast

from crossfold.runs.info import info_of
from crossfold.runs.preparation import Experiment
from crossfold.runs.records import PlanSummary, Saving
from crossfold.search.engine.plan import describe_savings, plan_of
from crossfold.search.engine.recipes import Planner
from crossfold.search.identity.fingerprint import Fingerprint


def plan_experiment(experiment: Experiment, share: bool) -> PlanSummary:
    recipes = Planner(experiment.job, Fingerprint(), share).recipes(experiment.candidates)
    if experiment.streams:  # It takes no shortcuts.
        recipes = [
            replace(r, steps=tuple(replace(s, links=(), declines=()) for s in r.steps))
            for r in recipes
        ]
    n_folds = len(experiment.folds) + sum(len(nest.inner) for nest in experiment.nests)
    plan, info = plan_of(recipes, n_folds), info_of(experiment)
    # Each outer fold also fits whichever candidate wins within it.
    outer = len(experiment.nests)
    models = [candidate.model.name for candidate in experiment.candidates]
    planned: PlanSummary = {
        "data": info.data,
        "scheme": info.scheme,
        "metrics": info.metrics,
        "safeguards": info.safeguards,
        "doubts": info.doubts,
        "warnings": info.warnings,
        "notes": [*info.notes, *experiment.method.notes(experiment.state(experiment.folds))],
        "models": {name: models.count(name) for name in dict.fromkeys(models)},
        "candidates": plan.candidates,
        "distinct_candidates": plan.distinct_candidates,
        "folds": n_folds,
        "pairs": plan.pairs + outer,
        "streamed": experiment.streams,
        "fits": plan.fits,
        "unshared_fits": plan.unshared_fits,
        "savings": cast(dict[str, Saving], describe_savings(plan.sharing, plan.declines)),
    }
    if experiment.streams:
        from crossfold.cluster.streaming.abilities import count_passes

        stream = experiment.job.X
        planned["passes"] = count_passes(recipes, stream.n_folds)
        planned["partitions"] = len(stream.parts)
    else:
        planned["tasks"] = plan.tasks + outer
    return planned
