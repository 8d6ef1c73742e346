"""Score everyone on a first fold, drop those that cannot catch the leader, and go on."""

from collections.abc import Generator, Sequence
from itertools import pairwise
from random import Random

import numpy as np

from crossfold.engine.candidates import Candidate
from crossfold.engine.results import Results
from crossfold.engine.search import Round, Strategy
from crossfold.strategies.contest import Contest, Method
from crossfold.strategies.evidence import contenders
from crossfold.strategies.scoreboard import Scoreboard
from crossfold_workers.job import Indices

_FEWEST_ROWS = 30
_MOST_FOLDS_AHEAD = 10


class Race(Method):
    def search(self, contest: Contest) -> Strategy:
        yield from race(contest, contest.candidates)

    def notes(self, contest: Contest) -> list[str]:
        if len(stages(contest.board, contest.folds)) > 1:
            return ["The counts are the most that the race can take, if it drops no candidate."]
        return ["A race needs more folds or rows than these to drop any candidate."]


def race(
    contest: Contest, entrants: Sequence[Candidate], later: int = 0
) -> Generator[Round, Results, tuple[Results, list[Candidate]]]:
    """Also gives those that finish. `later` is the number of pairs expected after the race."""
    board, folds = contest.board, contest.folds
    while True:
        contest.dropped.difference_update(entrants)
        contest.favourites.clear()
        results, finishers = yield from _run(contest, list(entrants), later)
        if not any(board.failed(results, c, folds) for c in set(contest.favourites.values())):
            return results, finishers
        # Those dropped for trailing a leader that then failed get another chance.
        entrants = [c for c in entrants if not board.failed(results, c, folds)]


def _run(
    contest: Contest, running: list[Candidate], later: int
) -> Generator[Round, Results, tuple[Results, list[Candidate]]]:
    seen: list[int] = []
    planned = stages(contest.board, contest.folds)
    order = [fold for stage in planned for fold in stage]
    for stage in planned:
        seen += stage
        rest = order[len(seen) :]
        results = yield Round(
            running, stage, later + len(running) * len(rest), rest[:_MOST_FOLDS_AHEAD]
        )
        running = [c for c in running if not contest.board.failed(results, c, stage)]
        if rest and running:
            running, behind = contenders(contest, results, running, seen)
            contest.dropped.update(behind)
            contest.favourites.update(dict.fromkeys(rest, running[0]))
    return results, running


def stages(board: Scoreboard, folds: Sequence[int]) -> list[list[int]]:
    """The folds of each round. Rounds grow, so that thousands of folds make a few dozen."""
    order, first = list(folds), 1
    tests = [board.folds[fold].test for fold in folds]
    if all(len(test) == 1 for test in tests):
        Random(board.seed).shuffle(order)
    elif len(order) > 1 and _are_stretches(board, tests):
        # Stretches of a file or of time differ, so no one of them speaks for the rest.
        order, first = [order[-1], *order[:-1]], 2
    rows = np.cumsum([len(board.folds[fold].test) for fold in order])
    edges = [0, max(first, int(rows.searchsorted(_FEWEST_ROWS)) + 1)]
    while edges[-1] < len(order):
        edges.append(edges[-1] + max(1, edges[-1] // 3))
    return [order[start:end] for start, end in pairwise(edges)]


def _are_stretches(board: Scoreboard, tests: Sequence[Indices]) -> bool:
    """Whether each is one run of rows or, as in unshuffled stratified folds, one of each class."""
    tested = np.zeros(max(test.max() for test in tests) + 1, bool)
    for test in tests:
        tested[test] = True
    rows, most_runs = np.flatnonzero(tested), 1
    if board.classes is not None:
        rows, most_runs = rows[np.argsort(board.y[rows], kind="stable")], len(board.classes)
    places = np.empty(len(tested), int)
    places[rows] = np.arange(len(rows))
    return all((np.diff(np.sort(places[test])) > 1).sum() < most_runs for test in tests)
