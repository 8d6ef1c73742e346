"""The work not yet submitted: its order, and how much of it makes one task."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass

from crossfold.search.engine.runner import TaskHandle
from crossfold_workers.fitting.batch import Family, Recipe

# Dask spends about 2 ms on a task, and takes about 10 ms to start the next.
SHORTEST_TASK = 0.05
LONGEST_FUSED_TASK = 1.0
SHORTEST_SLICE = 0.1

_TASKS_A_SECOND = 100
"""Many slots get longer tasks, so that one scheduler keeps up with room to spare."""
_LONGEST_QUEUED_TASK = 5.0
_WORTH_SORTING_AGAIN = 500


@dataclass(frozen=True, slots=True)
class Work:
    family: Family
    begun: frozenset[str] = frozenset()
    """Fits that earlier tasks made for it."""
    inherits: TaskHandle | None = None
    """The task that holds those fits."""
    alone: bool = False
    """A suspect of a crash or time-out, which shares neither a fit nor a task."""
    keep_model: bool = False
    losses: int = 0


class Timings:
    """Guesses a pair's time from its candidate's other folds, or else from its kind of model."""

    def __init__(self) -> None:
        self._candidates: dict[str, float] = {}
        self._kinds: dict[type, list[float]] = defaultdict(lambda: [0.0, 0.0])
        self._seconds, self._pairs = 0.0, 0

    def observe(self, recipe: Recipe, seconds: float) -> None:
        last = recipe.steps[-1]
        self._candidates[recipe.key] = seconds
        kind = self._kinds[type(last.estimator)]
        kind[0] += seconds
        kind[1] += last.size
        self._seconds += seconds
        self._pairs += 1

    @property
    def mean(self) -> float | None:
        return self._seconds / self._pairs if self._pairs else None

    def guess(self, family: Family) -> float:
        """Infinite for a kind of model that has not been timed."""
        return sum(map(self._guess, family.recipes))

    def _guess(self, recipe: Recipe) -> float:
        if (seconds := self._candidates.get(recipe.key)) is not None:
            return seconds
        last = recipe.steps[-1]
        kind = self._kinds.get(type(last.estimator))
        return kind[0] / kind[1] * last.size if kind else math.inf


class Backlog:
    def __init__(self, fuse: bool) -> None:
        self.timings = Timings()
        self.pairs = 0
        self._fuse = fuse
        self._queues: deque[list[Work]] = deque()
        self._sorted: list[Work] | None = None

    def __len__(self) -> int:
        return sum(map(len, self._queues))

    def __bool__(self) -> bool:
        return bool(self._queues)

    def add(self, work: Iterable[Work], urgent: bool = False) -> None:
        """Queue work to run after all that is here, or before it. Within it, the longest first."""
        if queue := list(work):
            self.pairs += sum(len(item.family.recipes) for item in queue)
            (self._queues.appendleft if urgent else self._queues.append)(queue)

    def next_may_queue(self, slots: int) -> bool:
        """Whether it is short, or small beside what is left, so that it cannot hold up the end."""
        longest = min(self._seconds_per_slot(slots) / 2, _LONGEST_QUEUED_TASK)
        return self.timings.guess(self._front()[-1].family) < max(longest, LONGEST_FUSED_TASK)

    def take(self, slots: int) -> list[Work]:
        """The work of one task. Tasks shrink towards the end, so that all cores finish together."""
        longest = max(LONGEST_FUSED_TASK, slots / _TASKS_A_SECOND)
        target = min(max(self._seconds_per_slot(slots) / 4, SHORTEST_TASK), longest)
        queue = self._front()
        taken = [queue.pop()]
        seconds = self.timings.guess(taken[0].family)
        while queue and self._fuse and _can_join(taken[0], queue[-1]):
            seconds += self.timings.guess(queue[-1].family)
            if seconds > target:
                break
            taken.append(queue.pop())
        if not queue:
            self._queues.popleft()
        self.pairs -= sum(len(item.family.recipes) for item in taken)
        return taken

    def time_slice(self, slots: int) -> float:
        """How long a task may go on before it would be holding work that idle cores could do."""
        if self.timings.mean is None and len(self) >= slots:
            return LONGEST_FUSED_TASK
        return max(self._seconds_per_slot(slots) / 2, SHORTEST_SLICE)

    def _seconds_per_slot(self, slots: int) -> float:
        return (self.timings.mean or 0.0) * self.pairs / slots

    def _front(self) -> list[Work]:
        queue = self._queues[0]
        if queue is not self._sorted or len(queue) <= _WORTH_SORTING_AGAIN:
            queue.sort(key=self._urgency)
            self._sorted = queue
        return queue

    def _urgency(self, work: Work) -> tuple[float, ...]:
        seconds = self.timings.guess(work.family)
        if seconds == math.inf:
            return seconds, sum(recipe.steps[-1].size for recipe in work.family.recipes)
        # Short work goes fold by fold, so that a process cuts each fold once.
        return seconds if seconds > SHORTEST_TASK else 0.0, -work.family.fold


def _can_join(first: Work, other: Work) -> bool:
    solitary = first.alone or first.keep_model or other.alone or other.keep_model
    same_needs = first.family.recipes[0].needs == other.family.recipes[0].needs
    return not solitary and same_needs and first.inherits is other.inherits
