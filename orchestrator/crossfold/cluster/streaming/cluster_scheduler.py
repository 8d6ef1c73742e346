"""Runs the passes of a streamed search on a cluster."""

import asyncio
import math
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError, Future, wait
from contextlib import closing, contextmanager
from functools import partial
from statistics import fmean
from threading import Lock
from typing import Any
from weakref import WeakSet

from distributed import Client, KilledWorker, futures_of
from distributed.comm.core import CommClosedError

from crossfold.cluster.clients import client_for, in_background
from crossfold.cluster.membership import Membership, wait_text
from crossfold.cluster.settings import BackendSettings
from crossfold.cluster.streaming.scheduler import (
    StreamScheduler,
    WorkDropped,
    WorkerDied,
    local_scheduler,
)
from crossfold.cluster.worker_load import Needs, shortage
from crossfold.errors import IncompleteError

_LOOK_AFTER = 1.0
"""Seconds without a result, after which the scheduler is asked about paused workers."""


class _ClusterScheduler(StreamScheduler):
    """Sends graphs to a cluster, and notices when it can no longer run them."""

    def __init__(self, client: Client, members: Membership, backend: BackendSettings) -> None:
        super().__init__(client.get, 0)
        self._client, self._members, self._backend = client, members, backend
        self._lock, self._pairs, self._resources = Lock(), 0, dict[str, float]()
        self._last_well = self._looked = time.monotonic()
        self._looking: Future[Any] | None = None
        self._states: Mapping[str, Any] = {}
        self._persisted: WeakSet[Any] = WeakSet()

    @property
    def slots(self) -> int:
        """Waits for a scheduler with workers, and raises if none comes or versions differ."""
        self.tend()
        while not (slots := sum(self._places().values())) or not self._members.answers:
            time.sleep(0.02)
            self.tend()
        return slots

    def __call__(self, graph: Any, keys: Any, **options: Any) -> Any:
        futures = self._get(graph, keys, sync=False, resources=self._resources or None)
        gathering = in_background(self._client, lambda: self._client.gather(futures))
        try:
            return self._result(gathering)
        except KilledWorker as error:
            raise WorkerDied(
                "Workers died of the same task again and again.",
                fix="If they ran out of memory, use smaller partitions.",
            ) from error
        except (CancelledError, CommClosedError) as error:
            fix = "Run the same search again to resume."
            raise WorkDropped("The cluster dropped the work.", fix) from error
        finally:
            gathering.cancel()
            for future in futures_of(futures):
                future.release()

    def persist(self, collections: Any, **options: Any) -> Any:
        """`dask.persist` calls this, which leaves the data on the workers."""
        held = self._client.persist(collections, resources=self._resources or None, **options)
        self._persisted.update(futures_of(held))
        return held

    def expect(self, pairs: int, resources: Mapping[str, float]) -> None:
        self._pairs, self._resources = pairs, dict(resources)
        # A failed pass's traceback holds its partitions, and Dask never repeats a read that died
        # with its worker while anyone holds it.
        for future in list(self._persisted):
            future.release()
        self._result(in_background(self._client, partial(asyncio.sleep, 0)))  # Behind the releases.

    def tend(self) -> None:
        super().tend()
        with self._lock:
            self._members.refresh()
            now, patience = time.monotonic(), self._backend.worker_wait
            if (cluster := self._backend.cluster) and (threads := self._members.threads):
                cluster.want(math.ceil(self._pairs / fmean(threads.values())))
            if not (obstacle := self._obstacle()):
                self.trouble, self._last_well = self._members.trouble, now
                return
            problem, remedy = obstacle
            self.trouble = f"{problem}: waiting up to {wait_text(patience)}"
            if now - self._last_well > patience:
                raise IncompleteError(f"{problem}.", f"{remedy}, then run the same search again.")

    def _result(self, call: Future[Any]) -> Any:
        # Dask alone would wait for ever on a cluster that has lost its workers.
        while not wait([call], timeout=0.1).done:
            self.tend()
        self._looked, self._states = time.monotonic(), {}
        return call.result()

    def _places(self) -> dict[str, int]:
        """How many of the pass's tasks each worker that can run any can run at once."""
        places, resources = {}, self._resources.items()
        for worker, threads in self._members.threads.items():
            offer = self._members.resources.get(worker, {})
            if room := min([threads, *(int(offer.get(name, 0) / n) for name, n in resources)]):
                places[worker] = room
        return places

    def _obstacle(self) -> tuple[str, str] | None:
        if self._members.trouble or not self._members.threads:
            return None
        if not (able := self._places()):
            return shortage(Needs(resources=tuple(self._resources.items())), self._backend)
        paused = {w: s for w, s in self._look().items() if w in able and s["status"] == "paused"}
        for worker, state in paused.items():
            tasks = {name for name, n in state["metrics"].get("task_counts", {}).items() if n}
            needed = len(paused) == len(able) or tasks & {"waiting", "ready", "constrained"}
            if needed and "executing" not in tasks:
                remedy = "Give the workers more memory, or write smaller partitions"
                return f"Worker {worker} has paused for lack of memory", remedy
        return None

    def _look(self) -> Mapping[str, Any]:
        if self._looking and self._looking.done():
            self._states = {} if self._looking.exception() else self._looking.result()["workers"]
            self._looking = None
        if not self._looking and time.monotonic() - self._looked > _LOOK_AFTER:
            scheduler: Any = self._client.scheduler
            self._looking = in_background(self._client, lambda: scheduler.identity(n_workers=-1))
            self._looked = time.monotonic()
        return self._states


@contextmanager
def scheduler_for(backend: BackendSettings) -> Iterator[StreamScheduler]:
    """The scheduler of a cluster, or a local one if the backend names no cluster."""
    if backend.this_process or backend.local:
        with local_scheduler(backend) as scheduler:
            yield scheduler
        return
    with (
        client_for(backend) as client,
        closing(Membership(client, backend.worker_wait, fixed=False)) as members,
    ):
        yield _ClusterScheduler(client, members, backend)
