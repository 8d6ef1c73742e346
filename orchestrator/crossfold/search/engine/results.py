"""What is known of a search's pairs, in memory and in its store if it has one."""

import time
from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from crossfold.models.candidates import Candidate
from crossfold_workers.messages import Outcome


class ResultStore(Protocol):
    """Keeps outcomes from one run to the next."""

    def enrol(self, candidates: Mapping[Candidate, str]) -> list[Outcome]:
        """Note these candidates with their keys, and give the outcomes they already have."""

    def record(self, outcome: Outcome) -> None: ...

    def commit(self) -> None: ...

    def predictions(self, candidate: str, folds: Sequence[int]) -> list[Any]: ...


class Results:
    """The outcomes of a search, as strategies may see them."""

    def __init__(self, store: ResultStore | None) -> None:
        self.store = store
        self._committed = 0.0
        self.keys: dict[Candidate, str] = {}
        self._outcomes: dict[str, dict[int, Outcome | bytes]] = defaultdict(dict)
        self._metrics: tuple[str, ...] = ()
        self._asked: dict[Candidate, int] = defaultdict(int)
        """For each candidate, a bit for each fold that a round has asked for."""

    def outcome(self, candidate: Candidate, fold: int) -> Outcome | None:
        """The outcome of a pair, if a round has asked for it.

        What else is known depends on timing and on earlier runs, and must not sway a search.
        """
        asked = self._asked[candidate] >> fold & 1
        return self.known(self.keys[candidate], fold) if asked else None

    def outcomes(self, candidate: Candidate, folds: Sequence[int]) -> Sequence[Outcome | None]:
        """The candidate's outcome on each fold, unpacked only when it is read."""
        return _Outcomes(self, candidate, folds)

    def known(self, key: str, fold: int) -> Outcome | None:
        found = self._outcomes[key].get(fold)
        if not isinstance(found, bytes):
            return found
        fit_time, score_time, spent, *values = array("d", found)
        scores = dict(zip(self._metrics, values, strict=True))
        return Outcome(
            key, fold, "ok", scores, None, fit_time, score_time, fit_share=spent - score_time
        )

    def reveal(self, candidate: Candidate, outcome: Outcome) -> bool:
        """Lets strategies see the outcome, and gives whether they could not before."""
        before = self._asked[candidate]
        self._asked[candidate] |= 1 << outcome.fold
        return self._asked[candidate] != before

    def scores(
        self, candidates: Sequence[Candidate], folds: Sequence[int], metric: str
    ) -> NDArray[np.float64]:
        """Candidates by folds, with NaN where there is no score."""
        outcomes = (self.outcome(candidate, fold) for candidate in candidates for fold in folds)
        flat = [outcome.scores.get(metric, np.nan) if outcome else np.nan for outcome in outcomes]
        return np.array(flat, dtype=float).reshape(len(candidates), len(folds))

    def predictions(self, candidate: Candidate, folds: Sequence[int]) -> list[Any]:
        """The candidate's predictions on each fold, or None where none were kept."""
        if self.store:
            return self.store.predictions(self.keys[candidate], folds)
        return [outcome and outcome.predictions for outcome in self.outcomes(candidate, folds)]

    def enrol(self, candidates: Mapping[Candidate, str]) -> set[tuple[str, int]]:
        """Notes the candidates with their keys, and gives the pairs that an earlier run did."""
        new = {
            candidate: key for candidate, key in candidates.items() if candidate not in self.keys
        }
        self.keys.update(new)
        recalled = self.store.enrol(new) if self.store and new else []
        recalled = [each for each in recalled if each.fold not in self._outcomes[each.candidate]]
        for outcome in recalled:
            self._hold(outcome)
        return {(outcome.candidate, outcome.fold) for outcome in recalled}

    def add(self, outcome: Outcome) -> None:
        if self.store:
            self.store.record(outcome)
            outcome = replace(outcome, predictions=None)
        self._hold(outcome)

    def commit(self, at_most_every: float = 0.0) -> None:
        """Makes the store's outcomes last, unless that was done within so many seconds."""
        if self.store and (now := time.monotonic()) - self._committed >= at_most_every:
            self._committed = now
            self.store.commit()

    def _hold(self, outcome: Outcome) -> None:
        """Packs an outcome that is only numbers, so that a million pairs fit in the driver."""
        self._metrics = self._metrics or tuple(outcome.scores)
        extras = (outcome.train_scores, outcome.predictions, outcome.model)
        plain = (
            outcome.status == "ok"
            and tuple(outcome.scores) == self._metrics != ()
            and not (outcome.failures or outcome.notices)
            and all(extra is None for extra in extras)
        )
        times = (outcome.fit_time, outcome.score_time, outcome.seconds_spent)
        numbers = array("d", [*times, *outcome.scores.values()])
        self._outcomes[outcome.candidate][outcome.fold] = numbers.tobytes() if plain else outcome


@dataclass(frozen=True, slots=True)
class _Outcomes(Sequence[Outcome | None]):
    """A view of one candidate's outcomes on some folds."""

    results: Results
    candidate: Candidate
    folds: Sequence[int]

    def __len__(self) -> int:
        return len(self.folds)

    def __getitem__(self, position: Any) -> Any:
        return self.results.outcome(self.candidate, self.folds[position])
