"""Plans and runs searches with no cluster and no fits."""

import heapq
import itertools

import numpy as np
from sklearn.model_selection import ParameterGrid

from crossfold.models.candidates import Candidate, Model
from crossfold.search.engine.recipes import Planner
from crossfold.search.engine.runner import TaskHandle
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold_workers.job import Job, Metric
from crossfold_workers.messages import Began, Ended, Outcome


def recipes_of(estimator, grid, share=True, scorer=None):
    job = Job(np.zeros((4, 1)), None, [], [Metric("", scorer)])
    model = Model("model", estimator)
    candidates = [Candidate(model, params, params) for params in ParameterGrid(grid)]
    return Planner(job, Fingerprint(), share).recipes(candidates)


def value_of(recipe):
    return recipe.steps[-1].estimator.value


class SimulatedRunner:
    """A runner whose pairs take the seconds that they are told to, on the clock `now`.

    `fault` may give the report with which a recipe ends its task. Tasks ignore their time slices.
    """

    commit_seconds, trouble = 0.15, None

    def __init__(self, slots, seconds, fault=lambda recipe: None):
        self.slots, self.now = slots, 0.0
        self._seconds, self._fault = seconds, fault
        self._free_at, self._reports, self._order = [0.0] * slots, [], itertools.count()

    def submit(self, batch, inherits):
        handle, at = TaskHandle(), max(heapq.heappop(self._free_at), self.now)
        for seconds, report in self._play(batch):
            at += seconds
            heapq.heappush(self._reports, (at, next(self._order), handle, report))
        heapq.heappush(self._free_at, at)
        return handle

    def wait(self, receive):
        self.now = self._reports[0][0]
        while self._reports and self._reports[0][0] == self.now:
            receive(*heapq.heappop(self._reports)[2:])

    def _play(self, batch):
        for family in batch.families:
            for recipe in family.recipes:
                yield 0, Began(family.fold, recipe.key)
                seconds = self._seconds(recipe, family.fold)
                if end := self._fault(recipe):
                    yield seconds, end
                    return
                yield seconds, Outcome(recipe.key, family.fold, "ok", fit_time=seconds)
        yield 0, Ended({}, -1, frozenset(), has_result=False)
