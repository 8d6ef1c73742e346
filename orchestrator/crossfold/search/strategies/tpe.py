"""Optuna's TPE proposes a batch of candidates, which then race the best so far."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

from crossfold.errors import InputError
from crossfold.models.candidates import Candidate
from crossfold.models.space import SearchSpace
from crossfold.search.engine.results import Results
from crossfold.search.strategies.base import Proposals, SearchState, Strategy
from crossfold.search.strategies.race import race
from crossfold.spec.dimensions import Choice, Dimension

_TRIES_FOR_A_NEW_POINT = 3


@dataclass(frozen=True)
class Tpe(Strategy):
    """A search that chooses its candidates in the light of the scores so far."""

    space: SearchSpace

    no_estimate = (
        "TPE chose its candidates by their scores on all of these folds, which no resampling of "
        "them can undo."
    )

    def __post_init__(self) -> None:
        if find_spec("optuna") is None:
            raise InputError(
                "A tpe search needs Optuna.",
                ("search", "kind"),
                fix="Install it with: pip install optuna",
            )

    def search(self, state: SearchState) -> Proposals:
        """The first state's random draws set the number of trials, and stand in for repeats."""
        total, size = len(set(map(_point, state.candidates))), self.space.options.batch
        study = _Study(self.space, state.candidates)
        state = replace(state, candidates=())
        best: list[Candidate] = []
        while left := total - len(state.candidates):
            batch = [study.ask() for _ in range(min(size, left))]
            state = replace(state, candidates=(*state.candidates, *batch))
            later = (left - len(batch)) * len(state.folds)
            state, results, finishers = yield from race(state, [*best, *batch], later)
            state = replace(state, dropped=state.dropped.difference(best))  # It has every fold.
            best = state.scoring.best_first(results, [*best, *finishers], state.folds)[:1]
            for candidate in batch:
                study.tell(candidate, _value(state, results, candidate, best))
        return state

    def notes(self, state: SearchState) -> list[str]:
        return ["TPE chooses candidates as it goes, so the counts are those of a random search."]


def _value(
    state: SearchState, results: Results, candidate: Candidate, best: list[Candidate]
) -> float:
    """The mean score or, for one stopped early, the best's mean less the gap on the same folds."""
    scoring = state.scoring
    if not best or scoring.failed(results, candidate, state.folds):
        return float("-inf")
    seen = [fold for fold in state.folds if results.outcome(candidate, fold)]
    own, rival = scoring.table(results, [candidate, *best], seen).means.tolist()
    if rival == float("-inf"):  # Pooled over rows of one class.
        return float("-inf")
    return float(scoring.table(results, best, state.folds).means[0] + own - rival)


class _Study:
    """An Optuna study that proposes candidates, and never the same one twice."""

    def __init__(self, space: SearchSpace, spares: Sequence[Candidate]) -> None:
        import optuna

        self._grids = [grid for grids in space.grids.values() for grid in grids]
        self._spares = iter(spares)
        self._trials: dict[str, list[Any]] = {}
        self._values: dict[str, float] = {}
        with _quiet():
            sampler = optuna.samplers.TPESampler(
                seed=space.seed, multivariate=True, group=True, constant_liar=True
            )
            self._study = optuna.create_study(direction="maximize", sampler=sampler)

    def ask(self) -> Candidate:
        """One that has not been proposed before."""
        for _ in range(_TRIES_FOR_A_NEW_POINT):
            with _quiet():
                trial = self._study.ask()
                at = trial.suggest_categorical("grid", range(len(self._grids)))
                grid = self._grids[at]
                chosen = {k: _suggest(trial, f"{at} {k}", d) for k, d in grid.dimensions.items()}
            candidate = grid.candidate(chosen)
            is_new = (point := _point(candidate)) not in self._trials
            self._trials.setdefault(point, []).append(trial)
            if is_new:
                return candidate
            if point in self._values:
                self.tell(candidate, self._values[point])
        candidate = next(spare for spare in self._spares if _point(spare) not in self._trials)
        self._trials[_point(candidate)] = []
        return candidate

    def tell(self, candidate: Candidate, value: float) -> None:
        self._values[point := _point(candidate)] = value
        with _quiet():
            while self._trials[point]:
                self._study.tell(self._trials[point].pop(), value)


def _point(candidate: Candidate) -> str:
    return f"{id(candidate.model)} {sorted(candidate.written.items())}"


def _suggest(trial: Any, name: str, dimension: Dimension) -> Any:
    """What `Grid.candidate` takes. Numbers in a list count as ordered, and the rest do not."""
    if not isinstance(dimension, Choice):
        if dimension.size:
            return dimension.point(trial.suggest_int(name, 0, dimension.size - 1))
        return dimension.quantile(trial.suggest_float(name, 0, 1))
    values = dimension.values
    if not all(type(value) in (int, float) for value in values):
        return trial.suggest_categorical(name, range(len(values)))
    ascending = sorted(range(len(values)), key=values.__getitem__)
    return ascending[trial.suggest_int(name, 0, len(values) - 1)]


@contextmanager
def _quiet() -> Iterator[None]:
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
