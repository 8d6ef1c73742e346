"""A runner that fits nothing, on a clock of its own. The tests of the dispatcher use it too."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from crossfold.search.engine.runner import Receive, TaskHandle
from crossfold_workers.fitting.batch import Batch, Recipe
from crossfold_workers.messages import Began, Ended, Message, Outcome
from crossfold_workers.processes.threads import share_of


class Work(NamedTuple):
    """CPU seconds that up to `threads` cores can share, and the message that follows them."""

    seconds: float
    message: Message | None = None
    threads: int = 1


LastFit = Callable[[Sequence[Recipe], int], Sequence[Work]]
"""The work of the fit that serves the first of these recipes on a fold, and perhaps others."""


@dataclass(eq=False, kw_only=True)
class _Task(TaskHandle):
    """A batch, and how far it has got. Its result is the keys of the steps that it has."""

    batch: Batch
    arrives: float
    script: Iterator[Work] = field(default_factory=lambda: iter(()))
    work: Work = field(default_factory=lambda: Work(0.0))
    left: float = 0.0


class SimulatedRunner:
    """One worker, whose tasks keep their time slices and share out its idle cores."""

    commit_seconds, trouble = 0.15, None

    def __init__(
        self,
        slots: int,
        last_fit: LastFit,
        step_seconds: Callable[[Recipe, int], float] = lambda recipe, depth: 0.0,
        latency: float = 0.0,
    ) -> None:
        self.slots, self.now = slots, 0.0
        self._last_fit, self._step_seconds, self._latency = last_fit, step_seconds, latency
        self._queued: deque[_Task] = deque()
        self._running: list[_Task] = []

    def submit(self, batch: Batch, inherits: TaskHandle | None) -> TaskHandle:
        steps = set(inherits.result) if inherits else set()
        task = _Task(result=steps, batch=batch, arrives=self.now + self._latency)
        self._queued.append(task)
        return task

    def cancel(self, handle: TaskHandle) -> None:
        (self._running if handle in self._running else self._queued).remove(handle)

    def model(self, handle: TaskHandle) -> object:
        return "a model"

    def wait(self, receive: Receive) -> None:
        """Moves the clock on to the next event."""
        queued, running = self._queued, self._running
        while queued and len(running) < self.slots and queued[0].arrives <= self.now:
            running.append(task := queued.popleft())
            task.script = self._play(task)
        idle, count = self.slots - len(running), len(running)
        speeds = [
            min(task.work.threads, 1 + share_of(idle, count, at)) for at, task in enumerate(running)
        ]
        ends = [self.now + task.left / speed for task, speed in zip(running, speeds, strict=True)]
        before, self.now = (
            self.now,
            min([*ends, queued[0].arrives if queued and idle else math.inf]),
        )
        for task, speed, end in list(zip(running, speeds, ends, strict=True)):
            task.left -= (self.now - before) * speed
            if end <= self.now:
                self._go_on(task, receive)

    def _go_on(self, task: _Task, receive: Receive) -> None:
        while True:
            if message := task.work.message:
                receive(task, message)
                if not isinstance(message, Began | Outcome):
                    self._running.remove(task)
                    return
            task.work = next(task.script)
            task.left = task.work.seconds
            if task.left:
                return

    def _play(self, task: _Task) -> Iterator[Work]:
        """As a fit process does: depth first, one fit at least, and none after the time slice."""
        deadline, has_fitted = self.now + task.batch.seconds, False
        for family in task.batch.families:
            fold, opened, waiting = family.fold, set(), _depth_first(family.recipes)
            while waiting:
                if has_fitted and self.now >= deadline:
                    passes_on = any(s.key in opened for r in waiting for s in r.steps[:-1])
                    yield Work(0.0, Ended({}, fold, frozenset(opened), passes_on))
                has_fitted, first = True, waiting[0]
                depth, step = next(
                    (d, s) for d, s in enumerate(first.steps) if (fold, s.key) not in task.result
                )
                yield Work(0.0, Began(fold, step.path[0]))
                opened.update([*(link.key for link in step.links), step.key])
                if step.key != first.key:
                    task.result.add((fold, step.key))
                    yield Work(self._step_seconds(first, depth))
                    continue
                yield from (works := self._last_fit(waiting, fold))
                served = {w.message.candidate for w in works if isinstance(w.message, Outcome)}
                waiting = [recipe for recipe in waiting if recipe.key not in served]
        yield Work(0.0, Ended({}, -1, frozenset(), task.batch.keep_model))


def _depth_first(recipes: Sequence[Recipe]) -> list[Recipe]:
    order: dict[str, int] = {}
    for node in (node for recipe in recipes for node in recipe.path):
        order.setdefault(node, len(order))
    return sorted(recipes, key=lambda r: [order[n] for s in r.steps for n in (s.path[0], s.key)])
