"""The runner for a stream: all the batches that wait go through the data together."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import cloudpickle

from crossfold.cluster.placement import Placement
from crossfold.engine.runner import Receive, Ticket
from crossfold.identity.code import Code
from crossfold.streaming.abilities import CannotStream
from crossfold.streaming.scoring import score
from crossfold.streaming.site import Site, WorkerDied, site_for
from crossfold.streaming.training import Reader, Training
from crossfold_workers.batch import Batch
from crossfold_workers.job import Job
from crossfold_workers.reports import Began, Died, Ended, Outcome, Report

_News = Iterator[tuple[Ticket, Report] | None]


class StreamRunner:
    commit_seconds = 0.15
    trouble: str | None = None
    slots = 256
    """The most batches in one pass, whose models are all in memory together."""

    def __init__(self, job: Job, code: Code, site: Site) -> None:
        self._job, self._code = job, code
        self._reader = Reader(job.X, site, self._pack)
        self._queue: dict[Ticket, Batch] = {}
        self._news = self._work()

    def submit(self, batch: Batch, inherits: Ticket | None) -> Ticket:
        self._queue[ticket := Ticket()] = batch
        return ticket

    def wait(self, receive: Receive) -> None:
        if news := next(self._news):
            receive(*news)

    def model(self, ticket: Ticket) -> Any:
        return ticket.result

    def close(self) -> None:
        self._news.close()

    def _work(self) -> Any:
        while True:
            # The suspects of a crash, which get no shortcuts, go through the data alone.
            tickets = [ticket for ticket, batch in self._queue.items() if batch.shortcuts]
            batches = {t: self._queue.pop(t) for t in tickets or list(self._queue)[:1]}
            end: Report = Ended({}, -1, frozenset(), has_result=True)
            try:
                yield from self._evaluate(batches) if batches else [None]
            except WorkerDied as death:
                end = Died("crashed", str(death))
            yield from ((ticket, end) for ticket in batches)

    def _evaluate(self, batches: Mapping[Ticket, Batch]) -> _News:
        training, pairs = Training(self._reader), []
        for ticket, batch in batches.items():
            first = batch.families[0]
            yield ticket, Began(first.fold, first.recipes[0].path[0])
            pairs += [
                (ticket, recipe, training.add(recipe, family.fold))
                for family in batch.families
                for recipe in family.recipes
            ]
        yield from training.run()
        unscored, tickets = {}, {}
        for ticket, recipe, learner in pairs:
            fold, seconds = learner.fold, sum(step.seconds for step in learner.chain)
            if learner.failure:
                failures = (learner.failure,)
                yield ticket, Outcome(recipe.key, fold, "error", failures=failures)
            elif batches[ticket].keep_model:
                ticket.result = training.model(recipe, learner)
                yield ticket, Outcome(recipe.key, fold, "ok", fit_time=seconds)
            else:
                unscored[learner] = Outcome(recipe.key, fold, "ok", fit_time=seconds)
                tickets[learner] = ticket
        for scored in score(self._reader, self._job.metrics, unscored):
            yield scored and (tickets[scored[0]], scored[1])

    def _pack(self, contents: Any) -> bytes:
        """The user's own classes go by value, as workers need not have their modules."""
        registered = cloudpickle.list_registry_pickle_by_value()
        with ExitStack() as undo:
            for name in (self._code.sources.keys() & sys.modules.keys()) - registered:
                cloudpickle.register_pickle_by_value(sys.modules[name])
                undo.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
            return bytes(cloudpickle.dumps((self._job.config, contents)))


@contextmanager
def stream_runner(job: Job, code: Code, placement: Placement) -> Iterator[StreamRunner]:
    if placement.fit_timeout or placement.dashboard:
        option = "a fit timeout" if placement.fit_timeout else "a dashboard of its own"
        raise CannotStream(f"A streamed search cannot have {option}. Leave that option out.")
    with site_for(placement) as site, closing(StreamRunner(job, code, site)) as runner:
        yield runner
