"""Score everyone on a first fold, drop those that cannot catch the leader, and go on."""

from collections.abc import Generator, Sequence
from itertools import pairwise
from random import Random

import numpy as np

from crossfold.models.candidates import Candidate
from crossfold.search.engine.engine import Round, Rounds
from crossfold.search.engine.results import Results
from crossfold.search.strategies.elimination import contenders
from crossfold.search.strategies.score_table import ScoreTable
from crossfold.search.strategies.state import SearchState, Strategy
from crossfold_workers.job import Indices

_FEWEST_ROWS = 30
_MOST_FOLDS_AHEAD = 10


class Race(Strategy):
    def search(self, state: SearchState) -> Rounds:
        yield from race(state, state.candidates)

    def notes(self, state: SearchState) -> list[str]:
        if len(stages(state.board, state.folds)) > 1:
            return ["The counts are the most that the race can take, if it drops no candidate."]
        return ["A race needs more folds or rows than these to drop any candidate."]


def race(
    state: SearchState, entrants: Sequence[Candidate], later: int = 0
) -> Generator[Round, Results, tuple[Results, list[Candidate]]]:
    """Also gives those that finish. `later` is the number of pairs expected after the race."""
    board, folds = state.board, state.folds
    while True:
        state.dropped.difference_update(entrants)
        state.favourites.clear()
        results, finishers = yield from _run(state, list(entrants), later)
        if not any(board.failed(results, c, folds) for c in set(state.favourites.values())):
            return results, finishers
        # Those dropped for trailing a leader that then failed get another chance.
        entrants = [c for c in entrants if not board.failed(results, c, folds)]


def _run(
    state: SearchState, running: list[Candidate], later: int
) -> Generator[Round, Results, tuple[Results, list[Candidate]]]:
    seen: list[int] = []
    planned = stages(state.board, state.folds)
    order = [fold for stage in planned for fold in stage]
    for stage in planned:
        seen += stage
        rest = order[len(seen) :]
        results = yield Round(
            running, stage, later + len(running) * len(rest), rest[:_MOST_FOLDS_AHEAD]
        )
        running = [c for c in running if not state.board.failed(results, c, stage)]
        if rest and running:
            running, behind = contenders(state, results, running, seen)
            state.dropped.update(behind)
            state.favourites.update(dict.fromkeys(rest, running[0]))
    return results, running


def stages(board: ScoreTable, folds: Sequence[int]) -> list[list[int]]:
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


def _are_stretches(board: ScoreTable, tests: Sequence[Indices]) -> bool:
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
