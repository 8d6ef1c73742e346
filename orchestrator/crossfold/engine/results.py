"""What is known of a search's pairs, in memory and in its store if it has one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from crossfold.engine.candidates import Candidate
from crossfold_workers.reports import Outcome


class Keeper(Protocol):
    """Keeps outcomes from one run to the next."""

    def enrol(self, candidates: Mapping[Candidate, str]) -> list[Outcome]:
        """Note these candidates with their keys, and give the outcomes they already have."""

    def record(self, outcome: Outcome) -> None: ...

    def commit(self) -> None: ...

    def predictions(self, candidate: str, fold: int) -> Any: ...


class Results:
    def __init__(self, keeper: Keeper | None) -> None:
        self.keeper = keeper
        self.keys: dict[Candidate, str] = {}
        self._outcomes: dict[str, dict[int, Outcome]] = defaultdict(dict)
        self._asked: dict[Candidate, dict[int, Outcome]] = defaultdict(dict)

    def outcome(self, candidate: Candidate, fold: int) -> Outcome | None:
        """Only of pairs that a round has asked for.

        What else is known depends on timing and on earlier runs, and must not sway a search.
        """
        return self._asked[candidate].get(fold)

    def known(self, key: str, fold: int) -> Outcome | None:
        return self._outcomes[key].get(fold)

    def reveal(self, candidate: Candidate, outcome: Outcome) -> bool:
        """Gives whether this is the first time."""
        asked = self._asked[candidate]
        new = outcome.fold not in asked
        asked[outcome.fold] = self._outcomes[outcome.candidate][outcome.fold]
        return new

    def scores(
        self, candidates: Sequence[Candidate], folds: Sequence[int], metric: str
    ) -> NDArray[np.float64]:
        """Candidates by folds, with NaN where there is no score."""
        outcomes = (self.outcome(candidate, fold) for candidate in candidates for fold in folds)
        flat = [outcome.scores.get(metric, np.nan) if outcome else np.nan for outcome in outcomes]
        return np.array(flat, dtype=float).reshape(len(candidates), len(folds))

    def predictions(self, candidate: Candidate, fold: int) -> Any:
        if self.keeper:
            return self.keeper.predictions(self.keys[candidate], fold)
        outcome = self.outcome(candidate, fold)
        return outcome.predictions if outcome else None

    def enrol(self, candidates: Mapping[Candidate, str]) -> set[tuple[str, int]]:
        """Gives the pairs that an earlier run has done."""
        new = {
            candidate: key for candidate, key in candidates.items() if candidate not in self.keys
        }
        self.keys.update(new)
        recalled = self.keeper.enrol(new) if self.keeper and new else []
        return {
            (outcome.candidate, outcome.fold)
            for outcome in recalled
            if self._outcomes[outcome.candidate].setdefault(outcome.fold, outcome) is outcome
        }

    def add(self, outcome: Outcome) -> None:
        if self.keeper:
            self.keeper.record(outcome)
            outcome = replace(outcome, predictions=None)
        self._outcomes[outcome.candidate][outcome.fold] = outcome
