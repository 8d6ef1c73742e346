"""Runs batches as Dask tasks."""

import itertools
import os
import pickle
import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Self

import cloudpickle
from distributed import Client, Future, KilledWorker

from crossfold.cluster.membership import Membership
from crossfold.cluster.placement import Placement, cores
from crossfold.engine.runner import Receive, Ticket
from crossfold.errors import CrossfoldError
from crossfold.identity.code import Code
from crossfold_workers.batch import Batch
from crossfold_workers.job import Job
from crossfold_workers.processes.parcel import Order, Parcel, Surroundings
from crossfold_workers.processes.tasks import dismiss, run_batch
from crossfold_workers.reports import Died, Ended, Lost, Refused

_EVENT_BYTES = 64 * 2**20


class DaskRunner(AbstractContextManager["DaskRunner"]):
    commit_seconds = 0.15

    def __init__(self, client: Client, job: Job, code: Code, placement: Placement) -> None:
        self._client, self._code, self._placement = client, code, placement
        self._members = Membership(client, placement.worker_wait, fixed=placement.local)
        here = Surroundings(str(Path.cwd()), list(sys.path), dict(os.environ))
        libraries = sorted(code.libraries)
        self._parcel = _pickling(Parcel.of, job, libraries, here if placement.local else None)
        self._folds = job.folds
        self._cores = cores()
        self._scattered: Future[Parcel] | None = None
        self._numbers = itertools.count()
        self._tickets: dict[int, tuple[Ticket, str]] = {}
        self._load: Counter[str] = Counter()
        self._inbox: SimpleQueue[tuple[int, str, list[bytes]]] = SimpleQueue()
        self._event_bytes = 0

    def __enter__(self) -> Self:
        self._members.refresh()
        self._client.subscribe_topic(self._parcel.key, self._on_event)
        return self

    def __exit__(self, *error: object) -> None:
        client, key = self._client, self._parcel.key
        if self._placement.local:
            dismiss(key)
        elif client.status == "running":
            # Workers end their fit processes by themselves once the data is gone.
            with suppress(OSError, CancelledError):
                client.unsubscribe_topic(key)
                client.cancel([self._scattered] if self._scattered else [], force=True)
                self._forget_events()

    @property
    def slots(self) -> int:
        return sum(self._members.threads.values())

    @property
    def trouble(self) -> str | None:
        return self._members.trouble

    def submit(self, batch: Batch, inherits: Ticket | None) -> Ticket:
        number = next(self._numbers)
        parent, stages = inherits.result if inherits else (None, None)
        # It trains on more rows than any fold did, and nothing else is running.
        refit = not len(self._folds[batch.families[0].fold].test)
        order = Order(
            number,
            _pickling(cloudpickle.dumps, batch),
            dict(self._code.sources),
            self._threads(refit),
            None if refit else self._placement.fit_timeout,
            parent,
        )
        # Left to itself, Dask piles tasks on the workers that already hold the data.
        threads = self._members.threads
        worker = min(threads, key=lambda address: self._load[address] / threads[address])
        self._tickets[number] = (ticket := Ticket(), worker)
        self._load[worker] += 1
        try:
            future = self._client.submit(
                run_batch,
                self._data(),
                order,
                stages,
                key=f"fit-{self._parcel.key[-32:]}{number:08x}",
                workers=[worker],
                allow_other_workers=True,
                priority=-number,
            )
        except Exception:
            # The cluster is falling apart, which `Membership` will notice and time.
            self._inbox.put((number, worker, [pickle.dumps(Lost())]))
        else:
            ticket.result = (number, future)
            future.add_done_callback(lambda done: self._check(number, done))
        return ticket

    def wait(self, receive: Receive) -> None:
        self._members.refresh()
        with suppress(Empty):
            messages = [self._inbox.get(timeout=0.05)]
            messages += [self._inbox.get() for _ in range(self._inbox.qsize())]
            for number, worker, reports in messages:
                self._event_bytes += sum(map(len, reports))
                for report in map(pickle.loads, reports):
                    self._pass_on(number, worker, report, receive)
        if self._event_bytes > _EVENT_BYTES and not self._placement.local:
            self._forget_events()

    def model(self, ticket: Ticket) -> Any:
        with suppress(CancelledError, KilledWorker, OSError):
            return pickle.loads(ticket.result[1].result(timeout=self._placement.worker_wait))
        return None

    def _on_event(self, event: tuple[float, Any]) -> None:
        if message := event[1]:
            self._inbox.put(message)

    def _pass_on(self, number: int, worker: str, report: Any, receive: Receive) -> None:
        if number not in self._tickets:
            return
        ticket, placed_on = self._tickets[number]
        if isinstance(report, Refused):
            where = "A fit process" if self._placement.local else f"Worker {worker}".strip()
            report = Refused(
                f"{where} cannot run this search: {report.reason}. The search's libraries must be "
                "installed there, and its classes importable and picklable."
            )
        elif isinstance(report, Ended | Died | Lost):
            del self._tickets[number]
            self._load[placed_on] -= 1
        receive(ticket, report)

    def _check(self, number: int, future: Future[Any]) -> None:
        """A task that fails outside its fit process sends no last report, so make one."""
        if future.status == "finished" or number not in self._tickets:
            return
        report: Lost | Refused = Lost()
        with suppress(CancelledError, OSError):
            error = future.exception()
            if error and not isinstance(error, KilledWorker | CancelledError | ConnectionError):
                report = Refused(f"{type(error).__name__}: {error}")
        self._inbox.put((number, "", [pickle.dumps(report)]))

    def _data(self) -> Future[Parcel]:
        """Scattered data dies with its last holder, and is then sent again."""
        if self._scattered is None or self._scattered.status != "finished":
            # A new name each time, as Dask remembers the fate of the old one.
            parcel = replace(self._parcel, copy=next(self._numbers))
            self._scattered = self._client.scatter({parcel.name: parcel}, timeout=2)[parcel.name]
        return self._scattered

    def _threads(self, refit: bool) -> int:
        if not self._placement.local:
            return 1
        return self._cores if refit else self._cores // self.slots

    def _forget_events(self) -> None:
        """The scheduler keeps each topic's latest events, so push ours out with empty ones."""
        topic = self._parcel.key

        def overwrite(dask_scheduler: Any) -> None:
            while any(message for _, message in dask_scheduler.get_events(topic)):
                for _ in range(1000):
                    dask_scheduler.log_event(topic, None)

        self._event_bytes = 0
        with suppress(OSError):
            self._client.run_on_scheduler(overwrite)


def _pickling(pack: Callable[..., Any], *contents: Any) -> Any:
    try:
        return pack(*contents)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise CrossfoldError(
            f"The estimator, scorer or data cannot be sent to workers: {error}. Make it "
            "picklable, or in Python pass n_jobs=1 to fit in this process."
        ) from error
