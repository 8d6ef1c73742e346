"""What a task notes while it fits: its progress, its times, and what sharing has saved."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from time import perf_counter

from crossfold_workers.fitting.batch import Link, Recipe, Step
from crossfold_workers.fitting.declines import Declines, decline_of
from crossfold_workers.messages import Began, Message, Outcome
from crossfold_workers.seeding import Seed, generator_states, seed_generators


class Pause(BaseException):
    """Raised between fits, to leave the rest of a batch to other tasks."""


class TaskProgress:
    """Reports a task's outcomes, counts its savings and declines, and ends it in time."""

    def __init__(
        self, report: Callable[[Message], None], seconds: float, must_stop: Callable[[], bool]
    ) -> None:
        self.report = report
        self.savings: dict[str, tuple[int, int]] = {}
        self.declines = Declines()
        self.has_fitted = False
        self._deadline, self._must_stop = perf_counter() + seconds, must_stop

    def may_pause(self) -> None:
        """Called when nothing is half done. Each task makes one fit at least."""
        if self.has_fitted and (perf_counter() > self._deadline or self._must_stop()):
            raise Pause

    def finish(self, outcome: Outcome) -> None:
        self.declines.observe(outcome)
        self.report(outcome)

    def count_saving(self, kind: str, pairs: int, fits: int) -> None:
        before = self.savings.get(kind, (0, 0))
        self.savings[kind] = (before[0] + pairs, before[1] + fits)


class FitRecorder:
    """Announces, seeds and times the fits of one family."""

    def __init__(self, task: TaskProgress, fold: int, seed: Seed | None) -> None:
        self.task, self.fold, self._seed = task, fold, seed
        self.users: dict[str, list[Recipe]] = defaultdict(list)
        """The key of a step -> the recipes that have it."""
        self.opened: set[str] = set()
        """The links and steps whose fits have begun."""
        self._seconds: dict[str, float] = defaultdict(float)
        self._lap = perf_counter()
        self._draws = 0
        self._states: object = None

    def begin(self, node: str) -> None:
        """Work on this link or step starts or goes on."""
        self.opened.add(node)
        self.task.report(Began(self.fold, node))
        if self._seed is not None:
            if watching := self._states is not None:
                self.count_draws()
            seed_generators(self._seed, self.fold, node)
            self._states = generator_states() if watching else None

    def count_draws(self) -> int:
        """A number that has grown if a fit drew from a global generator since the last call."""
        before, self._states = self._states, generator_states()
        self._draws += before != self._states
        return self._draws

    def restart_clock(self) -> None:
        """The time since the last charge was spent on no fit."""
        self._lap = perf_counter()

    def charge(self, steps: Sequence[Step]) -> float:
        """The time since the last charge, which is returned, was spent on these steps."""
        before, self._lap = self._lap, perf_counter()
        per_size = (self._lap - before) / sum(step.size for step in steps)
        for step in steps:
            self._seconds[step.key] += per_size * step.size
        return self._lap - before

    def take_share(self, step: Step) -> float:
        """What each recipe that has this step bears of the time charged to it."""
        return self._seconds.pop(step.key, 0.0) / len(self.users[step.key])

    def served(self, link: Link, new_fit: bool) -> None:
        """A shortcut has given the product of one step."""
        self.task.count_saving(link.shortcut.name, 1, new_fit)

    def declined(self, steps: Sequence[Step], link: Link, error: Exception) -> None:
        """A shortcut has raised instead of giving these steps' products."""
        pairs = [(recipe.key, self.fold) for step in steps for recipe in self.users[step.key]]
        self.task.declines.add(decline_of(link.shortcut.name, error), len(steps), pairs)
