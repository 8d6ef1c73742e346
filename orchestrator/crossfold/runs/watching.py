"""Follows a run as its results arrive: keeps the best so far, and stops it when it should stop."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from crossfold.errors import CrossfoldError, IncompleteError
from crossfold.models.candidates import Candidate
from crossfold.runs.summary.ranking import fault_of
from crossfold.search.engine.engine import Progress
from crossfold.search.strategies.state import SearchState
from crossfold_workers.messages import Outcome


@dataclass(frozen=True)
class Leader:
    candidate: Candidate
    mean: float
    folds: int
    """How many folds the mean is over. More folds come before a higher mean."""


Show = Callable[[Progress, Leader | None], None]


class Watcher:
    def __init__(self, state: SearchState, show: Show) -> None:
        self._state, self._deadline, self._show = state, state.deadline, show
        self._n_candidates = len(state.candidates)
        self._own: set[Candidate] = set()
        self._scores: dict[Candidate, list[float]] = defaultdict(list)
        self._failed: dict[Candidate, str] = {}
        self._leader: Leader | None = None

    def __call__(self, progress: Progress) -> None:
        if len(self._own) != len(self._state.candidates):
            self._own = set(self._state.candidates)
        for candidate, outcome in progress.news:
            if outcome.fold in self._state.folds and candidate in self._own:
                self._note(candidate, outcome)
        self._show(progress, self._leader)
        # A candidate with a failed fold cannot win, so nothing is gained by going on.
        if len(self._failed) == self._n_candidates:
            raise CrossfoldError(f"Every candidate failed. {next(iter(self._failed.values()))}")
        if self._deadline and progress.busy and time.monotonic() > self._deadline:
            raise IncompleteError(
                "The time limit was reached. Run the same search again to resume."
            )

    def _note(self, candidate: Candidate, outcome: Outcome) -> None:
        metric, leader = self._state.board.metric.name, self._leader
        if fault := fault_of(outcome, metric):
            self._failed[candidate] = fault
            self._leader = None if leader and leader.candidate is candidate else leader
        elif metric in outcome.scores and candidate not in self._failed:
            scores = self._scores[candidate]
            scores.append(outcome.scores[metric])
            if not leader or len(scores) >= leader.folds:
                mean = math.fsum(scores) / len(scores)
                if not leader or (len(scores), mean) > (leader.folds, leader.mean):
                    self._leader = Leader(candidate, mean, len(scores))
            if len(scores) == len(self._state.folds):
                del self._scores[candidate]
