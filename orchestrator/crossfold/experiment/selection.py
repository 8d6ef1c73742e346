"""Picks the winner of a contest."""

import numpy as np
from numpy.typing import NDArray

from crossfold.estimates.parameters import simplest_within_one_standard_error
from crossfold.estimates.ties import mean_scores
from crossfold.experiment.preparation import Experiment
from crossfold.strategies.contest import Contest

Table = NDArray[np.float64]


def choose(experiment: Experiment, contest: Contest, table: Table) -> int | None:
    """The winner's position, or None if no candidate has a score on every fold."""
    means = mean_scores(table)
    if not np.isfinite(means).any():
        return None
    if experiment.spec.select == "best":
        return int(means.argmax())
    order = {name: at for at, name in enumerate(experiment.space.grids)}
    params = [{**c.written, "model": order[c.model.name]} for c in contest.candidates]
    return simplest_within_one_standard_error(table, params, experiment.spec.simplest)
