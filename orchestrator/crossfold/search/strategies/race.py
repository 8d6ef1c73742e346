"""Score everyone on a first fold, drop those that cannot catch the leader, and go on."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from itertools import pairwise
from random import Random

import numpy as np

from crossfold.models.candidates import Candidate
from crossfold.search.engine.engine import Round
from crossfold.search.engine.results import Results
from crossfold.search.strategies.base import Proposal, Proposals, SearchState, Strategy
from crossfold.search.strategies.elimination import contenders
from crossfold.search.strategies.scoring import FoldScoring
from crossfold_workers.job import Indices

_FEWEST_ROWS = 30
_MOST_FOLDS_AHEAD = 10


class Race(Strategy):
    """A search in which all candidates run one race."""

    def search(self, state: SearchState) -> Proposals:
        state, _, _ = yield from race(state, state.candidates)
        return state

    def notes(self, state: SearchState) -> list[str]:
        if len(folds_by_round(state.scoring, state.folds)) > 1:
            return ["The counts are the most that the race can take, if it drops no candidate."]
        return ["A race needs more folds or rows than these to drop any candidate."]


Racing = Generator[Proposal, Results, tuple[SearchState, Results, list[Candidate]]]
"""Returns the decisions, the results and the candidates that finished."""


def race(state: SearchState, entrants: Sequence[Candidate], later: int = 0) -> Racing:
    """`later` is the number of pairs expected after the race."""
    scoring, folds = state.scoring, state.folds
    while True:
        state = replace(state, dropped=state.dropped.difference(entrants), favourites={})
        state, results, finishers = yield from _run(state, list(entrants), later)
        if not any(scoring.failed(results, c, folds) for c in set(state.favourites.values())):
            return state, results, finishers
        # Those dropped for trailing a leader that then failed get another chance.
        entrants = [c for c in entrants if not scoring.failed(results, c, folds)]


def _run(state: SearchState, running: list[Candidate], later: int) -> Racing:
    seen: list[int] = []
    planned = folds_by_round(state.scoring, state.folds)
    order = [fold for round_folds in planned for fold in round_folds]
    for round_folds in planned:
        seen += round_folds
        rest = order[len(seen) :]
        expected = later + len(running) * len(rest)
        results = yield Round(running, round_folds, expected, rest[:_MOST_FOLDS_AHEAD]), state
        running = [c for c in running if not state.scoring.failed(results, c, round_folds)]
        if rest and running:
            running, behind = contenders(state, results, running, seen)
            favourites = {**state.favourites, **dict.fromkeys(rest, running[0])}
            state = replace(state, dropped=state.dropped.union(behind), favourites=favourites)
    return state, results, running


def folds_by_round(scoring: FoldScoring, folds: Sequence[int]) -> list[list[int]]:
    """The folds of each round. Rounds grow, so that thousands of folds make a few dozen."""
    order, first = list(folds), 1
    tests = [scoring.folds[fold].test for fold in folds]
    if all(len(test) == 1 for test in tests):
        Random(scoring.seed).shuffle(order)
    elif len(order) > 1 and _are_stretches(scoring, tests) and _may_differ(scoring, folds):
        # No one of these stretches speaks for the rest.
        order, first = [order[-1], *order[:-1]], 2
    rows = np.cumsum([len(scoring.folds[fold].test) for fold in order])
    edges = [0, max(first, int(rows.searchsorted(_FEWEST_ROWS)) + 1)]
    while edges[-1] < len(order):
        edges.append(edges[-1] + max(1, edges[-1] // 3))
    return [order[start:end] for start, end in pairwise(edges)]


def _may_differ(scoring: FoldScoring, folds: Sequence[int]) -> bool:
    """Stretches are alike only if the rows are shuffled, and not scored as a series in time."""
    first = scoring.folds[folds[0]]
    return bool(first.train.max() < first.test.min()) or not scoring.rows_are_shuffled


def _are_stretches(scoring: FoldScoring, tests: Sequence[Indices]) -> bool:
    """Whether each is one run of rows or, as in unshuffled stratified folds, one of each class."""
    tested = np.zeros(max(test.max() for test in tests) + 1, bool)
    for test in tests:
        tested[test] = True
    rows, most_runs = np.flatnonzero(tested), 1
    if (classes := scoring.targets.classes) is not None:
        rows, most_runs = rows[np.argsort(scoring.targets.y[rows], kind="stable")], len(classes)
    places = np.empty(len(tested), int)
    places[rows] = np.arange(len(rows))
    return all((np.diff(np.sort(places[test])) > 1).sum() < most_runs for test in tests)
