"""Keeps the slots busy, and decides what becomes of the pairs that a task leaves undone."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from crossfold.errors import CrossfoldError, IncompleteError
from crossfold.search.engine.backlog import Backlog
from crossfold.search.engine.plan import Pair, QueuedFamily, batch_of, families, narrowed, own_fit
from crossfold.search.engine.runner import CancellingRunner, Runner, ScalableRunner, TaskHandle
from crossfold.search.engine.timeline import Timeline
from crossfold_workers.fitting.batch import Family, Recipe
from crossfold_workers.fitting.declines import raise_if_strict
from crossfold_workers.messages import (
    Began,
    Decline,
    Died,
    Ended,
    Failure,
    Lost,
    Message,
    Outcome,
    Refused,
)

MOST_LOSSES = 25


@dataclass
class SavingsCounter:
    """What the tasks that have ended saved by sharing, and what shortcuts declined."""

    sharing: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Kind of sharing -> the pairs that it served, and the fits that it took."""
    declines: Counter[Decline] = field(default_factory=Counter)

    def add(self, end: Ended) -> None:
        for kind, (pairs, fits) in end.savings.items():
            before = self.sharing.get(kind, (0, 0))
            self.sharing[kind] = (before[0] + pairs, before[1] + fits)
        self.declines.update(end.declines)


class _RunningTask:
    """A submitted task, and what it has reported so far."""

    def __init__(self, parts: list[QueuedFamily]) -> None:
        self.parts = parts
        self.waiting: dict[Pair, Recipe] = {
            (recipe.key, part.family.fold): recipe
            for part in parts
            for recipe in part.family.recipes
        }
        self.began: Began | None = None
        self.held: Outcome | None = None
        """An outcome that waits for its model."""

    def left(self) -> Iterator[QueuedFamily]:
        return narrowed(self.parts, self.waiting.__contains__)


@dataclass
class _EarlyTask:
    """A task that nothing has asked for yet. Its messages wait, so its faults harm no search."""

    part: QueuedFamily
    handle: TaskHandle
    messages: list[Message] = field(default_factory=list)
    has_slot: bool = True


class Dispatcher:
    """Turns a backlog into tasks, and their messages into outcomes.

    It knows time only from the outcomes and from `clock`, so a simulated runner can drive it.
    """

    def __init__(
        self,
        backlog: Backlog,
        connect: Callable[[], AbstractContextManager[Runner]],
        deliver: Callable[[Outcome], None],
        wanted: Callable[[Pair], bool] = bool,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.backlog, self.savings, self.timeline = backlog, SavingsCounter(), Timeline(clock)
        self.connection = _Connection(connect)
        self._deliver, self._wanted = deliver, wanted
        self._running: dict[TaskHandle, _RunningTask] = {}
        self._early: _EarlyTask | None = None

    @property
    def running(self) -> int:
        """The number of pairs in tasks that have started."""
        return sum(len(task.waiting) for task in self._running.values() if task.began)

    @property
    def early(self) -> Pair | None:
        """The pair that was started early, until it is claimed or dropped."""
        family = self._early and self._early.part.family
        return (family.recipes[0].key, family.fold) if family else None

    @property
    def has_idle_slot(self) -> bool:
        """Whether one stays idle however the running tasks divide their work."""
        if self.backlog or not self.connection.cancelling:
            return False
        slots, fits = self.connection.open().slots, set()
        for task in self._running.values():
            for (_, fold), recipe in task.waiting.items():
                fits.add((own_fit(recipe.steps[-1]), fold))
                if len(fits) >= slots:
                    return False
        return len(self._running) < slots

    def start_early(self, part: QueuedFamily) -> None:
        """Runs it on an idle slot, which it loses as soon as another task needs that."""
        self.drop_early()
        runner = self.connection.open()
        self._early = _EarlyTask(part, runner.submit(batch_of([part]), None))
        self.timeline.submitted(self._early.handle, runner.slots)

    def drop_early(self) -> None:
        early, self._early = self._early, None
        if early and self.connection.cancelling:
            self.connection.cancelling.cancel(early.handle)
            self.timeline.ended(early.handle)

    def claim_early(self) -> None:
        """Makes it an ordinary task, as if it had been submitted only now."""
        early, self._early = self._early, None
        assert early
        self._running[early.handle] = _RunningTask([early.part])
        for message in early.messages:
            self._receive(early.handle, message)

    def advance(self) -> None:
        """Submits tasks while there is room, then takes in the messages that have come."""
        backlog, runner = self.backlog, self.connection.open()
        slots = runner.slots
        while backlog and slots and self._has_room(slots):
            if parts := list(narrowed(backlog.take(slots), self._wanted)):
                if self._early and self._early.has_slot and len(self._running) + 1 >= slots:
                    self.drop_early()
                handle = runner.submit(batch_of(parts, self._time_slice(slots)), parts[0].inherits)
                self._running[handle] = _RunningTask(parts)
                self.timeline.submitted(handle, slots)
        if scalable := self.connection.scalable:
            scalable.expect(len(backlog), backlog.pairs, backlog.timings.mean)
        runner.wait(self._receive)

    def _has_room(self, slots: int) -> bool:
        # A short task is queued ahead, so that no core waits for the round trip.
        busy = len(self._running)
        return busy < slots or (busy < 2 * slots and self.backlog.next_may_queue(slots))

    def _time_slice(self, slots: int) -> float:
        if slots == 1:
            return math.inf
        idle_cores = len(self.backlog) + len(self._running) + 1 < slots
        return 0.0 if idle_cores else self.backlog.time_slice(slots)

    def _receive(self, handle: TaskHandle, message: Message) -> None:
        if self._early and handle is self._early.handle:
            self._early.messages.append(message)
            if isinstance(message, Ended | Died | Lost):
                self._early.has_slot = False
                self.timeline.ended(handle)
            return
        task = self._running.get(handle)
        if task is None:
            return  # Dask ran the task again after losing a worker.
        match message:
            case Began():
                task.began = message
            case Outcome(status="ok") if task.parts[0].keep_model:
                task.held = message
            case Outcome(transient=True) if not task.parts[0].alone:
                self._retry_alone(task, (message.candidate, message.fold))
            case Outcome():
                self._accept(task, message)
            case Refused():
                raise CrossfoldError(message.reason, message.fix)
            case _:
                del self._running[handle]
                self.timeline.ended(handle)
                self.backlog.add(self._left_over(handle, task, message), urgent=True)

    def _accept(self, task: _RunningTask, outcome: Outcome) -> None:
        if recipe := task.waiting.pop((outcome.candidate, outcome.fold), None):
            self.backlog.timings.observe(recipe, outcome.seconds_spent)
            self._deliver(outcome)

    def _retry_alone(self, task: _RunningTask, pair: Pair) -> None:
        """Queues the pair last, since what the machine lacked may be free by then."""
        if task.waiting.pop(pair, None):
            self.backlog.add(replace(p, alone=True) for p in narrowed(task.parts, pair.__eq__))

    def _left_over(
        self, handle: TaskHandle, task: _RunningTask, end: Ended | Died | Lost
    ) -> list[QueuedFamily]:
        """The families that must run again, now that their task is over."""
        if isinstance(end, Died):
            failed, again = blame(task.left(), task.began, end)
            for outcome in failed:
                self._accept(task, outcome)
            return again
        if isinstance(end, Ended) and task.held:
            model = self.connection.open().model(handle)
            if model is not None:
                self._accept(task, replace(task.held, model=model))
            end = Lost()
        if isinstance(end, Lost):
            return [_after_loss(part) for part in task.left()]
        raise_if_strict(end.declines)
        self.savings.add(end)
        return [rest for part in task.left() for rest in _after_pause(part, handle, end)]


class _Connection(ExitStack):
    """A runner that is opened at its first use, so that a stored search starts no cluster."""

    def __init__(self, connect: Callable[[], AbstractContextManager[Runner]]) -> None:
        super().__init__()
        self._connect = connect
        self.runner: Runner | None = None
        self.scalable: ScalableRunner | None = None
        self.cancelling: CancellingRunner | None = None

    def open(self) -> Runner:
        if self.runner is None:
            self.runner = runner = self.enter_context(self._connect())
            self.scalable = runner if isinstance(runner, ScalableRunner) else None
            self.cancelling = runner if isinstance(runner, CancellingRunner) else None
        return self.runner


class Blame(NamedTuple):
    """What becomes of the unfinished pairs of a task whose fit process has died."""

    failed: list[Outcome]
    again: list[QueuedFamily]


def blame(left: Iterable[QueuedFamily], began: Began | None, death: Died) -> Blame:
    """Suspects the pairs that needed the fit that had begun, or all if none had.

    A suspect runs again alone, and fails if it dies alone. The others run again as they were.
    """
    verdict, failures = Blame([], []), (Failure(death.cause),)
    for part in left:
        fold, recipes = part.family.fold, part.family.recipes
        suspects = {
            r.key: r for r in recipes if not began or (began.fold == fold and began.node in r.path)
        }
        # A time-out needs a second look only if a shortcut made the fit larger than some need.
        plain = began and any(step.key == began.node for r in recipes for step in r.steps)
        proven = death.status == "timeout" and (plain or len(suspects) == 1)
        for recipe in suspects.values():
            if part.alone or proven:
                verdict.failed.append(Outcome(recipe.key, fold, death.status, failures=failures))
            else:
                verdict.again.append(replace(part, family=Family(fold, (recipe,)), alone=True))
        if others := tuple(recipe for recipe in recipes if recipe.key not in suspects):
            verdict.again.append(replace(part, family=Family(fold, others)))
    return verdict


def _after_pause(part: QueuedFamily, handle: TaskHandle, end: Ended) -> list[QueuedFamily]:
    """Divides a family at the fits that its task made before its time slice ran out."""
    family = part.family
    fresh = end.opened - part.begun
    if family.fold != end.fold or all(fresh.isdisjoint(r.path) for r in family.recipes):
        return [part]
    begun = part.begun | end.opened
    inherits = handle if end.has_result else part.inherits
    found = families(family.fold, family.recipes, begun)
    return [replace(part, family=each, begun=begun, inherits=inherits) for each in found]


def _after_loss(part: QueuedFamily) -> QueuedFamily:
    if part.losses >= MOST_LOSSES:
        raise IncompleteError(
            f"The same task was lost {MOST_LOSSES} times along with its worker.",
            "Check the workers' logs and memory limits, then run the same search again to resume.",
        )
    return replace(part, inherits=None, losses=part.losses + 1)
