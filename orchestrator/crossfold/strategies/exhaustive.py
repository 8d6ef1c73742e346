"""Every candidate on every fold."""

import time
from collections.abc import Sequence

from crossfold.engine.candidates import Candidate
from crossfold.engine.search import Round, Strategy
from crossfold.strategies.contest import Contest, Method
from crossfold.strategies.race import stages

_WORTH_A_RACE = 30
"""Candidates. With fewer, a good part of them tend to reach the last fold anyway."""


def exhaustive(candidates: Sequence[Candidate], folds: Sequence[int]) -> Strategy:
    yield Round(candidates, folds)


class Exhaustive(Method):
    def search(self, contest: Contest) -> Strategy:
        if contest.deadline is None:
            return exhaustive(contest.candidates, contest.folds)
        return _against_the_clock(contest, contest.deadline)

    def notes(self, contest: Contest) -> list[str]:
        at_best = len(contest.folds) // len(stages(contest.board, contest.folds)[0])
        if len(contest.candidates) < _WORTH_A_RACE or at_best < 3:
            return []
        return [
            "If this takes long, a race would pay: `--set search.kind=race` drops candidates that "
            f"fall behind, and needs as little as 1/{at_best} of these pairs."
        ]


def _against_the_clock(contest: Contest, deadline: float) -> Strategy:
    """If time may run out, finish the most promising candidates first."""
    candidates, first = contest.candidates, stages(contest.board, contest.folds)[0]
    rest = sorted(set(contest.folds).difference(first))
    results = yield Round(candidates, first, len(candidates) * len(rest), rest[:1])
    outcomes = (results.outcome(candidate, fold) for candidate in candidates for fold in first)
    seconds = sum(outcome.seconds_spent for outcome in outcomes if outcome)
    # As on one core, since workers may come and go.
    if time.monotonic() + seconds / len(first) * len(rest) < deadline:
        yield Round(candidates, rest)
        return
    yield Round(contest.board.best_first(results, candidates, first), rest, in_order=True)
