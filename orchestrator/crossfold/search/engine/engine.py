"""The engine: gets the pairs that strategies propose from the store, or has them computed."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from crossfold.credentials import note_credentials, redact
from crossfold.models.candidates import Candidate
from crossfold.search.engine.backlog import Backlog, Work
from crossfold.search.engine.dispatch import Dispatcher
from crossfold.search.engine.lookahead import Lookahead, Pair, tranches
from crossfold.search.engine.plan import describe_savings, families, spread
from crossfold.search.engine.recipes import Planner
from crossfold.search.engine.results import Results, ResultStore
from crossfold.search.engine.runner import Runner
from crossfold.search.engine.timeline import Timeline
from crossfold.search.identity.code import Code
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold_workers.fitting.batch import Family, Recipe
from crossfold_workers.job import Job
from crossfold_workers.messages import Outcome

WAVE = 5000
"""Candidates planned at a time, so that a huge grid starts at once and in bounded memory."""


@dataclass(frozen=True)
class Round:
    """Each of these candidates on each of these folds of the job. With no fold, it enrols them."""

    candidates: Sequence[Candidate]
    folds: Sequence[int]
    later: int = 0
    """The most pairs that the strategy expects to propose after these."""
    next_folds: Sequence[int] = ()
    """Folds on which idle cores may go ahead, with the first candidates first."""
    in_order: bool = False
    """Whether the first candidates should finish first, even if a few fits are then repeated."""


Rounds = Generator[Round, Results, None]
"""Yields a round, and is resumed with the results when all of the round's pairs have one."""


@dataclass
class Progress:
    total: int = 0
    """Pairs proposed so far, and those that strategies still expect. It falls as they drop some."""
    computed: int = 0
    reused: int = 0
    failed: int = 0
    running: int = 0
    seconds_left: float | None = None
    trouble: str | None = None
    news: list[tuple[Candidate, Outcome]] = field(default_factory=list)
    """Since the watcher was last called."""
    busy: bool = False
    """Whether any fit is queued or running."""

    @property
    def done(self) -> int:
        return self.computed + self.reused


@dataclass(eq=False)
class _Open:
    strategy: Rounds
    round: Round
    missing: int
    planned: int = 0
    ahead: Lookahead = field(default_factory=Lookahead)


class Engine(AbstractContextManager["Engine"]):
    def __init__(
        self,
        job: Job,
        fingerprint: Fingerprint,
        connect: Callable[[Job, Code], AbstractContextManager[Runner]],
        *,
        share: bool = True,
        keeper: ResultStore | None = None,
        watch: Callable[[Progress], None] = lambda progress: None,
    ) -> None:
        """`connect` is only called if there is something to compute. `watch` may raise to stop."""
        self.results = Results(keeper)
        self.progress = Progress()
        self._planner = Planner(job, fingerprint, share)
        self._connect, self._watch = partial(connect, job, fingerprint.code), watch
        fingerprint([metric.scorer for metric in job.metrics])  # Finds the code that they need.
        if keeper:
            fingerprint.warn_if_unreadable()
        note_credentials(job.metrics, _single_metadata(job))
        self._backlog = Backlog(fuse=share)
        self._resources = ExitStack()
        self._dispatcher: Dispatcher | None = None
        self._opened: list[_Open] = []
        self._unplanned: deque[_Open] = deque()
        self._complete: deque[_Open] = deque()
        self._waiting: dict[Pair, list[tuple[_Open, Candidate]]] = {}
        self._recalled: set[Pair] = set()
        self._models: dict[Pair, Outcome | None] = {}
        self._committed = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._resources:
            self._commit()

    @property
    def savings(self) -> dict[str, dict[str, Any]]:
        done = self._dispatcher
        return describe_savings(done.sharing, done.declines) if done else {}

    @property
    def tasks(self) -> int:
        return self._dispatcher.tasks if self._dispatcher else 0

    @property
    def timeline(self) -> Timeline:
        return self._dispatcher.timeline if self._dispatcher else Timeline()

    def run(self, *strategies: Rounds) -> Results:
        """Run the strategies side by side, to their ends."""
        for strategy in strategies:
            with suppress(StopIteration):
                self._open(strategy, next(strategy))
        while self._opened:
            if self._complete:
                self._resume(self._complete.popleft())
            elif self._unplanned and len(self._waiting) < WAVE:
                self._plan_wave(self._unplanned[0])
            else:
                self._go_ahead()
                self._dispatch().advance()
            self._report()
        self._commit()
        return self.results

    def fit(self, candidate: Candidate, folds: Sequence[int]) -> list[Outcome]:
        """Outcomes that hold the fitted model, an ordinary estimator. They are not stored."""
        note_credentials(candidate.model, candidate.params)
        recipe = self._planner.whole(candidate)
        self._models = {(recipe.key, fold): None for fold in folds}
        self._backlog.add(Work(Family(fold, (recipe,)), keep_model=True) for fold in folds)
        while None in self._models.values():
            self._dispatch().advance()
            self._report()
        outcomes, self._models = list(filter(None, self._models.values())), {}
        return outcomes

    def _open(self, strategy: Rounds, proposed: Round) -> None:
        pairs = len(proposed.candidates) * len(proposed.folds)
        self.progress.total += pairs + proposed.later
        self._opened.append(opened := _Open(strategy, proposed, pairs))
        (self._unplanned if proposed.candidates else self._complete).append(opened)

    def _resume(self, opened: _Open) -> None:
        self._opened.remove(opened)
        self.progress.total -= opened.round.later
        with suppress(StopIteration):
            self._open(opened.strategy, opened.strategy.send(self.results))

    def _plan_wave(self, opened: _Open) -> None:
        candidates = opened.round.candidates[opened.planned : opened.planned + WAVE]
        opened.planned += len(candidates)
        if opened.planned == len(opened.round.candidates):
            self._unplanned.popleft()
            if not opened.round.folds:
                self._complete.append(opened)
        note_credentials(*{c.model for c in candidates}, *(c.params for c in candidates))
        recipes = self._planner.recipes(candidates)
        keys = {
            candidate: recipe.key for candidate, recipe in zip(candidates, recipes, strict=True)
        }
        self._recalled |= self.results.enrol(keys)
        to_compute: dict[int, list[Recipe]] = defaultdict(list)
        for candidate, recipe in zip(candidates, recipes, strict=True):
            for fold in opened.round.folds:
                if outcome := self.results.known(recipe.key, fold):
                    self._count(opened, candidate, outcome)
                    continue
                if (recipe.key, fold) not in self._waiting:
                    to_compute[fold].append(recipe)
                self._waiting.setdefault((recipe.key, fold), []).append((opened, candidate))
        if to_compute:
            self._queue_wave(opened, recipes, to_compute)

    def _queue_wave(
        self, opened: _Open, recipes: Sequence[Recipe], to_compute: Mapping[int, Sequence[Recipe]]
    ) -> None:
        if opened.round.in_order:
            for tranche in tranches(recipes):
                self._queue(
                    {f: [r for r in rs if r.key in tranche] for f, rs in to_compute.items()}
                )
        else:
            self._queue(to_compute)
        if opened.round.next_folds:
            opened.ahead.offer(recipes, opened.round.next_folds)

    def _go_ahead(self) -> None:
        def tried(pair: Pair) -> bool:
            return pair in self._waiting or bool(self.results.known(*pair))

        for ahead in filter(None, (opened.ahead for opened in self._opened)):
            for family in ahead.take(self._dispatch().runner.slots, self._waiting, tried):
                self._waiting |= {(recipe.key, family.fold): [] for recipe in family.recipes}
                self._backlog.add([Work(family)])

    def _queue(self, recipes: Mapping[int, Sequence[Recipe]]) -> None:
        found = [family for fold in recipes for family in families(fold, recipes[fold])]
        if not self._backlog and not self._unplanned:
            found = spread(found, self._dispatch().runner.slots)
        # One fold goes first and times every candidate, so that the rest can go longest first.
        first = min(recipes)
        self._backlog.add(Work(family) for family in found if family.fold == first)
        self._backlog.add(Work(family) for family in found if family.fold != first)

    def _dispatch(self) -> Dispatcher:
        if self._dispatcher is None:
            runner = self._resources.enter_context(self._connect())
            self._dispatcher = Dispatcher(self._backlog, runner, self._deliver, self._still_wanted)
        return self._dispatcher

    def _still_wanted(self, pair: Pair) -> bool:
        """A pair that was begun early is forgotten if the next round has not asked for it."""
        if self._waiting.get(pair, True) or any(pair in each.ahead.taken for each in self._opened):
            return True
        del self._waiting[pair]
        return False

    def _deliver(self, outcome: Outcome) -> None:
        if outcome.failures or outcome.notices:
            outcome = _redacted(outcome)
        pair = (outcome.candidate, outcome.fold)
        if pair in self._models:
            self._models[pair] = outcome
            return
        self.results.add(outcome)
        for opened, candidate in self._waiting.pop(pair):
            self._count(opened, candidate, outcome)
        if not self._dispatch().runner.commit_seconds:
            self._report()

    def _count(self, opened: _Open, candidate: Candidate, outcome: Outcome) -> None:
        progress = self.progress
        if self.results.reveal(candidate, outcome):
            reused = (outcome.candidate, outcome.fold) in self._recalled
            progress.reused += reused
            progress.computed += not reused
            progress.failed += outcome.status != "ok"
            progress.news.append((candidate, outcome))
        else:
            progress.total -= 1
        opened.missing -= 1
        if not opened.missing:
            self._complete.append(opened)

    def _report(self) -> None:
        progress = self.progress
        if dispatcher := self._dispatcher:
            runner, mean = dispatcher.runner, self._backlog.timings.mean
            if time.monotonic() - self._committed >= runner.commit_seconds:
                self._commit()
            left = progress.total - progress.done
            progress.running, progress.trouble = dispatcher.running, runner.trouble
            progress.seconds_left = mean * left / runner.slots if mean and runner.slots else None
        progress.busy = bool(self._waiting and self._opened) or None in self._models.values()
        self._watch(progress)
        progress.news.clear()

    def _commit(self) -> None:
        self._committed = time.monotonic()
        if self.results.keeper:
            self.results.keeper.commit()


def _single_metadata(job: Job) -> dict[str, Any]:
    """The arguments of `fit` and of scorers, but for those with a value for each row."""
    return {name: value for name, value in job.metadata.items() if isinstance(value, str | dict)}


def _redacted(outcome: Outcome) -> Outcome:
    failures = (
        replace(each, cause=redact(each.cause), details=redact(each.details))
        for each in outcome.failures
    )
    notices = (each._replace(message=redact(each.message)) for each in outcome.notices)
    return replace(outcome, failures=tuple(failures), notices=tuple(notices))
