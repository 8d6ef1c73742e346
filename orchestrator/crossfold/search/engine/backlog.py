"""The work not yet submitted: its order, and how much of it makes one task."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence

from crossfold.search.engine.plan import Pair, QueuedFamily, by_last_fit, last_fit
from crossfold_workers.fitting.batch import Family, Recipe

# Dask spends about 2 ms on a task, and takes about 10 ms to start the next.
SHORTEST_TASK = 0.05
LONGEST_FUSED_TASK = 1.0
SHORTEST_SLICE = 0.1

_TASKS_A_SECOND = 100
"""Many slots get longer tasks, so that one scheduler keeps up with room to spare."""
_LONGEST_QUEUED_TASK = 5.0
_WORTH_SORTING_AGAIN = 500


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
        """The family's seconds, which are infinite for a kind of model that has not been timed."""
        return sum(map(self._guess, family.recipes))

    def _guess(self, recipe: Recipe) -> float:
        if (seconds := self._candidates.get(recipe.key)) is not None:
            return seconds
        last = recipe.steps[-1]
        kind = self._kinds.get(type(last.estimator))
        return kind[0] / kind[1] * last.size if kind else math.inf


class Backlog:
    """Queues of families that wait for a slot, from which tasks are cut by their timings."""

    def __init__(self, fuse: bool) -> None:
        self.timings = Timings()
        self.pairs = 0
        self._fuse = fuse
        self._queues: deque[list[QueuedFamily]] = deque()
        self._sorted: list[QueuedFamily] | None = None

    def __len__(self) -> int:
        return sum(map(len, self._queues))

    def __bool__(self) -> bool:
        return bool(self._queues)

    def add(self, parts: Iterable[QueuedFamily], urgent: bool = False) -> None:
        """Adds a queue behind the others, or ahead. Within a queue the longest goes first."""
        if queue := list(parts):
            self.pairs += sum(len(item.family.recipes) for item in queue)
            (self._queues.appendleft if urgent else self._queues.append)(queue)

    def next_may_queue(self, slots: int) -> bool:
        """Whether the next task is short, or so small a part that it cannot hold up the end."""
        longest = min(self._seconds_per_slot(slots) / 2, _LONGEST_QUEUED_TASK)
        return self.timings.guess(self._front()[-1].family) < max(longest, LONGEST_FUSED_TASK)

    def take(self, slots: int) -> list[QueuedFamily]:
        """The families of one task. Tasks shrink towards the end, so cores finish together."""
        longest = max(LONGEST_FUSED_TASK, slots / _TASKS_A_SECOND)
        target = min(max(self._seconds_per_slot(slots) / 4, SHORTEST_TASK), longest)
        queue = self._front()
        taken = [queue.pop()]
        seconds = self.timings.guess(taken[0].family)
        while queue and self._fuse and taken[0].can_join(queue[-1]):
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

    def _front(self) -> list[QueuedFamily]:
        queue = self._queues[0]
        if queue is not self._sorted or len(queue) <= _WORTH_SORTING_AGAIN:
            queue.sort(key=self._urgency)
            self._sorted = queue
        return queue

    def _urgency(self, queued: QueuedFamily) -> tuple[float, ...]:
        seconds = self.timings.guess(queued.family)
        if seconds == math.inf:
            return seconds, sum(recipe.steps[-1].size for recipe in queued.family.recipes)
        # Short work goes fold by fold, so that a process cuts each fold once.
        return seconds if seconds > SHORTEST_TASK else 0.0, -queued.family.fold


class Lookahead:
    """The pairs that the next round is likely to hold, for cores that this one leaves idle."""

    def __init__(self) -> None:
        self.taken: set[Pair] = set()
        self._families: deque[Family] = deque()
        self._last_fits: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._families)

    def offer(self, recipes: Sequence[Recipe], folds: Sequence[int]) -> None:
        self._last_fits |= {recipe.key: last_fit(recipe) for recipe in recipes}
        groups = by_last_fit(recipes)
        self._families += (Family(fold, group) for fold in folds for group in groups)

    def take(
        self, slots: int, waiting: Iterable[Pair], tried: Callable[[Pair], bool]
    ) -> list[Family]:
        """A family for each slot that the fits of the `waiting` pairs cannot fill."""
        fits = set()
        for key, fold in waiting:
            fits.add((self._last_fits.get(key, key), fold))
            if len(fits) >= slots:
                return []
        taken: list[Family] = []
        while self._families and len(fits) + len(taken) < slots:
            family = self._families.popleft()
            if recipes := tuple(r for r in family.recipes if not tried((r.key, family.fold))):
                taken.append(Family(family.fold, recipes))
                self.taken.update((recipe.key, family.fold) for recipe in recipes)
        return taken
