"""Runs batches as Dask tasks.

Each is tied to the worker chosen for it. Dask would pile them on the holders of the data, and run
a lost one again from its start, where the dispatcher repeats only what was left undone.
"""

import concurrent.futures
import itertools
import logging
import math
import os
import pickle
import sys
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from statistics import fmean
from typing import Self, cast

import cloudpickle
from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError

from crossfold.cluster.clients import in_background
from crossfold.cluster.membership import Membership, wait_text
from crossfold.cluster.replicas import DataReplicas
from crossfold.cluster.settings import BackendSettings, cores
from crossfold.cluster.worker_load import Needs, WorkerLoad, shortage
from crossfold.errors import CrossfoldError, IncompleteError
from crossfold.search.engine.runner import Receive, TaskHandle
from crossfold.search.identity.code import Code
from crossfold_workers.fitting.batch import Batch
from crossfold_workers.job import Job
from crossfold_workers.messages import Died, Ended, Lost, Message, Refused
from crossfold_workers.processes.packing import PackedBatch, PackedJob, ProcessEnvironment
from crossfold_workers.processes.tasks import end_fit_processes, run_batch
from crossfold_workers.user_code.pickling import loads
from crossfold_workers.versions import versions_of

log = logging.getLogger("crossfold")

SILENCE_SECONDS = 10.0
"""A running task reports at least every second. After this long, its worker is busy or frozen."""

_CHECK_EVERY = 0.1
_CLUSTER_FAULTS = (concurrent.futures.CancelledError, ClosedClientError, KilledWorker, OSError)

_Message = tuple[int, str, list[bytes]]
"""A task's number, its worker, and pickled messages."""


@dataclass(eq=False, kw_only=True)
class _Task(TaskHandle):
    """A batch on its way through the cluster. Its future keeps its result on the worker."""

    batch: PackedBatch
    needs: Needs
    parent: "_Task | None"
    """The task whose fitted steps it starts from, until it has a worker."""
    worker: str = ""
    source: str = ""
    """The worker that has those fitted steps."""
    future: Future[bytes | None] | None = None
    heard: float = 0.0


class _Packer:
    """Pickles the job once and each batch in turn, with the user's code that they need."""

    def __init__(self, job: Job, code: Code, settings: BackendSettings) -> None:
        self._folds, self._code, self._settings, self._cores = job.folds, code, settings, cores()
        here = ProcessEnvironment(str(Path.cwd()), list(sys.path), dict(os.environ))
        with _pickling():
            self.job = PackedJob.of(
                job, sorted(code.libraries), code.pack, here if settings.local else None
            )

    def pack(self, batch: Batch, slots: int) -> tuple[PackedBatch, Needs]:
        """The packed batch, which is numbered when it gets a worker, and its needs."""
        # It trains on more rows than any fold did, and nothing else is running.
        refit = not len(self._folds[batch.families[0].fold].test)
        sources = self._code.pack()
        fit_threads, worker_threads = self._threads(batch.threads, refit, slots)
        with _pickling():
            pickled = cloudpickle.dumps(batch)
        packed = PackedBatch(
            -1,
            pickled,
            {name: sources[name] for name in sources.keys() - self.job.sources.keys()},
            fit_threads,
            None if refit else self._settings.fit_timeout,
            inherits=None,
            versions=versions_of(self._code.libraries),
            worker_threads=worker_threads,
            borrows=not batch.threads,
        )
        return packed, Needs(worker_threads, tuple(batch.resources.items()))

    def _threads(self, asked: int | None, refit: bool, slots: int) -> tuple[int, int]:
        """The threads that a fit may use, and how many of its worker's threads that takes.

        On a cluster, a worker's thread stands for a core. Locally it stands for a share of all.
        """
        if not self._settings.local:
            return asked or 1, asked or 1
        share = self._cores // slots
        if not asked:
            return self._cores if refit else share, 1
        threads = min(asked, self._cores)
        return threads, min(math.ceil(threads / share), slots)


class _Tasks:
    """The unfinished tasks: those that wait for a worker with room, and those that have one."""

    def __init__(self, client: Client, replicas: DataReplicas, load: WorkerLoad) -> None:
        self.load = load
        self.waiting: dict[Needs, deque[_Task]] = defaultdict(deque)
        self.placed: dict[int, _Task] = {}
        self._client, self._replicas = client, replicas
        self._numbers = itertools.count()

    def __iter__(self) -> Iterator[_Task]:
        return itertools.chain(self.placed.values(), *self.waiting.values())

    def place_waiting(self) -> None:
        for needs, line in self.waiting.items():
            while line and (worker := self.load.idlest(self._replicas.held, needs)):
                self._place(line.popleft(), worker)

    def finish(self, task: _Task) -> None:
        del self.placed[task.batch.handle]
        self.load.remove(task.worker, task.needs)

    def cancel(self, task: _Task) -> None:
        self.finish(task)
        if task.future:
            task.future.release()

    def move_off_silent_worker(self, task: _Task) -> None:
        self.load.silent_at[task.worker] = task.heard = time.monotonic()
        worker = self.load.idlest(self._replicas.held, task.needs)
        if worker and worker != task.worker and self.load.has_idle_thread(worker):
            self.cancel(task)
            self._place(task, worker)

    def failure_of(self, task: _Task) -> Lost | Refused | None:
        """The last message of a task that failed outside its fit process, and so sends none."""
        if task.future and task.future.status == "error":
            with suppress(*_CLUSTER_FAULTS):
                error = task.future.exception(timeout=1)
                if not isinstance(error, KilledWorker | ConnectionError):
                    return Refused(f"{type(error).__name__}: {error}")
        elif task.future and task.future.status != "cancelled":
            present = {task.worker, task.source} <= self._replicas.held.keys()
            return None if present else Lost()
        return Lost()

    def _place(self, task: _Task, worker: str) -> None:
        held, number = self._replicas.held, next(self._numbers)
        parent = task.parent if task.parent and task.parent.worker in held else None
        inherits = parent.batch.handle if parent else None
        task.batch = replace(task.batch, handle=number, inherits=inherits)
        task.worker, task.source = worker, parent.worker if parent else worker
        task.parent, task.future, task.heard = None, None, time.monotonic()
        self.placed[number] = task
        self.load.add(worker, task.needs)
        with suppress(*_CLUSTER_FAULTS):  # A task with no future is found to be lost.
            task.future = self._client.submit(
                run_batch,
                held[worker],
                task.batch,
                parent.future if parent else None,
                key=f"fit-{self._replicas.key[-32:]}{number:08x}",
                workers=[worker],
                resources=dict(task.needs.resources) or None,
                fifo_timeout=0,  # Searches that share a cluster take turns.
            )


class _Monitor:
    """Looks over the cluster for workers that came or went, and tasks that are lost or stuck."""

    def __init__(self, client: Client, job: PackedJob, settings: BackendSettings) -> None:
        self.inbox: SimpleQueue[_Message] = SimpleQueue()
        # A client never lets go of a handler, so it must not lead to the data.
        self.replicas = DataReplicas(client, job, partial(_on_event, self.inbox), settings.local)
        self.members = Membership(client, settings.worker_wait, fixed=settings.local)
        self.checked = 0.0
        self._settings = settings
        self._unmet_since: dict[Needs, float] = {}

    @property
    def slots(self) -> int:
        threads = self.members.threads
        return 0 if self.members.trouble else sum(threads.get(w, 0) for w in self.replicas.held)

    def check(self, tasks: _Tasks) -> None:
        self.checked = time.monotonic()
        self.members.refresh()
        if self.members.answers:
            with suppress(*_CLUSTER_FAULTS):
                self.replicas.reach(self.members.threads)
        for number, task in list(tasks.placed.items()):
            if message := tasks.failure_of(task):
                # Behind whatever the task did report.
                self.inbox.put((number, task.worker, [pickle.dumps(message)]))
            elif self.slots and self.checked - task.heard > SILENCE_SECONDS:
                tasks.move_off_silent_worker(task)
        for needs, line in tasks.waiting.items():
            if line and self.members.threads and not tasks.load.offered(needs):
                self._wait_for_worker_with(needs)
            else:
                self._unmet_since.pop(needs, None)

    def _wait_for_worker_with(self, needs: Needs) -> None:
        (problem, fix), longest = shortage(needs, self._settings), self._settings.worker_wait
        if needs not in self._unmet_since:
            self._unmet_since[needs] = self.checked
            log.warning("%s: waiting up to %s.", problem, wait_text(longest))
        elif self.checked - self._unmet_since[needs] > longest:
            raise IncompleteError(f"{problem}.", f"{fix}, then run the same search again.")


class DaskRunner(AbstractContextManager["DaskRunner"]):
    """The runner for a Dask cluster: submits batches, and passes on their tasks' messages."""

    commit_seconds = 0.15

    def __init__(self, client: Client, job: Job, code: Code, settings: BackendSettings) -> None:
        self._client, self._settings = client, settings
        self._packer = _Packer(job, code, settings)
        self._monitor = monitor = _Monitor(client, self._packer.job, settings)
        self._tasks = _Tasks(client, monitor.replicas, WorkerLoad(monitor.members))
        self._first_submitted: float | None = None

    def __enter__(self) -> Self:
        deadline = time.monotonic() + self._settings.worker_wait
        try:
            while not (self.slots or self.trouble or time.monotonic() > deadline):
                time.sleep(0.002)
                self._monitor.check(self._tasks)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self._monitor.members.close()
        if self._settings.local:
            end_fit_processes(self._packer.job.key)
        with suppress(ClosedClientError):
            for task in list(self._tasks.placed.values()):
                self._tasks.cancel(task)
            self._monitor.replicas.release()

    @property
    def slots(self) -> int:
        return self._monitor.slots

    @property
    def trouble(self) -> str | None:
        return self._monitor.members.trouble

    def expect(self, tasks: int, pairs: int, seconds_a_pair: float | None) -> None:
        cluster, threads = self._settings.cluster, self._monitor.members.threads
        if not (cluster and threads and self._first_submitted):
            return
        taken = [task.needs.threads for task in self._tasks]
        # Until a first fit ends, it has taken at least this long.
        seconds = seconds_a_pair or time.monotonic() - self._first_submitted
        at_once = min(tasks + len(taken), (pairs + len(taken)) * seconds / cluster.target_seconds)
        workers = at_once * fmean(taken or [1]) / fmean(threads.values())
        cluster.want(max(math.ceil(workers), self._tasks.load.busy_workers))

    def submit(self, batch: Batch, inherits: TaskHandle | None) -> TaskHandle:
        self._first_submitted = self._first_submitted or time.monotonic()
        packed, needs = self._packer.pack(batch, self.slots)
        task = _Task(batch=packed, needs=needs, parent=cast("_Task | None", inherits))
        self._tasks.waiting[needs].append(task)
        self._tasks.place_waiting()
        return task

    def cancel(self, handle: TaskHandle) -> None:
        task = cast(_Task, handle)
        if task.batch.handle in self._tasks.placed:
            self._tasks.cancel(task)
        elif task in (line := self._tasks.waiting[task.needs]):
            line.remove(task)

    def wait(self, receive: Receive) -> None:
        inbox = self._monitor.inbox
        with suppress(Empty):
            events = [inbox.get(timeout=0.05)]
            events += [inbox.get() for _ in range(inbox.qsize())]
            for number, worker, messages in events:
                self._tasks.load.silent_at.pop(worker, None)
                if task := self._tasks.placed.get(number):
                    task.heard = time.monotonic()
                for message in map(pickle.loads, messages):
                    self._pass_on(number, worker, message, receive)
        if time.monotonic() - self._monitor.checked > _CHECK_EVERY:
            self._monitor.check(self._tasks)
        self._tasks.place_waiting()

    def model(self, handle: TaskHandle) -> object:
        task = cast(_Task, handle)
        download = in_background(self._client, lambda: self._client.gather(task.future))
        try:
            while task.worker in self._monitor.members.threads:
                if concurrent.futures.wait([download], timeout=_CHECK_EVERY).done:
                    with suppress(*_CLUSTER_FAULTS):
                        return (pickled := download.result()) and loads(pickled)
                    break
                self._monitor.check(self._tasks)
        finally:
            download.cancel()
        return None

    def _pass_on(self, number: int, worker: str, message: Message, receive: Receive) -> None:
        if not (task := self._tasks.placed.get(number)):
            return
        if isinstance(message, Refused):
            where = "A fit process" if self._settings.local else f"Worker {worker}"
            message = Refused(
                f"{where} cannot run this search: {message.reason}.",
                "The search's libraries must be installed there, and its classes importable and "
                "picklable.",
            )
        if isinstance(message, Died | Lost):
            self._tasks.cancel(task)
        elif isinstance(message, Ended):
            self._tasks.finish(task)
        receive(task, message)


def _on_event(inbox: SimpleQueue[_Message], event: tuple[float, _Message | None]) -> None:
    if content := event[1]:
        inbox.put(content)


@contextmanager
def _pickling() -> Iterator[None]:
    try:
        yield
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise CrossfoldError(
            f"The estimator, scorer or data cannot be sent to workers: {error}.",
            "Make it picklable, or in Python pass n_jobs=1 to fit in this process.",
        ) from error
