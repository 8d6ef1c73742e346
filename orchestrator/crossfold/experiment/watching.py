"""Follows a run as its results arrive: keeps the best so far, and stops it when it should stop."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from crossfold.engine.candidates import Candidate
from crossfold.engine.search import Progress
from crossfold.errors import CrossfoldError, IncompleteError
from crossfold.strategies.contest import Contest
from crossfold.summary.ranking import fault_of
from crossfold_workers.reports import Outcome


@dataclass(frozen=True)
class Leader:
    candidate: Candidate
    mean: float
    folds: int
    """How many folds the mean is over. More folds come before a higher mean."""


Show = Callable[[Progress, Leader | None], None]


class Watcher:
    def __init__(self, contest: Contest, show: Show) -> None:
        self._contest, self._deadline, self._show = contest, contest.deadline, show
        self._n_candidates = len(contest.candidates)
        self._own: set[Candidate] = set()
        self._scores: dict[Candidate, list[float]] = defaultdict(list)
        self._failed: dict[Candidate, str] = {}
        self._leader: Leader | None = None

    def __call__(self, progress: Progress) -> None:
        if len(self._own) != len(self._contest.candidates):
            self._own = set(self._contest.candidates)
        for candidate, outcome in progress.news:
            if outcome.fold in self._contest.folds and candidate in self._own:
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
        metric, leader = self._contest.board.metric.name, self._leader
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
            if len(scores) == len(self._contest.folds):
                del self._scores[candidate]
