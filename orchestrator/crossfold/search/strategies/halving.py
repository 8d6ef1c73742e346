"""Thin the field with a ninth and then a third of a resource, and race the rest in full."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from crossfold.errors import InputError, suggest
from crossfold.models.candidates import Candidate, Model
from crossfold.search.engine.engine import Round, Rounds
from crossfold.search.engine.results import Results
from crossfold.search.strategies.elimination import contenders
from crossfold.search.strategies.race import race, stages
from crossfold.search.strategies.score_table import ScoreTable
from crossfold.search.strategies.state import Rung, SearchState, Strategy
from crossfold_workers.job import Fold

_DIVISORS = (9, 3)
_FEWEST_ROWS = 200
_FEWEST_OF_A_CLASS = 10
_FEWEST_STEPS = 10


class _Halving(Strategy):
    """Heats score only on the race's first folds, which leaves the others fit for an estimate."""

    def search(self, state: SearchState) -> Rounds:
        running, n_folds = state.candidates, len(state.folds)
        yield Round(running, [], len(running) * n_folds)  # So that `show` lists all of them.
        beaten: dict[Candidate, set[Candidate]] = defaultdict(set)
        for rung in self._rungs(state):
            stand_ins = {rung.stand_ins[c]: c for c in running if c in rung.stand_ins}
            state.rungs.append(rung)
            results = yield Round(list(stand_ins), rung.folds, len(running) * n_folds // 2)
            for loser, leader in _losers(state, results, list(stand_ins), rung.folds).items():
                state.dropped.add(stand_ins[loser])
                beaten[stand_ins[leader]].add(stand_ins[loser])
            running = [candidate for candidate in running if candidate not in state.dropped]
        while True:
            results, _ = yield from race(state, running)
            failed = {c for c in running if state.board.failed(results, c, state.folds)}
            # Those that lost a heat to one that fails at full size get another chance.
            if not (back := {loser for leader in failed for loser in beaten[leader]}):
                return
            entrants = back.union(running) - failed
            running = [candidate for candidate in state.candidates if candidate in entrants]

    def notes(self, state: SearchState) -> list[str]:
        if any(rung.stand_ins for rung in self._rungs(state)):
            return ["The counts are those of the whole grid, of which halving fits only a part."]
        return ["There is too little to halve, so this search is a plain race."]

    def _rungs(self, state: SearchState) -> list[Rung]:
        raise NotImplementedError


def _losers(
    state: SearchState, results: Results, candidates: list[Candidate], folds: Sequence[int]
) -> dict[Candidate, Candidate]:
    """Those outside the best third and clearly behind, each with the leader that beat it."""
    # A failure may be the small size's fault.
    sound = [c for c in candidates if not state.board.failed(results, c, folds)]
    close, behind = contenders(state, results, sound, folds)
    means = state.board.means(results, [*close, *behind], folds)
    cut = np.sort(means)[-ceil(len(means) / 3)] if behind else 0.0
    return {c: close[0] for c, mean in zip(behind, means[len(close) :], strict=True) if mean < cut}


class HalvingRows(_Halving):
    def extra_folds(self, board: ScoreTable, folds: Sequence[int]) -> list[Fold]:
        first = [board.folds[fold] for fold in stages(board, folds)[0]]
        rows = min(len(fold.train) for fold in first)
        divisors = [divisor for divisor in _DIVISORS if rows / divisor >= _FEWEST_ROWS]
        return [_thinned(board, fold, divisor) for divisor in divisors for fold in first]

    def _rungs(self, state: SearchState) -> list[Rung]:
        size, extra = len(stages(state.board, state.folds)[0]), state.extra_folds
        themselves = {candidate: candidate for candidate in state.candidates}
        return [Rung(themselves, extra[at : at + size]) for at in range(0, len(extra), size)]


def _thinned(board: ScoreTable, fold: Fold, divisor: int) -> Fold:
    """The same test rows, and a share of each class's training rows in their order."""
    train = fold.train
    shuffled = np.random.default_rng(board.seed).permutation(len(train))
    strata = [shuffled]
    if board.classes is not None:
        labels = board.y[train[shuffled]]
        strata = [shuffled[labels == label] for label in board.classes]
    kept = [rows[: max(len(rows) // divisor, _FEWEST_OF_A_CLASS)] for rows in strata]
    return Fold.of(train[np.sort(np.concatenate(kept))], fold.test, fold.n_rows)


@dataclass(frozen=True)
class HalvingParameter(_Halving):
    name: str
    models: Sequence[Model]

    def __post_init__(self) -> None:
        params = [clone(model.estimator).get_params() for model in self.models]
        valid = {name.rpartition("__")[2] for each in params for name in each}
        if not any(self._matching(each) for each in params):
            raise InputError(
                f"No model has a parameter {self.name!r} to halve. "
                f"{suggest(self.name, ['rows', *sorted(valid)])}",
                ("search", "resource"),
            )

    def _matching(self, params: dict[str, Any]) -> dict[str, Any]:
        return {k: value for k, value in params.items() if f"__{k}".endswith(f"__{self.name}")}

    def _rungs(self, state: SearchState) -> list[Rung]:
        defaults = {model: self._matching(model.estimator.get_params()) for model in self.models}
        first = stages(state.board, state.folds)[0]
        rungs = []
        for divisor in _DIVISORS:
            stand_ins = {}
            for candidate in state.candidates:
                full = defaults[candidate.model] | self._matching(dict(candidate.params))
                if less := _divided(full, divisor):
                    stand_ins[candidate] = replace(candidate, params={**candidate.params, **less})
            rungs.append(Rung(stand_ins, first))
        return rungs


def _divided(params: dict[str, Any], divisor: int) -> dict[str, int]:
    counts = {name: int(value) for name, value in params.items() if isinstance(value, Integral)}
    return {
        name: min(count, max(count // divisor, _FEWEST_STEPS))
        for name, count in counts.items()
        if count > 0
    }
