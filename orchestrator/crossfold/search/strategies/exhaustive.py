"""Every candidate on every fold."""

import time
from collections.abc import Generator, Sequence

from crossfold.models.candidates import Candidate
from crossfold.search.engine.engine import Round, Rounds
from crossfold.search.engine.results import Results
from crossfold.search.strategies.base import Proposal, Proposals, SearchState, Strategy
from crossfold.search.strategies.race import folds_by_round

_WORTH_A_RACE = 30
"""Candidates. With fewer, a good part of them tend to reach the last fold anyway."""


def exhaustive(candidates: Sequence[Candidate], folds: Sequence[int]) -> Rounds:
    """One round, for a caller that only wants these pairs computed."""
    yield Round(candidates, folds)


class Exhaustive(Strategy):
    """A grid or random search, which drops no candidate."""

    def search(self, state: SearchState) -> Proposals:
        if state.deadline is None:
            yield Round(state.candidates, state.folds), state
        else:
            yield from _against_the_clock(state, state.deadline)
        return state

    def notes(self, state: SearchState) -> list[str]:
        if len(state.candidates) < _WORTH_A_RACE:
            return []
        if (at_best := len(state.folds) // len(folds_by_round(state.scoring, state.folds)[0])) < 3:
            return []
        return [
            "If this takes long, a race would pay: `--set search.kind=race` drops candidates that "
            f"fall behind, and needs as little as 1/{at_best} of these pairs."
        ]


def _against_the_clock(state: SearchState, deadline: float) -> Generator[Proposal, Results, None]:
    """If time may run out, finish the most promising candidates first."""
    candidates, first = state.candidates, folds_by_round(state.scoring, state.folds)[0]
    rest = sorted(set(state.folds).difference(first))
    results = yield Round(candidates, first, len(candidates) * len(rest), rest[:1]), state
    outcomes = (results.outcome(candidate, fold) for candidate in candidates for fold in first)
    seconds = sum(outcome.seconds_spent for outcome in outcomes if outcome)
    # As on one core, since workers may come and go.
    if time.monotonic() + seconds / len(first) * len(rest) < deadline:
        yield Round(candidates, rest), state
    else:
        yield (
            Round(state.scoring.best_first(results, candidates, first), rest, in_order=True),
            state,
        )
