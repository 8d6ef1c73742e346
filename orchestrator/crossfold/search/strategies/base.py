"""What every strategy is given, and how it reports its decisions."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field

from crossfold.models.candidates import Candidate
from crossfold.search.engine.engine import Round, Rounds
from crossfold.search.engine.results import Results
from crossfold.search.strategies.scoring import FoldScoring
from crossfold_workers.job import Fold


@dataclass(frozen=True)
class Rung:
    """A step of halving: candidates, or cheaper stand-ins for them, on the same folds."""

    stand_ins: Mapping[Candidate, Candidate]
    folds: Sequence[int]


@dataclass(frozen=True, eq=False)
class SearchState:
    """One choice of a winner, as it stands. Nested cross-validation has one in each outer fold.

    A strategy is given the first state. It reports what it decides as copies with other
    `candidates`, `dropped`, `rungs` and `favourites`.
    """

    scoring: FoldScoring
    folds: Sequence[int]
    """Those on which the winner must be scored."""
    candidates: Sequence[Candidate]
    extra_folds: Sequence[int] = ()
    """Where the job holds what `Strategy.extra_folds` gave."""
    slack: float = 0.0
    """How many standard errors behind the best a candidate may be, and still be chosen."""
    deadline: float | None = None
    """By `time.monotonic`. It may change the order of work, and never the outcome."""
    dropped: frozenset[Candidate] = frozenset()
    rungs: tuple[Rung, ...] = ()
    favourites: Mapping[int, Candidate] = field(default_factory=dict)
    """Fold -> the candidate that led before any was scored on that fold."""

    def best_so_far(self, results: Results) -> tuple[Candidate, float] | None:
        """By the latest rung that has scores, for a search stopped before any could be ranked."""
        for rung in reversed([*self.rungs, Rung({c: c for c in self.candidates}, self.folds)]):
            done = {
                candidate: {fold for fold in rung.folds if results.outcome(stand_in, fold)}
                for candidate, stand_in in rung.stand_ins.items()
                if candidate not in self.dropped
            }
            begun = [candidate for candidate in done if done[candidate]]
            if begun and (folds := set.intersection(*(done[candidate] for candidate in begun))):
                stand_ins = [rung.stand_ins[candidate] for candidate in begun]
                table = self.scoring.table(results, stand_ins, sorted(folds))
                if (best := table.best()) is not None:
                    return begun[best], float(table.means[best])
        return None


Proposal = tuple[Round, SearchState]
"""The next round, and all that was decided before it."""

Proposals = Generator[Proposal, Results, SearchState]
"""Is resumed with the results when a round is complete, and returns the last decisions."""


class Strategy:
    """A kind of search. It holds no state, so that it can serve several searches at once."""

    no_estimate: str | None = None
    """Why no honest estimate can be had from its own folds, if so."""

    def extra_folds(self, scoring: FoldScoring, folds: Sequence[int]) -> list[Fold]:
        """Further folds that a search on `folds` will need in its job."""
        return []

    def search(self, state: SearchState) -> Proposals:
        """Ends when every candidate has been scored on every fold, has failed, or is dropped."""
        raise NotImplementedError

    def notes(self, state: SearchState) -> list[str]:
        """What a plan should say of it."""
        return []


class Follower:
    """Hands a strategy's rounds to the engine, and holds the latest state that came with them."""

    def __init__(self, strategy: Strategy, state: SearchState) -> None:
        self._strategy, self.state = strategy, state

    def rounds(self) -> Rounds:
        proposals = self._strategy.search(self.state)
        try:
            proposed, self.state = next(proposals)
            while True:
                proposed, self.state = proposals.send((yield proposed))
        except StopIteration as end:
            self.state = end.value
