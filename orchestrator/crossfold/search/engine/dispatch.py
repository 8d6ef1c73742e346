"""Keeps the workers supplied, and decides what becomes of the pairs that a task leaves undone."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from crossfold.errors import CrossfoldError, IncompleteError
from crossfold.search.engine.backlog import Backlog, Work
from crossfold.search.engine.lookahead import Pair
from crossfold.search.engine.plan import families
from crossfold.search.engine.runner import Growing, Runner, TaskHandle
from crossfold.search.engine.timeline import Timeline
from crossfold_workers.fitting.batch import Batch, Family, Recipe
from crossfold_workers.fitting.declines import raise_if_strict
from crossfold_workers.messages import (
    Began,
    Decline,
    Died,
    Ended,
    Failure,
    Lost,
    Outcome,
    Refused,
    Report,
)

MOST_LOSSES = 25


@dataclass
class _RunningTask:
    work: list[Work]
    waiting: dict[Pair, Recipe] = field(init=False)
    began: Began | None = None
    held: Outcome | None = None
    """An outcome that waits for its model."""

    def __post_init__(self) -> None:
        self.waiting = {(r.key, w.family.fold): r for w in self.work for r in w.family.recipes}

    def left(self) -> Iterator[Work]:
        return _narrowed(self.work, self.waiting.__contains__)


class Dispatcher:
    def __init__(
        self,
        backlog: Backlog,
        runner: Runner,
        deliver: Callable[[Outcome], None],
        wanted: Callable[[Pair], bool],
    ) -> None:
        self.sharing: dict[str, tuple[int, int]] = {}
        self.declines: Counter[Decline] = Counter()
        self.tasks = 0
        self.timeline = Timeline()
        self.runner = runner
        self._growing = runner if isinstance(runner, Growing) else None
        self._backlog = backlog
        self._deliver, self._wanted = deliver, wanted
        self._flights: dict[TaskHandle, _RunningTask] = {}

    @property
    def running(self) -> int:
        """The pairs in tasks that have started."""
        return sum(len(flight.waiting) for flight in self._flights.values() if flight.began)

    def advance(self) -> None:
        backlog, slots = self._backlog, self.runner.slots
        while backlog and slots and self._has_room(slots):
            if not (work := list(_narrowed(backlog.take(slots), self._wanted))):
                continue
            idle_cores = len(backlog) + len(self._flights) + 1 < slots
            seconds = math.inf if slots == 1 else 0.0 if idle_cores else backlog.time_slice(slots)
            batch = Batch(
                tuple(item.family for item in work), seconds, not work[0].alone, work[0].keep_model
            )
            handle = self.runner.submit(batch, work[0].inherits)
            self._flights[handle] = _RunningTask(work)
            self.timeline.submitted(handle, slots)
            self.tasks += 1
        if self._growing:
            self._growing.expect(len(backlog), backlog.pairs, backlog.timings.mean)
        self.runner.wait(self._receive)

    def _has_room(self, slots: int) -> bool:
        # A short task is queued ahead, so that no core waits for the round trip.
        busy = len(self._flights)
        return busy < slots or (busy < 2 * slots and self._backlog.next_may_queue(slots))

    def _receive(self, handle: TaskHandle, report: Report) -> None:
        flight = self._flights.get(handle)
        if flight is None:
            return  # Dask ran the task again after losing a worker.
        match report:
            case Began():
                flight.began = report
            case Outcome(status="ok") if flight.work[0].keep_model:
                flight.held = report
            case Outcome(transient=True) if not flight.work[0].alone:
                self._try_again(flight, report)
            case Outcome():
                self._settle(flight, report)
            case Refused():
                raise CrossfoldError(report.reason)
            case _:
                del self._flights[handle]
                self.timeline.ended(handle)
                self._backlog.add(self._aftermath(handle, flight, report), urgent=True)

    def _settle(self, flight: _RunningTask, outcome: Outcome) -> None:
        if recipe := flight.waiting.pop((outcome.candidate, outcome.fold), None):
            self._backlog.timings.observe(recipe, outcome.seconds_spent)
            self._deliver(outcome)

    def _try_again(self, flight: _RunningTask, outcome: Outcome) -> None:
        """Once, alone and not urgently: what the machine lacked may be free by then."""
        pair = (outcome.candidate, outcome.fold)
        if flight.waiting.pop(pair, None):
            self._backlog.add(replace(w, alone=True) for w in _narrowed(flight.work, pair.__eq__))

    def _aftermath(
        self, handle: TaskHandle, flight: _RunningTask, end: Ended | Died | Lost
    ) -> list[Work]:
        if isinstance(end, Died):
            return list(self._after_death(flight, end))
        if isinstance(end, Ended) and flight.held:
            model = self.runner.model(handle)
            if model is not None:
                self._settle(flight, replace(flight.held, model=model))
            end = Lost()
        if isinstance(end, Lost):
            return [_after_loss(work) for work in flight.left()]
        for kind, (pairs, fits) in end.savings.items():
            before = self.sharing.get(kind, (0, 0))
            self.sharing[kind] = (before[0] + pairs, before[1] + fits)
        raise_if_strict(end.declines)
        self.declines.update(end.declines)
        return [part for work in flight.left() for part in _after_pause(work, handle, end)]

    def _after_death(self, flight: _RunningTask, death: Died) -> Iterator[Work]:
        began = flight.began
        for work in list(flight.left()):
            fold, recipes = work.family.fold, work.family.recipes
            suspects = {
                r.key: r
                for r in recipes
                if not began or (began.fold == fold and began.node in r.path)
            }
            # A time-out needs a second look only if a shortcut made the fit larger than some need.
            plain = began and any(s.key == began.node for r in recipes for s in r.steps)
            proven = death.status == "timeout" and (plain or len(suspects) == 1)
            for recipe in suspects.values():
                if work.alone or proven:
                    failed = Outcome(
                        recipe.key, fold, death.status, failures=(Failure(death.cause),)
                    )
                    self._settle(flight, failed)
                else:
                    yield replace(work, family=Family(fold, (recipe,)), alone=True)
            if others := tuple(recipe for recipe in recipes if recipe.key not in suspects):
                yield replace(work, family=Family(fold, others))


def _narrowed(items: Iterable[Work], keep: Callable[[Pair], bool]) -> Iterator[Work]:
    for work in items:
        fold = work.family.fold
        recipes = tuple(recipe for recipe in work.family.recipes if keep((recipe.key, fold)))
        if len(recipes) == len(work.family.recipes):
            yield work
        elif recipes:
            yield replace(work, family=Family(fold, recipes))


def _after_pause(work: Work, handle: TaskHandle, end: Ended) -> Iterable[Work]:
    family = work.family
    fresh = end.opened - work.begun
    if family.fold != end.fold or all(fresh.isdisjoint(r.path) for r in family.recipes):
        return [work]
    begun = work.begun | end.opened
    parts = families(family.fold, family.recipes, begun)
    inherits = handle if end.has_result else work.inherits
    return [replace(work, family=part, begun=begun, inherits=inherits) for part in parts]


def _after_loss(work: Work) -> Work:
    if work.losses >= MOST_LOSSES:
        raise IncompleteError(
            f"The same task was lost {MOST_LOSSES} times along with its worker. Check the "
            "workers' logs and memory limits, then run the same search again to resume."
        )
    return replace(work, inherits=None, losses=work.losses + 1)
