"""One attempt at a problem: opens its store and engine, runs its searches, and follows them."""

import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from crossfold.cluster.backend import Backend
from crossfold.data.locations import local_path
from crossfold.errors import CrossfoldError, IncompleteError
from crossfold.models.candidates import Candidate
from crossfold.runs.early_refit import EarlyRefit, may_refit_early
from crossfold.runs.problem import InnerSearch, Problem, Solution
from crossfold.search.engine.engine import Engine, Progress, Round, Rounds
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold.search.strategies.base import Follower, SearchState
from crossfold.search.strategies.exhaustive import exhaustive
from crossfold.text import seconds
from crossfold_workers.messages import Outcome
from crossfold_workers.scoring.predictions import Array, Kept

if TYPE_CHECKING:
    from crossfold.runs.store.result_store import RunStore

Watch = Callable[[Progress, SearchState], None]
"""Is called as results arrive, and may raise to stop the search."""


@dataclass(frozen=True)
class RunOptions:
    """Where and how a problem is run. None of it changes a score."""

    out: Path | None = None
    """The output folder. With none, nothing is stored."""
    backend: Backend = field(default_factory=Backend)
    share: bool = True
    retry_failed: bool = False
    time_limit: float | None = None
    started: float = field(default_factory=time.monotonic)
    command: str | None = None
    """What repeats the run, with no credentials."""
    min_score: float | None = None
    """The gate: a run whose winner has a lower mean is not published."""

    @classmethod
    def from_keywords(
        cls,
        *,
        out: str | os.PathLike[str] | None,
        n_jobs: int | None,
        client: Any,
        fit_timeout: float | str | None,
        share: bool,
        time_limit: float | str | None = None,
    ) -> Self:
        """From the keywords that the library's classes and functions have in common."""
        timeout, limit = (None if t is None else seconds(t) for t in (fit_timeout, time_limit))
        folder = None if out is None else local_path(out)
        return cls(folder, Backend.for_n_jobs(n_jobs, client, timeout), share, time_limit=limit)


class Attempt:
    """A problem's searches on one engine. Enter `engine` before asking for any work."""

    def __init__(
        self,
        problem: Problem,
        options: RunOptions,
        fingerprint: Fingerprint,
        store: "RunStore | None",
        watch: Watch,
    ) -> None:
        self.problem, self.options, self.store = problem, options, store
        self._fingerprint, self._watch = fingerprint, watch
        deadline = options.started + options.time_limit if options.time_limit else None
        self._main = Follower(problem.strategy, problem.start(deadline=deadline))
        self._inner_winners: dict[InnerSearch, Candidate] = {}
        self._stored_standing = (0, 0)
        may = may_refit_early(problem, options.backend)
        self._early = EarlyRefit(problem, options.backend) if may else None

    @cached_property
    def engine(self) -> Engine:
        backend = self.options.backend
        # Nothing watches the clock while the first connection is made.
        wait = min(backend.worker_wait, self.options.time_limit or math.inf)
        return Engine(
            (self._early or self.problem).job,
            self._fingerprint,
            replace(backend, worker_wait=wait).connect,
            share=self.options.share,
            store=self.store,
            watch=self._report,
        )

    @property
    def solution(self) -> Solution:
        """As it stands, whether or not the searches have ended."""
        return Solution(self.problem, self._main.state, self.engine.results, self._inner_winners)

    def search(self) -> Solution:
        """Run the main search and the inner ones side by side, to their ends."""
        main = [self._main.rounds()] if self.problem.folds else []
        self.engine.run(*main, *map(self._search_within, self.problem.nested))
        return self.solution

    def early_refit(self, winner: Candidate) -> Outcome | None:
        """Its refit, if that was started early and gave a model with no warning."""
        if not (self._early and self.engine.has_begun(winner, self._early.fold)):
            return None
        [outcome] = self.engine.fit(winner, [self._early.fold])
        return outcome if outcome.status == "ok" and not outcome.notices else None

    def out_of_fold(self, candidate: Candidate) -> dict[str, Array]:
        """Its predictions on the ranking folds, as columns. Empty if the source gives none."""
        folds = [self.problem.job.folds[fold] for fold in self.problem.folds]
        return self.problem.source.out_of_fold(folds, partial(self._predictions, candidate))

    def _predictions(self, candidate: Candidate) -> Sequence[Kept | None]:
        """The candidate is fitted again if the search kept none."""
        problem, results = self.problem, self.engine.results
        if problem.job.keep is None:
            job = problem.keeping_predictions().job
            with Engine(job, Fingerprint(), self.options.backend.connect) as engine:
                results = engine.run(exhaustive([candidate], problem.folds))
        return results.predictions(candidate, problem.folds)

    def _search_within(self, inner: InnerSearch) -> Rounds:
        follower = Follower(self.problem.strategy, self.problem.start(inner))
        yield from follower.rounds()
        state, outer = follower.state, [] if inner.outer is None else [inner.outer]
        results = yield Round([], [], later=len(outer))
        table = state.scoring.table(results, state.candidates, state.folds)
        if (best := self.problem.choose(state.candidates, table)) is not None:
            self._inner_winners[inner] = state.candidates[best]
            yield Round([state.candidates[best]], outer)

    def _report(self, progress: Progress) -> None:
        state, enrolled = self._main.state, self.engine.results.keys
        standing = (len(enrolled), len(state.dropped))
        needed = state.dropped or state.rungs or len(enrolled) > len(state.candidates)
        if self.store and needed and standing != self._stored_standing:
            self._stored_standing = standing
            self.store.note_standing(enrolled, set(state.candidates), state.dropped)
        if self.problem.source.in_passes:  # Its pairs end together, so none foretells the others.
            progress.seconds_left = None
        self._watch(progress, state)
        if self._early:
            self._early.follow(self.engine, progress, state)


@contextmanager
def open_attempt(
    problem: Problem,
    options: RunOptions,
    watch: Watch = lambda progress, state: None,
    identity: Sequence[object] = (),
) -> Iterator[Attempt]:
    """With an output folder, this holds the run's own folder until the block ends.

    `identity` is all that the folder's files depend on beyond the job and the candidates.
    """
    fingerprint = Fingerprint()
    if options.out is None:
        yield Attempt(problem, options, fingerprint, None, watch)
        return
    from crossfold.runs.store.result_store import identify, open_run

    search = identify(problem.candidates, fingerprint)
    with open_run(
        options.out,
        problem.name,
        problem.job,
        fingerprint(search, *identity) if identity else search,
        fingerprint,
        fit_timeout=options.backend.fit_timeout,
        retry_failed=options.retry_failed,
    ) as store:
        yield Attempt(problem, options, fingerprint, store, watch)


@dataclass(frozen=True)
class Leader:
    """The best candidate so far, for a display of progress."""

    candidate: Candidate
    mean: float
    folds: int
    """How many folds the mean is over. More folds come before a higher mean."""


Show = Callable[[Progress, Leader | None], None]


class Watcher:
    """A `Watch` that shows the leader, and stops a search that is out of time or of candidates."""

    def __init__(self, problem: Problem, show: Show) -> None:
        self._problem, self._show = problem, show
        self._own: set[Candidate] = set()
        self._scores: dict[Candidate, list[float]] = defaultdict(list)
        self._failed: dict[Candidate, str] = {}
        self._leader: Leader | None = None

    def __call__(self, progress: Progress, state: SearchState) -> None:
        if len(self._own) != len(state.candidates):
            self._own = set(state.candidates)
        for candidate, outcome in progress.news:
            if outcome.fold in self._problem.folds and candidate in self._own:
                self._note(candidate, outcome)
        self._show(progress, self._leader)
        # A candidate with a failed fold cannot win, so nothing is gained by going on.
        if len(self._failed) == len(self._problem.candidates):
            raise CrossfoldError(f"Every candidate failed. {next(iter(self._failed.values()))}")
        if state.deadline and progress.busy and time.monotonic() > state.deadline:
            raise IncompleteError(
                "The time limit was reached.", "Run the same search again to resume."
            )

    def _note(self, candidate: Candidate, outcome: Outcome) -> None:
        metric, leader = self._problem.metric.name, self._leader
        if fault := outcome.fault(metric):
            self._failed[candidate] = fault
            self._leader = None if leader and leader.candidate is candidate else leader
        elif metric in outcome.scores and candidate not in self._failed:
            scores = self._scores[candidate]
            scores.append(outcome.scores[metric])
            if not leader or len(scores) >= leader.folds:
                mean = math.fsum(scores) / len(scores)
                if not leader or (len(scores), mean) > (leader.folds, leader.mean):
                    self._leader = Leader(candidate, mean, len(scores))
            if len(scores) == len(self._problem.folds):
                del self._scores[candidate]
