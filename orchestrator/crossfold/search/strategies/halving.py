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
from crossfold.models.space import SearchSpace
from crossfold.search.engine.engine import Round
from crossfold.search.engine.results import Results
from crossfold.search.strategies.base import Proposals, Rung, SearchState, Strategy
from crossfold.search.strategies.elimination import contenders
from crossfold.search.strategies.race import Race, folds_by_round, race
from crossfold.search.strategies.scoring import FoldScoring
from crossfold_workers.job import Fold

_DIVISORS = (9, 3)
_FEWEST_ROWS = 200
_FEWEST_OF_A_CLASS = 10
_FEWEST_STEPS = 10
_FEWEST_ROWS_UNASKED = 600
"""For a heat that the user did not ask for. Smaller ones lose the best candidate too often."""
_FEWEST_CANDIDATES_UNASKED = 10


class _Halving(Strategy):
    """Rungs, then a race. Rungs use only the first folds, which leaves the rest for an estimate."""

    def search(self, state: SearchState) -> Proposals:
        running, n_folds = state.candidates, len(state.folds)
        yield Round(running, [], len(running) * n_folds), state  # So that `show` lists them all.
        beaten: dict[Candidate, set[Candidate]] = defaultdict(set)
        for rung in self._rungs(state):
            stand_ins = {rung.stand_ins[c]: c for c in running if c in rung.stand_ins}
            state = replace(state, rungs=(*state.rungs, rung))
            results = yield Round(list(stand_ins), rung.folds, len(running) * n_folds // 2), state
            losers = _losers(state, results, list(stand_ins), rung.folds)
            for loser, leader in losers.items():
                beaten[stand_ins[leader]].add(stand_ins[loser])
            state = replace(state, dropped=state.dropped | {stand_ins[c] for c in losers})
            running = [candidate for candidate in running if candidate not in state.dropped]
        while True:
            state, results, _ = yield from race(state, running)
            failed = {c for c in running if state.scoring.failed(results, c, state.folds)}
            # Those that lost a rung to one that fails at full size get another chance.
            if not (back := {loser for leader in failed for loser in beaten[leader]}):
                return state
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
    sound = [c for c in candidates if not state.scoring.failed(results, c, folds)]
    close, behind = contenders(state, results, sound, folds)
    means = state.scoring.table(results, [*close, *behind], folds).means
    cut = np.sort(means)[-ceil(len(means) / 3)] if behind else 0.0
    return {c: close[0] for c, mean in zip(behind, means[len(close) :], strict=True) if mean < cut}


def halving_for(space: SearchSpace) -> Strategy:
    resource = space.options.resource
    return HalvingRows() if resource == "rows" else HalvingParameter(resource, space.models)


def race_for(scoring: FoldScoring, folds: Sequence[int], n_candidates: int) -> Strategy:
    """With two or three folds the first is most of a race, so a heat on a ninth goes before it."""
    if (
        len(folds) in (2, 3)
        and n_candidates >= _FEWEST_CANDIDATES_UNASKED
        and scoring.has_predictions
        and len(folds_by_round(scoring, folds)[0]) == 1
    ):
        return HalvingRows(_DIVISORS[:1], _FEWEST_ROWS_UNASKED)
    return Race()


@dataclass(frozen=True)
class HalvingRows(_Halving):
    """Halving whose rungs train on a part of the rows."""

    divisors: Sequence[int] = _DIVISORS
    fewest_rows: int = _FEWEST_ROWS

    def extra_folds(self, scoring: FoldScoring, folds: Sequence[int]) -> list[Fold]:
        first = [scoring.folds[fold] for fold in folds_by_round(scoring, folds)[0]]
        rows = min(len(fold.train) for fold in first)
        divisors = [divisor for divisor in self.divisors if rows / divisor >= self.fewest_rows]
        return [_thinned(scoring, fold, divisor) for divisor in divisors for fold in first]

    def _rungs(self, state: SearchState) -> list[Rung]:
        size, extra = len(folds_by_round(state.scoring, state.folds)[0]), state.extra_folds
        themselves = {candidate: candidate for candidate in state.candidates}
        return [Rung(themselves, extra[at : at + size]) for at in range(0, len(extra), size)]


def _thinned(scoring: FoldScoring, fold: Fold, divisor: int) -> Fold:
    """The same test rows, and a share of each class's training rows in their order."""
    train = fold.train
    shuffled = np.random.default_rng(scoring.seed).permutation(len(train))
    strata = [shuffled]
    if scoring.targets.classes is not None:
        labels = scoring.targets.y[train[shuffled]]
        strata = [shuffled[labels == label] for label in scoring.targets.classes]
    kept = [rows[: max(len(rows) // divisor, _FEWEST_OF_A_CLASS)] for rows in strata]
    return Fold.of(train[np.sort(np.concatenate(kept))], fold.test, fold.n_rows)


@dataclass(frozen=True)
class HalvingParameter(_Halving):
    """Halving whose rungs lower a parameter, such as the number of trees."""

    name: str
    models: Sequence[Model]

    def __post_init__(self) -> None:
        params = [clone(model.estimator).get_params() for model in self.models]
        valid = {name.rpartition("__")[2] for each in params for name in each}
        if not any(self._matching(each) for each in params):
            raise InputError(
                f"No model has a parameter {self.name!r} to halve.",
                ("search", "resource"),
                fix=suggest(self.name, ["rows", *sorted(valid)]),
            )

    def _matching(self, params: dict[str, Any]) -> dict[str, Any]:
        return {k: value for k, value in params.items() if f"__{k}".endswith(f"__{self.name}")}

    def _rungs(self, state: SearchState) -> list[Rung]:
        defaults = {model: self._matching(model.estimator.get_params()) for model in self.models}
        first = folds_by_round(state.scoring, state.folds)[0]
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
