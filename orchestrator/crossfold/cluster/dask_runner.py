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
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from statistics import fmean
from typing import Any, NamedTuple, Self

import cloudpickle
from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError

from crossfold.cluster.backend import Backend, cores
from crossfold.cluster.background import in_background
from crossfold.cluster.membership import Membership, wait_text
from crossfold.cluster.replicas import DataReplicas
from crossfold.cluster.worker_load import Needs, WorkerLoad, shortage
from crossfold.errors import CrossfoldError, IncompleteError
from crossfold.search.engine.runner import Receive, TaskHandle
from crossfold.search.identity.code import Code
from crossfold_workers.fitting.batch import Batch
from crossfold_workers.job import Job
from crossfold_workers.messages import Died, Ended, Lost, Refused, Report
from crossfold_workers.processes.packing import PackedBatch, PackedJob, ProcessEnvironment
from crossfold_workers.processes.tasks import dismiss, run_batch
from crossfold_workers.unpickling import loads
from crossfold_workers.versions import versions_of

log = logging.getLogger("crossfold")

SILENCE_SECONDS = 10.0
"""A running task reports at least every second. After this long, its worker is busy or frozen."""

_TEND_EVERY = 0.1
_CLUSTER_FAULTS = (concurrent.futures.CancelledError, ClosedClientError, KilledWorker, OSError)

_Inbox = SimpleQueue[tuple[int, str, list[bytes]]]


@dataclass
class _Task:
    order: PackedBatch
    needs: Needs
    worker: str
    source: str
    """The worker that has the stages which it starts from."""
    future: Future[Any] | None = None
    heard: float = field(default_factory=time.monotonic)


class _Unplaced(NamedTuple):
    handle: TaskHandle
    order: PackedBatch
    parent: _Task | None


class DaskRunner(AbstractContextManager["DaskRunner"]):
    commit_seconds = 0.15

    def __init__(self, client: Client, job: Job, code: Code, backend: Backend) -> None:
        self._client, self._code, self._backend = client, code, backend
        here = ProcessEnvironment(str(Path.cwd()), list(sys.path), dict(os.environ))
        packed_job = _pickling(
            PackedJob.of,
            job,
            sorted(code.libraries),
            code.pack,
            here if backend.local else None,
        )
        self._key, self._shipped, self._folds = packed_job.key, set(packed_job.sources), job.folds
        self._inbox: _Inbox = SimpleQueue()
        # A client never lets go of a handler, so it must not lead to the data.
        self._supply = DataReplicas(
            client, packed_job, partial(_on_event, self._inbox), backend.local
        )
        self._members = Membership(client, backend.worker_wait, fixed=backend.local)
        self._cores = cores()
        self._numbers = itertools.count()
        self._handles: dict[int, TaskHandle] = {}
        self._seating = WorkerLoad(self._members)
        self._unplaced: dict[Needs, deque[_Unplaced]] = {}
        self._unmet_since: dict[Needs, float] = {}
        self._first_submitted: float | None = None
        self._tended = 0.0

    def __enter__(self) -> Self:
        deadline = time.monotonic() + self._backend.worker_wait
        try:
            while not (self.slots or self.trouble or time.monotonic() > deadline):
                time.sleep(0.002)
                self._tend()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self._members.close()
        if self._backend.local:
            dismiss(self._key)
        with suppress(ClosedClientError):
            for number in list(self._handles):
                self._withdraw(number)
            self._supply.release()

    @property
    def slots(self) -> int:
        threads = self._members.threads
        return 0 if self.trouble else sum(threads.get(worker, 0) for worker in self._supply.held)

    @property
    def trouble(self) -> str | None:
        return self._members.trouble

    def expect(self, tasks: int, pairs: int, seconds_a_pair: float | None) -> None:
        cluster, threads = self._backend.cluster, self._members.threads
        if not (cluster and threads and self._first_submitted):
            return
        seats = [handle.result.needs.seats for handle in self._handles.values()]
        seats += [needs.seats for needs, line in self._unplaced.items() for _ in line]
        # Until a first fit ends, it has taken at least this long.
        seconds = seconds_a_pair or time.monotonic() - self._first_submitted
        at_once = min(tasks + len(seats), (pairs + len(seats)) * seconds / cluster.target_seconds)
        workers = at_once * fmean(seats or [1]) / fmean(threads.values())
        cluster.want(max(math.ceil(workers), self._seating.busy_workers))

    def submit(self, batch: Batch, inherits: TaskHandle | None) -> TaskHandle:
        self._first_submitted = self._first_submitted or time.monotonic()
        # It trains on more rows than any fold did, and nothing else is running.
        refit = not len(self._folds[batch.families[0].fold].test)
        sources = self._code.pack()
        threads, seats = self._threads_and_seats(batch.threads, refit)
        order = PackedBatch(
            next(self._numbers),
            _pickling(cloudpickle.dumps, batch),
            {name: sources[name] for name in sources.keys() - self._shipped},
            threads,
            None if refit else self._backend.fit_timeout,
            inherits=None,
            versions=versions_of(self._code.libraries),
            seats=seats,
        )
        needs, handle = Needs(seats, tuple(batch.resources.items())), TaskHandle()
        unplaced = _Unplaced(handle, order, inherits.result if inherits else None)
        self._unplaced.setdefault(needs, deque()).append(unplaced)
        self._place_what_fits()
        return handle

    def wait(self, receive: Receive) -> None:
        with suppress(Empty):
            messages = [self._inbox.get(timeout=0.05)]
            messages += [self._inbox.get() for _ in range(self._inbox.qsize())]
            for number, worker, reports in messages:
                self._seating.silent_at.pop(worker, None)
                if handle := self._handles.get(number):
                    handle.result.heard = time.monotonic()
                for report in map(pickle.loads, reports):
                    self._pass_on(number, worker, report, receive)
        if time.monotonic() - self._tended > _TEND_EVERY:
            self._tend()
        self._place_what_fits()

    def model(self, handle: TaskHandle) -> Any:
        task: _Task = handle.result
        download = in_background(self._client, lambda: self._client.gather(task.future))
        try:
            while task.worker in self._members.threads:
                if concurrent.futures.wait([download], timeout=_TEND_EVERY).done:
                    with suppress(*_CLUSTER_FAULTS):
                        return (pickled := download.result()) and loads(pickled)
                    break
                self._tend()
        finally:
            download.cancel()
        return None

    def _place_what_fits(self) -> None:
        for needs, line in self._unplaced.items():
            while line and (worker := self._seating.idlest(self._supply.held, needs)):
                self._place(line.popleft(), needs, worker)

    def _place(self, unplaced: _Unplaced, needs: Needs, worker: str) -> None:
        handle, order, parent = unplaced
        if parent and parent.worker not in self._supply.held:
            parent = None
        order = replace(order, inherits=parent.order.handle if parent else None)
        handle.result = task = _Task(order, needs, worker, parent.worker if parent else worker)
        self._handles[order.handle] = handle
        self._seating.take(worker, needs)
        with suppress(*_CLUSTER_FAULTS):  # A task with no future is found to be lost.
            task.future = self._client.submit(
                run_batch,
                self._supply.held[worker],
                order,
                parent.future if parent else None,
                key=f"fit-{self._key[-32:]}{order.handle:08x}",
                workers=[worker],
                resources=dict(needs.resources) or None,
                fifo_timeout=0,  # Searches that share a cluster take turns.
            )

    def _pass_on(self, number: int, worker: str, report: Report, receive: Receive) -> None:
        if not (handle := self._handles.get(number)):
            return
        if isinstance(report, Refused):
            where = "A fit process" if self._backend.local else f"Worker {worker}"
            report = Refused(
                f"{where} cannot run this search: {report.reason}. The search's libraries must be "
                "installed there, and its classes importable and picklable."
            )
        elif isinstance(report, Died | Lost):
            self._withdraw(number)
        elif isinstance(report, Ended):
            self._seating.leave(self._handles.pop(number).result.worker, handle.result.needs)
        receive(handle, report)

    def _withdraw(self, number: int) -> None:
        task: _Task = self._handles.pop(number).result
        self._seating.leave(task.worker, task.needs)
        if task.future:
            task.future.release()

    def _tend(self) -> None:
        self._tended = time.monotonic()
        self._members.refresh()
        if self._members.answers:
            with suppress(*_CLUSTER_FAULTS):
                self._supply.reach(self._members.threads)
        for number, handle in list(self._handles.items()):
            task: _Task = handle.result
            if report := self._fate(task):
                # Behind whatever the task did report.
                self._inbox.put((number, task.worker, [pickle.dumps(report)]))
            elif self.slots and self._tended - task.heard > SILENCE_SECONDS:
                self._move(number, handle)
        for needs, line in self._unplaced.items():
            if line and self._members.threads and not self._seating.offered(needs):
                self._bear_lack_of(needs)
            else:
                self._unmet_since.pop(needs, None)

    def _bear_lack_of(self, needs: Needs) -> None:
        (lack, remedy), patience = shortage(needs, self._backend), self._backend.worker_wait
        if needs not in self._unmet_since:
            self._unmet_since[needs] = self._tended
            log.warning("%s: waiting up to %s.", lack, wait_text(patience))
        elif self._tended - self._unmet_since[needs] > patience:
            raise IncompleteError(f"{lack}. {remedy}, then run the same search again.")

    def _fate(self, task: _Task) -> Lost | Refused | None:
        """A task that fails outside its fit process sends no last report, so make one."""
        if task.future and task.future.status == "error":
            with suppress(*_CLUSTER_FAULTS):
                error = task.future.exception(timeout=1)
                if not isinstance(error, KilledWorker | ConnectionError):
                    return Refused(f"{type(error).__name__}: {error}")
        elif task.future and task.future.status != "cancelled":
            present = {task.worker, task.source} <= self._supply.held.keys()
            return None if present else Lost()
        return Lost()

    def _move(self, number: int, handle: TaskHandle) -> None:
        task: _Task = handle.result
        self._seating.silent_at[task.worker] = task.heard = time.monotonic()
        worker = self._seating.idlest(self._supply.held, task.needs)
        if worker and worker != task.worker and self._seating.has_idle_thread(worker):
            self._withdraw(number)
            order = replace(task.order, handle=next(self._numbers))
            self._place(_Unplaced(handle, order, None), task.needs, worker)

    def _threads_and_seats(self, asked: int | None, refit: bool) -> tuple[int, int]:
        """On a cluster, a worker's thread stands for a core. Here it stands for a share of all."""
        if not self._backend.local:
            return asked or 1, asked or 1
        share = self._cores // self.slots
        if not asked:
            return self._cores if refit else share, 1
        threads = min(asked, self._cores)
        return threads, min(math.ceil(threads / share), self.slots)


def _on_event(inbox: _Inbox, event: tuple[float, Any]) -> None:
    if message := event[1]:
        inbox.put(message)


def _pickling(pack: Callable[..., Any], *contents: Any) -> Any:
    try:
        return pack(*contents)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise CrossfoldError(
            f"The estimator, scorer or data cannot be sent to workers: {error}. Make it "
            "picklable, or in Python pass n_jobs=1 to fit in this process."
        ) from error
