"""The engine: gets the pairs that strategies propose from the store, or has them computed."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from crossfold.credentials import note_credentials, redact
from crossfold.models.candidates import Candidate
from crossfold.search.engine.backlog import Backlog, Lookahead
from crossfold.search.engine.dispatch import Dispatcher
from crossfold.search.engine.plan import Pair, QueuedFamily, describe_savings, queues_of
from crossfold.search.engine.recipes import Planner
from crossfold.search.engine.results import Results, ResultStore
from crossfold.search.engine.runner import Runner
from crossfold.search.engine.timeline import Timeline
from crossfold.search.identity.code import Code
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold_workers.fitting.batch import Family, Recipe
from crossfold_workers.job import Job
from crossfold_workers.messages import Outcome, Saving

WAVE = 5000
"""Candidates planned at a time, so that a huge grid starts at once and in bounded memory."""


@dataclass(frozen=True)
class Round:
    """A strategy's request for each candidate on each fold. With no fold, it only enrols them."""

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
    """How far a search has got, as its watcher sees it."""

    total: int = 0
    """Pairs proposed so far, and those that strategies still expect. It falls as they drop some."""
    computed: int = 0
    reused: int = 0
    failed: int = 0
    running: int = 0
    seconds_left: float | None = None
    trouble: str | None = None
    news: list[tuple[Candidate, Outcome]] = field(default_factory=list)
    """The outcomes that have come since the watcher was last called."""
    busy: bool = False
    """Whether any fit is queued or running."""

    @property
    def done(self) -> int:
        return self.computed + self.reused


@dataclass(eq=False)
class _OpenRound:
    """A round that its strategy is waiting for."""

    strategy: Rounds
    round: Round
    missing: int
    """The number of its pairs that have no outcome yet."""
    planned: int = 0
    """The number of its candidates that have been planned."""
    ahead: Lookahead = field(default_factory=Lookahead)


class _OpenRounds:
    """Tracks which round waits for which pair, and resumes a strategy when its round is done."""

    def __init__(self, results: Results, progress: Progress) -> None:
        self.all: list[_OpenRound] = []
        self.unplanned: deque[_OpenRound] = deque()
        self.complete: deque[_OpenRound] = deque()
        self.waiting: dict[Pair, list[tuple[_OpenRound, Candidate]]] = {}
        """The pairs that are queued or running. Nothing waits yet for one that was begun early."""
        self._results, self._progress = results, progress
        self._stored: set[Pair] = set()

    def start(self, strategy: Rounds) -> None:
        with suppress(StopIteration):
            self._open(strategy, next(strategy))

    def resume_next(self) -> None:
        self.all.remove(done := self.complete.popleft())
        self._progress.total -= done.round.later
        with suppress(StopIteration):
            self._open(done.strategy, done.strategy.send(self._results))

    def next_wave(self) -> tuple[_OpenRound, Sequence[Candidate]]:
        opened = self.unplanned[0]
        candidates = opened.round.candidates[opened.planned : opened.planned + WAVE]
        opened.planned += len(candidates)
        if opened.planned == len(opened.round.candidates):
            self.unplanned.popleft()
            if not opened.round.folds:
                self.complete.append(opened)
        return opened, candidates

    def request(
        self, opened: _OpenRound, candidates: Sequence[Candidate], recipes: Sequence[Recipe]
    ) -> dict[int, list[Recipe]]:
        """Counts the pairs that are known, and gives by fold those that nobody has queued."""
        wave = list(zip(candidates, recipes, strict=True))
        self._stored |= self._results.enrol({candidate: recipe.key for candidate, recipe in wave})
        to_compute: dict[int, list[Recipe]] = defaultdict(list)
        for candidate, recipe in wave:
            for fold in opened.round.folds:
                if outcome := self._results.known(recipe.key, fold):
                    self._count(opened, candidate, outcome)
                    continue
                if (recipe.key, fold) not in self.waiting:
                    to_compute[fold].append(recipe)
                self.waiting.setdefault((recipe.key, fold), []).append((opened, candidate))
        return to_compute

    def begin_early(self, slots: int) -> Iterator[Family]:
        """Families of the rounds that are likely to come next, for slots that would be idle."""

        def tried(pair: Pair) -> bool:
            return pair in self.waiting or bool(self._results.known(*pair))

        for ahead in filter(None, (opened.ahead for opened in self.all)):
            for family in ahead.take(slots, self.waiting, tried):
                self.waiting |= {(recipe.key, family.fold): [] for recipe in family.recipes}
                yield family

    def still_wanted(self, pair: Pair) -> bool:
        """Whether to compute a pair. One begun early is forgotten if no round has asked for it."""
        if self.waiting.get(pair, True) or any(pair in each.ahead.taken for each in self.all):
            return True
        del self.waiting[pair]
        return False

    def deliver(self, outcome: Outcome) -> None:
        self._results.add(outcome)
        for opened, candidate in self.waiting.pop((outcome.candidate, outcome.fold)):
            self._count(opened, candidate, outcome)

    def _open(self, strategy: Rounds, proposed: Round) -> None:
        pairs = len(proposed.candidates) * len(proposed.folds)
        self._progress.total += pairs + proposed.later
        self.all.append(opened := _OpenRound(strategy, proposed, pairs))
        (self.unplanned if proposed.candidates else self.complete).append(opened)

    def _count(self, opened: _OpenRound, candidate: Candidate, outcome: Outcome) -> None:
        progress = self._progress
        if self._results.reveal(candidate, outcome):
            reused = (outcome.candidate, outcome.fold) in self._stored
            progress.reused += reused
            progress.computed += not reused
            progress.failed += outcome.status != "ok"
            progress.news.append((candidate, outcome))
        else:
            progress.total -= 1
        opened.missing -= 1
        if not opened.missing:
            self.complete.append(opened)


class Engine(AbstractContextManager["Engine"]):
    """Runs strategies on one job: plans their rounds, dispatches the fits, and reports progress."""

    def __init__(
        self,
        job: Job,
        fingerprint: Fingerprint,
        connect: Callable[[Job, Code], AbstractContextManager[Runner]],
        *,
        share: bool = True,
        store: ResultStore | None = None,
        watch: Callable[[Progress], None] = lambda progress: None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`connect` is only called if there is something to compute. `watch` may raise to stop."""
        self.results, self.progress = Results(store), Progress()
        self._planner = Planner(job, fingerprint, share)
        fingerprint([metric.scorer for metric in job.metrics])  # Finds the code that they need.
        if store:
            fingerprint.warn_if_unreadable()
        note_credentials(job.metrics, _single_metadata(job))
        self._rounds = _OpenRounds(self.results, self.progress)
        self._dispatcher = Dispatcher(
            Backlog(fuse=share),
            partial(connect, job, fingerprint.code),
            self._deliver,
            self._rounds.still_wanted,
            clock,
        )
        self._models: dict[Pair, Outcome | None] = {}
        self._watch = watch

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._dispatcher.connection:
            self.results.commit()

    @property
    def savings(self) -> dict[str, Saving]:
        savings = self._dispatcher.savings
        return describe_savings(savings.sharing, savings.declines)

    @property
    def tasks(self) -> int:
        return self.timeline.tasks

    @property
    def timeline(self) -> Timeline:
        return self._dispatcher.timeline

    @property
    def ends_with_idle_slot(self) -> bool:
        """Whether the search's last pairs are running, and leave a slot idle."""
        rounds = self._rounds
        if not rounds.waiting or rounds.unplanned or not self._dispatcher.has_idle_slot:
            return False
        return bool(rounds.all) and not any(opened.round.later for opened in rounds.all)

    def run(self, *strategies: Rounds) -> Results:
        """Run the strategies side by side, to their ends."""
        rounds, dispatcher = self._rounds, self._dispatcher
        for strategy in strategies:
            rounds.start(strategy)
        while rounds.all:
            if rounds.complete:
                rounds.resume_next()
            elif rounds.unplanned and len(rounds.waiting) < WAVE:
                self._plan_wave()
            else:
                for family in rounds.begin_early(dispatcher.connection.open().slots):
                    dispatcher.backlog.add([QueuedFamily(family)])
                dispatcher.advance()
            self._report()
        self.results.commit()
        return self.results

    def fit(self, candidate: Candidate, folds: Sequence[int]) -> list[Outcome]:
        """Outcomes that hold the fitted model, an ordinary estimator. They are not stored."""
        recipe, dispatcher = self._whole(candidate), self._dispatcher
        self._models = {(recipe.key, fold): None for fold in folds}
        dispatcher.backlog.add(
            _for_model(recipe, fold) for fold in folds if (recipe.key, fold) != dispatcher.early
        )
        if dispatcher.early in self._models:
            dispatcher.claim_early()
        dispatcher.drop_early()
        while None in self._models.values():
            self._dispatcher.advance()
            self._report()
        outcomes, self._models = list(filter(None, self._models.values())), {}
        return outcomes

    def fit_early(self, candidate: Candidate | None, fold: int) -> None:
        """Starts what `fit` is likely to be asked for, in place of any other such fit."""
        if candidate is None:
            self._dispatcher.drop_early()
        elif not self.has_begun(candidate, fold):
            self._dispatcher.start_early(_for_model(self._whole(candidate), fold))

    def has_begun(self, candidate: Candidate, fold: int) -> bool:
        """Whether `fit` would find this pair started early."""
        early = self._dispatcher.early
        return early is not None and early == (self._whole(candidate).key, fold)

    def _whole(self, candidate: Candidate) -> Recipe:
        note_credentials(candidate.model, candidate.params)
        return self._planner.whole(candidate)

    def _plan_wave(self) -> None:
        opened, candidates = self._rounds.next_wave()
        note_credentials(*{c.model for c in candidates}, *(c.params for c in candidates))
        recipes = self._planner.recipes(candidates)
        if not (to_compute := self._rounds.request(opened, candidates, recipes)):
            return
        backlog = self._dispatcher.backlog
        more_work = backlog or self._rounds.unplanned
        idle_slots = 0 if more_work else self._dispatcher.connection.open().slots
        for queue in queues_of(to_compute, idle_slots, recipes if opened.round.in_order else ()):
            backlog.add(map(QueuedFamily, queue))
        if opened.round.next_folds:
            opened.ahead.offer(recipes, opened.round.next_folds)

    def _deliver(self, outcome: Outcome) -> None:
        if outcome.failures or outcome.notices:
            outcome = _redacted(outcome)
        if (pair := (outcome.candidate, outcome.fold)) in self._models:
            self._models[pair] = outcome
            return
        self._rounds.deliver(outcome)
        if not self._dispatcher.connection.open().commit_seconds:
            self._report()

    def _report(self) -> None:
        progress, dispatcher, rounds = self.progress, self._dispatcher, self._rounds
        if runner := dispatcher.connection.runner:
            self.results.commit(at_most_every=runner.commit_seconds)
            mean, left = dispatcher.backlog.timings.mean, progress.total - progress.done
            progress.running, progress.trouble = dispatcher.running, runner.trouble
            progress.seconds_left = mean * left / runner.slots if mean and runner.slots else None
        progress.busy = bool(rounds.waiting and rounds.all) or None in self._models.values()
        self._watch(progress)
        progress.news.clear()


def _for_model(recipe: Recipe, fold: int) -> QueuedFamily:
    return QueuedFamily(Family(fold, (recipe,)), keep_model=True)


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
