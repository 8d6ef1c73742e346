"""Plans and runs searches with no cluster and no fits."""

import numpy as np
from benchmarks.simulated_runner import SimulatedRunner, Work
from sklearn.model_selection import ParameterGrid

from crossfold.models.candidates import Candidate, Model
from crossfold.search.engine.recipes import Planner
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold_workers.job import Job, Metric
from crossfold_workers.messages import Outcome


def recipes_of(estimator, grid, share=True, scorer=None):
    job = Job(np.zeros((4, 1)), None, [], [Metric("", scorer)])
    model = Model("model", estimator)
    candidates = [Candidate(model, params, params) for params in ParameterGrid(grid)]
    return Planner(job, Fingerprint(), share).recipes(candidates)


def value_of(recipe):
    return recipe.steps[-1].estimator.value


def runner_of(slots, seconds, fault=lambda recipe: None):
    """Each pair is a fit of `seconds(recipe)`. `fault` may give a report that ends its task."""

    def last_fit(waiting, fold):
        recipe = waiting[0]
        outcome = Outcome(recipe.key, fold, "ok", fit_time=seconds(recipe))
        return [Work(seconds(recipe), fault(recipe) or outcome)]

    return SimulatedRunner(slots, last_fit)
