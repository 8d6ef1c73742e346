"""What every kind of search is given, and what it leaves behind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from crossfold.models.candidates import Candidate
from crossfold.search.engine.engine import Rounds
from crossfold.search.engine.results import Results
from crossfold.search.strategies.score_table import ScoreTable
from crossfold_workers.job import Fold


@dataclass(frozen=True)
class Rung:
    """Candidates, or cheaper stand-ins for them, on the same folds."""

    stand_ins: Mapping[Candidate, Candidate]
    folds: Sequence[int]


@dataclass(eq=False)
class SearchState:
    """One choice of a winner. Nested cross-validation holds one more in each outer fold."""

    board: ScoreTable
    folds: Sequence[int]
    """Those on which the winner must be scored."""
    candidates: list[Candidate]
    extra_folds: Sequence[int] = ()
    """Where the job holds what `Strategy.extra_folds` gave."""
    slack: float = 0.0
    """How many standard errors behind the best a candidate may be, and still be chosen."""
    deadline: float | None = None
    """By `time.monotonic`. It may change the order of work, and never the outcome."""
    dropped: set[Candidate] = field(default_factory=set)
    rungs: list[Rung] = field(default_factory=list)
    favourites: dict[int, Candidate] = field(default_factory=dict)
    """Fold -> the candidate that led before any was scored on that fold."""

    def best_so_far(self, results: Results) -> tuple[Candidate, float] | None:
        """By the latest heat that has scores, for a search stopped before any could be ranked."""
        for rung in reversed([*self.rungs, Rung({c: c for c in self.candidates}, self.folds)]):
            done = {
                candidate: {fold for fold in rung.folds if results.outcome(stand_in, fold)}
                for candidate, stand_in in rung.stand_ins.items()
                if candidate not in self.dropped
            }
            begun = [candidate for candidate in done if done[candidate]]
            if begun and (folds := set.intersection(*(done[candidate] for candidate in begun))):
                stand_ins = [rung.stand_ins[candidate] for candidate in begun]
                means = self.board.means(results, stand_ins, sorted(folds))
                if np.isfinite(means.max()):
                    return begun[means.argmax()], float(means.max())
        return None


class Strategy:
    """A kind of search. It holds no state, so that one can run several contests at once."""

    no_estimate: str | None = None
    """Why no honest estimate can be had from its own folds, if so."""

    def extra_folds(self, board: ScoreTable, folds: Sequence[int]) -> list[Fold]:
        """Further folds that a contest on `folds` will need in its job."""
        return []

    def search(self, state: SearchState) -> Rounds:
        """Ends when every candidate has been scored on every fold, has failed, or is dropped."""
        raise NotImplementedError

    def notes(self, state: SearchState) -> list[str]:
        """What a plan should say of it."""
        return []
