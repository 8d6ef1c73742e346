"""Picks the winner of a contest."""

import numpy as np
from numpy.typing import NDArray

from crossfold.runs.preparation import Experiment
from crossfold.search.statistics.parameters import simplest_within_one_standard_error
from crossfold.search.statistics.ties import mean_scores
from crossfold.search.strategies.state import SearchState

Table = NDArray[np.float64]


def choose(experiment: Experiment, state: SearchState, table: Table) -> int | None:
    """The winner's position, or None if no candidate has a score on every fold."""
    means = mean_scores(table)
    if not np.isfinite(means).any():
        return None
    if experiment.spec.select == "best":
        return int(means.argmax())
    order = {name: at for at, name in enumerate(experiment.space.grids)}
    params = [{**c.written, "model": order[c.model.name]} for c in state.candidates]
    return simplest_within_one_standard_error(table, params, experiment.spec.simplest)
