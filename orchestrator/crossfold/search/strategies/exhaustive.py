"""Every candidate on every fold."""

import time
from collections.abc import Sequence

from crossfold.models.candidates import Candidate
from crossfold.search.engine.engine import Round, Rounds
from crossfold.search.strategies.race import stages
from crossfold.search.strategies.state import SearchState, Strategy

_WORTH_A_RACE = 30
"""Candidates. With fewer, a good part of them tend to reach the last fold anyway."""


def exhaustive(candidates: Sequence[Candidate], folds: Sequence[int]) -> Rounds:
    yield Round(candidates, folds)


class Exhaustive(Strategy):
    def search(self, state: SearchState) -> Rounds:
        if state.deadline is None:
            return exhaustive(state.candidates, state.folds)
        return _against_the_clock(state, state.deadline)

    def notes(self, state: SearchState) -> list[str]:
        at_best = len(state.folds) // len(stages(state.board, state.folds)[0])
        if len(state.candidates) < _WORTH_A_RACE or at_best < 3:
            return []
        return [
            "If this takes long, a race would pay: `--set search.kind=race` drops candidates that "
            f"fall behind, and needs as little as 1/{at_best} of these pairs."
        ]


def _against_the_clock(state: SearchState, deadline: float) -> Rounds:
    """If time may run out, finish the most promising candidates first."""
    candidates, first = state.candidates, stages(state.board, state.folds)[0]
    rest = sorted(set(state.folds).difference(first))
    results = yield Round(candidates, first, len(candidates) * len(rest), rest[:1])
    outcomes = (results.outcome(candidate, fold) for candidate in candidates for fold in first)
    seconds = sum(outcome.seconds_spent for outcome in outcomes if outcome)
    # As on one core, since workers may come and go.
    if time.monotonic() + seconds / len(first) * len(rest) < deadline:
        yield Round(candidates, rest)
        return
    yield Round(state.board.best_first(results, candidates, first), rest, in_order=True)
