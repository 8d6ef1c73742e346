"""The runner for a stream: all the batches that wait go through the data together."""

import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from io import BytesIO
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle
from sklearn import config_context

from crossfold.cluster.settings import BackendSettings
from crossfold.cluster.streaming.abilities import CannotStream
from crossfold.cluster.streaming.cluster_scheduler import scheduler_for
from crossfold.cluster.streaming.passes import Reader, Training, score
from crossfold.cluster.streaming.scheduler import StreamScheduler, WorkDropped, WorkerDied
from crossfold.cluster.streaming.stream import MOST_BATCHES
from crossfold.errors import CrossfoldError
from crossfold.search.engine.runner import Receive, TaskHandle
from crossfold.search.identity.code import Code
from crossfold_workers.fitting.batch import Batch, Recipe
from crossfold_workers.fitting.evaluation import SHARED_STEPS
from crossfold_workers.job import Job
from crossfold_workers.messages import Began, Died, Ended, Lost, Message, Mismatch, Outcome
from crossfold_workers.streaming.by_value import ImportedVariables, ValuePickler
from crossfold_workers.streaming.learners import Learner, Settings
from crossfold_workers.versions import versions_of


class StreamRunner:
    """A `Runner` whose passes run in a thread, so that the engine can store and stop meanwhile."""

    commit_seconds = 0.15
    slots = MOST_BATCHES

    def __init__(self, job: Job, code: Code, scheduler: StreamScheduler) -> None:
        self._job, self._code, self._scheduler = job, code, scheduler
        self._reader = Reader(job.X, scheduler, self._pack)
        self._queue: dict[TaskHandle, Batch] = {}
        self._inbox: SimpleQueue[tuple[TaskHandle, Message]] = SimpleQueue()
        self._thread = ThreadPoolExecutor(1)
        self._passes: Future[None] | None = None
        self._members: dict[type, dict[str, Any]] = {}
        """Of each of the user's classes that was packed, as they were at first."""

    @property
    def trouble(self) -> str | None:
        return self._scheduler.trouble

    def submit(self, batch: Batch, inherits: TaskHandle | None) -> TaskHandle:
        self._queue[handle := TaskHandle()] = batch
        return handle

    def wait(self, receive: Receive) -> None:
        if self._queue and not self._passes:
            self._passes = self._thread.submit(self._run, self._take_alike())
        over = self._passes if self._passes and self._passes.done() else None
        with suppress(Empty):
            receive(*self._inbox.get(timeout=0 if over else 0.05))
        while not self._inbox.empty():
            receive(*self._inbox.get())
        if over:
            self._passes = over.result()
        self._scheduler.tend()

    def model(self, handle: TaskHandle) -> Any:
        return handle.result

    def close(self) -> None:
        self._scheduler.stop()
        self._thread.shutdown()
        # Unpickling a class that went by value replaces the original's methods with copies, and
        # a later search would take it for other code.
        for cls, members in self._members.items():
            for name, member in members.items():
                if vars(cls).get(name) is not member:
                    setattr(cls, name, member)

    def _take_alike(self) -> dict[TaskHandle, Batch]:
        def kind(handle: TaskHandle) -> object:
            batch = self._queue[handle]
            # The suspects of a crash, which get no shortcuts, go through the data alone.
            return (batch.resources, batch.keep_model) if batch.shortcuts else handle

        first = kind(next(iter(self._queue)))
        return {t: self._queue.pop(t) for t in list(self._queue) if kind(t) == first}

    def _run(self, batches: Mapping[TaskHandle, Batch]) -> None:
        fault: Died | Lost | None = None
        try:
            with config_context(**self._job.config):
                for news in self._evaluate(batches):
                    self._inbox.put(news)
        except Mismatch as error:
            raise CrossfoldError(str(error)) from None
        except WorkerDied as error:
            fault = Died("crashed", str(error))
        except WorkDropped:
            fault = Lost()
        for handle, batch in batches.items():
            uses = [
                (f.fold, s.key) for f in batch.families for r in f.recipes for s in r.steps[:-1]
            ]
            savings = {SHARED_STEPS: (len(uses), len(set(uses)))} if uses else {}
            self._inbox.put((handle, fault or Ended(savings, -1, frozenset(), has_result=True)))

    def _evaluate(
        self, batches: Mapping[TaskHandle, Batch]
    ) -> Iterator[tuple[TaskHandle, Message]]:
        training = Training(self._reader, self._job.seed)
        pairs: dict[Learner, tuple[TaskHandle, Recipe]] = {}
        for handle, batch in batches.items():
            yield handle, Began(batch.families[0].fold, batch.families[0].recipes[0].path[0])
            for family in batch.families:
                pairs |= {training.add(r, family.fold): (handle, r) for r in family.recipes}
        self._scheduler.expect(len(pairs), batch.resources)
        training.run()
        self._job.X.check_files()
        scored_on, unscored = self._job.X.test if batch.keep_model else self._job.X, {}
        for learner, (handle, recipe) in pairs.items():
            if failure := learner.failure:
                yield handle, Outcome(recipe.key, learner.fold, "error", failures=(failure,))
                continue
            seconds = sum(step.seconds for step in learner.chain)
            unscored[learner] = Outcome(recipe.key, learner.fold, "ok", fit_time=seconds)
            if batch.keep_model:
                handle.result = training.model(recipe, learner)
            if not scored_on:
                yield handle, unscored.pop(learner)
        if unscored:
            for learner, found in score(self._reader, scored_on, self._job.metrics, unscored):
                yield pairs[learner][0], replace(unscored[learner], **found)

    def _pack(self, contents: Any) -> bytes:
        """The user's own classes go by value, as workers need not have their modules."""
        imported = ImportedVariables(self._code.imported_variables(), frozenset(self._code.sources))
        registered = cloudpickle.list_registry_pickle_by_value()
        with ExitStack() as undo:
            for name in (self._code.sources.keys() & sys.modules.keys()) - registered:
                cloudpickle.register_pickle_by_value(sys.modules[name])
                undo.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
            settings = Settings(self._job.config, versions_of(self._code.libraries), imported)
            pickler = ValuePickler(file := BytesIO())
            pickler.dump((settings, contents))
        own = {*self._code.sources, "__main__"}
        for cls in pickler.definitions:
            if isinstance(cls, type) and cls.__module__ in own and cls not in self._members:
                self._members[cls] = dict(vars(cls))
        return file.getvalue()


@contextmanager
def stream_runner(job: Job, code: Code, backend: BackendSettings) -> Iterator[StreamRunner]:
    if backend.fit_timeout or backend.dashboard:
        option = "a fit timeout" if backend.fit_timeout else "a dashboard of its own"
        raise CannotStream(f"A streamed search cannot have {option}.", fix="Leave that option out.")
    with scheduler_for(backend) as scheduler, closing(StreamRunner(job, code, scheduler)) as runner:
        yield runner
