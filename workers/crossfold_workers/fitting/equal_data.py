"""Where two settings of a pipeline's first steps give the very same data, the rest is fitted once.

Grids often hold such settings: a `max_df` that drops no word, or an imputer with nothing to fill.
"""

import pickle
from collections.abc import Hashable
from dataclasses import dataclass, replace
from hashlib import sha256

from crossfold_workers.fitting.batch import Recipe
from crossfold_workers.fitting.recording import FitRecorder
from crossfold_workers.fitting.stages import Stage
from crossfold_workers.messages import Outcome
from crossfold_workers.shortcuts.cache import Cache

NAME = "equal data"
KEPT_BYTES = 32 * 2**20


def content_of(stage: Stage) -> bytes | None:
    """A hash of a stage's data, with its types and layout. None if it cannot be taken."""
    hashed = sha256()
    try:
        data = (stage.X, stage.y, stage.queries)
        hashed.update(pickle.dumps(data, 5, buffer_callback=lambda part: hashed.update(part.raw())))
    except Exception:
        return None
    return hashed.digest()


@dataclass(frozen=True)
class _Passed:
    """A stage without its data, and the number of random draws that had been noticed by then."""

    stage: Stage
    draws: int


class EqualData:
    """Keeps the outcomes of one family by the data that led to them, and finds those of others.

    An outcome is not kept if a fit on the way drew from a global generator. Each fit has its own
    seed, so the result would depend on which candidate came first.
    """

    def __init__(self, kept: Cache, fold: int, recorder: FitRecorder) -> None:
        self._kept, self._fold, self._recorder = kept, fold, recorder
        self._passed: dict[str, _Passed] = {}

    def enter(self, stage: Stage) -> None:
        """Fits are about to start from this stage."""
        if stage.content:
            light = replace(stage, X=None, y=None, queries=())
            self._passed[stage.key] = _Passed(light, self._recorder.count_draws())

    def find(self, stage: Stage, recipe: Recipe) -> Outcome | None:
        key = self._key(stage, recipe)
        rest: Outcome | None = self._kept.get(key) if key else None
        if rest is None:
            return None
        self._recorder.task.count_saving(NAME, 1, 0)
        return replace(
            rest,
            candidate=recipe.key,
            fit_time=stage.seconds_alone + rest.fit_time,
            fit_share=stage.seconds,
            notices=stage.notices + rest.notices,
        )

    def keep(self, recipe: Recipe, outcome: Outcome) -> None:
        for passed in filter(None, (self._passed.get(step.key) for step in recipe.steps)):
            stage, key = passed.stage, self._key(passed.stage, recipe)
            if key and not outcome.failures and passed.draws == self._recorder.count_draws():
                seconds = max(outcome.fit_time - stage.seconds_alone, 0)
                notices = outcome.notices[len(stage.notices) :]
                rest = replace(outcome, fit_time=seconds, notices=notices)
                self._kept.put(key, rest, 1000 + len(pickle.dumps(outcome.predictions)))

    def _key(self, stage: Stage, recipe: Recipe) -> Hashable:
        later = [step.own_key for step in recipe.steps[stage.depth :]]
        return (self._fold, stage.content, *later) if stage.content and all(later) else None
