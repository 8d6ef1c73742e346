"""What a run would come to."""

from dataclasses import replace
from typing import Any

from crossfold.runs.info import outline_of
from crossfold.runs.preparation import Experiment
from crossfold.search.engine.plan import describe_savings, plan_of
from crossfold.search.engine.recipes import Planner
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold_workers.fitting.batch import Recipe


def plan_experiment(experiment: Experiment, share: bool) -> dict[str, Any]:
    recipes = Planner(experiment.job, Fingerprint(), share).recipes(experiment.candidates)
    if experiment.streams:  # It takes no shortcuts.
        recipes = [
            replace(r, steps=tuple(replace(s, links=(), declines=()) for s in r.steps))
            for r in recipes
        ]
    n_folds = len(experiment.folds) + sum(len(nest.inner) for nest in experiment.nests)
    plan, outline = plan_of(recipes, n_folds), outline_of(experiment)
    # Each outer fold also fits whichever candidate wins within it.
    outer = len(experiment.nests)
    models = [candidate.model.name for candidate in experiment.candidates]
    return {
        **{key: outline[key] for key in ("data", "scheme", "metrics", "warnings")},
        "notes": [
            *outline["notes"],
            *experiment.method.notes(experiment.state(experiment.folds)),
        ],
        "models": {name: models.count(name) for name in dict.fromkeys(models)},
        "candidates": plan.candidates,
        "distinct_candidates": plan.distinct_candidates,
        "folds": n_folds,
        "pairs": plan.pairs + outer,
        **(_passes(experiment, recipes) if experiment.streams else {"tasks": plan.tasks + outer}),
        "fits": plan.fits,
        "unshared_fits": plan.unshared_fits,
        "savings": describe_savings(plan.sharing, plan.declines),
    }


def _passes(experiment: Experiment, recipes: list[Recipe]) -> dict[str, int]:
    from crossfold.cluster.streaming.abilities import count_passes

    stream = experiment.job.X
    return {"passes": count_passes(recipes, stream.n_folds), "partitions": len(stream.parts)}
