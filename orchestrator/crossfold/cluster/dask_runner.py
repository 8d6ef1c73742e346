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

from crossfold.cluster.background import in_background
from crossfold.cluster.membership import Membership, wait_text
from crossfold.cluster.placement import Placement, cores
from crossfold.cluster.seating import Needs, Seating, shortage
from crossfold.cluster.supply import Supply
from crossfold.engine.runner import Receive, Ticket
from crossfold.errors import CrossfoldError, IncompleteError
from crossfold.identity.code import Code
from crossfold_workers.batch import Batch
from crossfold_workers.job import Job
from crossfold_workers.processes.parcel import Order, Parcel, Surroundings
from crossfold_workers.processes.tasks import dismiss, run_batch
from crossfold_workers.reports import Died, Ended, Lost, Refused, Report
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
    order: Order
    needs: Needs
    worker: str
    source: str
    """The worker that has the stages which it starts from."""
    future: Future[Any] | None = None
    heard: float = field(default_factory=time.monotonic)


class _Unplaced(NamedTuple):
    ticket: Ticket
    order: Order
    parent: _Task | None


class DaskRunner(AbstractContextManager["DaskRunner"]):
    commit_seconds = 0.15

    def __init__(self, client: Client, job: Job, code: Code, placement: Placement) -> None:
        self._client, self._code, self._placement = client, code, placement
        here = Surroundings(str(Path.cwd()), list(sys.path), dict(os.environ))
        parcel = _pickling(
            Parcel.of,
            job,
            sorted(code.libraries),
            code.pack,
            here if placement.local else None,
        )
        self._key, self._shipped, self._folds = parcel.key, set(parcel.sources), job.folds
        self._inbox: _Inbox = SimpleQueue()
        # A client never lets go of a handler, so it must not lead to the data.
        self._supply = Supply(client, parcel, partial(_on_event, self._inbox), placement.local)
        self._members = Membership(client, placement.worker_wait, fixed=placement.local)
        self._cores = cores()
        self._numbers = itertools.count()
        self._tickets: dict[int, Ticket] = {}
        self._seating = Seating(self._members)
        self._unplaced: dict[Needs, deque[_Unplaced]] = {}
        self._unmet_since: dict[Needs, float] = {}
        self._first_submitted: float | None = None
        self._tended = 0.0

    def __enter__(self) -> Self:
        deadline = time.monotonic() + self._placement.worker_wait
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
        if self._placement.local:
            dismiss(self._key)
        with suppress(ClosedClientError):
            for number in list(self._tickets):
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
        cluster, threads = self._placement.cluster, self._members.threads
        if not (cluster and threads and self._first_submitted):
            return
        seats = [ticket.result.needs.seats for ticket in self._tickets.values()]
        seats += [needs.seats for needs, line in self._unplaced.items() for _ in line]
        # Until a first fit ends, it has taken at least this long.
        seconds = seconds_a_pair or time.monotonic() - self._first_submitted
        at_once = min(tasks + len(seats), (pairs + len(seats)) * seconds / cluster.target_seconds)
        workers = at_once * fmean(seats or [1]) / fmean(threads.values())
        cluster.want(max(math.ceil(workers), self._seating.busy_workers))

    def submit(self, batch: Batch, inherits: Ticket | None) -> Ticket:
        self._first_submitted = self._first_submitted or time.monotonic()
        # It trains on more rows than any fold did, and nothing else is running.
        refit = not len(self._folds[batch.families[0].fold].test)
        sources = self._code.pack()
        threads, seats = self._threads_and_seats(batch.threads, refit)
        order = Order(
            next(self._numbers),
            _pickling(cloudpickle.dumps, batch),
            {name: sources[name] for name in sources.keys() - self._shipped},
            threads,
            None if refit else self._placement.fit_timeout,
            inherits=None,
            versions=versions_of(self._code.libraries),
            seats=seats,
        )
        needs, ticket = Needs(seats, tuple(batch.resources.items())), Ticket()
        unplaced = _Unplaced(ticket, order, inherits.result if inherits else None)
        self._unplaced.setdefault(needs, deque()).append(unplaced)
        self._place_what_fits()
        return ticket

    def wait(self, receive: Receive) -> None:
        with suppress(Empty):
            messages = [self._inbox.get(timeout=0.05)]
            messages += [self._inbox.get() for _ in range(self._inbox.qsize())]
            for number, worker, reports in messages:
                self._seating.silent_at.pop(worker, None)
                if ticket := self._tickets.get(number):
                    ticket.result.heard = time.monotonic()
                for report in map(pickle.loads, reports):
                    self._pass_on(number, worker, report, receive)
        if time.monotonic() - self._tended > _TEND_EVERY:
            self._tend()
        self._place_what_fits()

    def model(self, ticket: Ticket) -> Any:
        task: _Task = ticket.result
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
        ticket, order, parent = unplaced
        if parent and parent.worker not in self._supply.held:
            parent = None
        order = replace(order, inherits=parent.order.ticket if parent else None)
        ticket.result = task = _Task(order, needs, worker, parent.worker if parent else worker)
        self._tickets[order.ticket] = ticket
        self._seating.take(worker, needs)
        with suppress(*_CLUSTER_FAULTS):  # A task with no future is found to be lost.
            task.future = self._client.submit(
                run_batch,
                self._supply.held[worker],
                order,
                parent.future if parent else None,
                key=f"fit-{self._key[-32:]}{order.ticket:08x}",
                workers=[worker],
                resources=dict(needs.resources) or None,
                fifo_timeout=0,  # Searches that share a cluster take turns.
            )

    def _pass_on(self, number: int, worker: str, report: Report, receive: Receive) -> None:
        if not (ticket := self._tickets.get(number)):
            return
        if isinstance(report, Refused):
            where = "A fit process" if self._placement.local else f"Worker {worker}"
            report = Refused(
                f"{where} cannot run this search: {report.reason}. The search's libraries must be "
                "installed there, and its classes importable and picklable."
            )
        elif isinstance(report, Died | Lost):
            self._withdraw(number)
        elif isinstance(report, Ended):
            self._seating.leave(self._tickets.pop(number).result.worker, ticket.result.needs)
        receive(ticket, report)

    def _withdraw(self, number: int) -> None:
        task: _Task = self._tickets.pop(number).result
        self._seating.leave(task.worker, task.needs)
        if task.future:
            task.future.release()

    def _tend(self) -> None:
        self._tended = time.monotonic()
        self._members.refresh()
        if self._members.answers:
            with suppress(*_CLUSTER_FAULTS):
                self._supply.reach(self._members.threads)
        for number, ticket in list(self._tickets.items()):
            task: _Task = ticket.result
            if report := self._fate(task):
                # Behind whatever the task did report.
                self._inbox.put((number, task.worker, [pickle.dumps(report)]))
            elif self.slots and self._tended - task.heard > SILENCE_SECONDS:
                self._move(number, ticket)
        for needs, line in self._unplaced.items():
            if line and self._members.threads and not self._seating.offered(needs):
                self._bear_lack_of(needs)
            else:
                self._unmet_since.pop(needs, None)

    def _bear_lack_of(self, needs: Needs) -> None:
        (lack, remedy), patience = shortage(needs, self._placement), self._placement.worker_wait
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

    def _move(self, number: int, ticket: Ticket) -> None:
        task: _Task = ticket.result
        self._seating.silent_at[task.worker] = task.heard = time.monotonic()
        worker = self._seating.idlest(self._supply.held, task.needs)
        if worker and worker != task.worker and self._seating.has_idle_thread(worker):
            self._withdraw(number)
            order = replace(task.order, ticket=next(self._numbers))
            self._place(_Unplaced(ticket, order, None), task.needs, worker)

    def _threads_and_seats(self, asked: int | None, refit: bool) -> tuple[int, int]:
        """On a cluster, a worker's thread stands for a core. Here it stands for a share of all."""
        if not self._placement.local:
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
