"""Gets a search's data to each worker, once."""

import concurrent.futures
import itertools
import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from distributed import Client, Future

from crossfold.cluster.clients import in_background
from crossfold.errors import CrossfoldError, IncompleteError
from crossfold_workers.processes.events import sweep
from crossfold_workers.processes.packing import PackedJob

_MOST_FAILURES = 25
_SLOW_NETWORK = 20e6
"""Bytes a second."""


class DataReplicas:
    """The workers' copies of a job, by the address of the worker that holds each.

    The driver sends the job to one worker, and the others fetch it, over the network once a host.
    Each keeps it under a key of its own, since Dask drops the replicas of a key between tasks.
    """

    def __init__(
        self, client: Client, packed_job: PackedJob, on_event: Callable[[Any], None], local: bool
    ) -> None:
        self.held: dict[str, Future[PackedJob]] = {}
        self.key = packed_job.key
        self._client, self._packed_job = client, packed_job
        self._on_event, self._local = on_event, local
        self._copies = itertools.count()
        self._source: Future[PackedJob] | None = None
        self._upload: tuple[str, concurrent.futures.Future[Any]] | None = None
        self._failures = 0
        self._wait_until: dict[str | None, float] = {}

    def reach(self, workers: Collection[str]) -> None:
        self.held = {
            worker: copy
            for worker, copy in self.held.items()
            if worker in workers and copy.status not in ("cancelled", "error")
        }
        if not (lacking := [worker for worker in workers if worker not in self.held]):
            return
        if self._upload:
            self._collect(workers)
        if self._source and self._source.status == "finished":
            for worker in filter(self._may_fetch, lacking):
                named = replace(self._packed_job, copy=next(self._copies))
                self.held[worker] = self._client.submit(
                    PackedJob.renumbered, self._source, named.copy, key=named.name, workers=[worker]
                )
        elif not self._upload:  # Scattered data dies with its last holder.
            self._upload = lacking[0], in_background(self._client, lambda: self._send(lacking[0]))

    def release(self) -> None:
        """Workers end their fit processes by themselves once the data is gone."""
        if self._upload:
            self._upload[1].cancel()
        for future in filter(None, [*self.held.values(), self._source]):
            future.release()
        with suppress(ValueError):  # It may never have subscribed.
            self._client.unsubscribe_topic(self.key)

    def _may_fetch(self, worker: str) -> bool:
        """Once one worker of a host has the data, Dask has the others fetch it from that one."""
        host = urlsplit(worker).hostname
        copies = [copy for other, copy in self.held.items() if urlsplit(other).hostname == host]
        if not copies:
            # The first may be too busy to fetch it, so the others wait only so long.
            wait = 1 + sys.getsizeof(self._packed_job) / _SLOW_NETWORK
            self._wait_until[host] = time.monotonic() + wait
            return True
        arrived = any(copy.status == "finished" for copy in copies)
        return arrived or time.monotonic() > self._wait_until[host]

    def _collect(self, workers: Collection[str]) -> None:
        assert self._upload
        worker, upload = self._upload
        if concurrent.futures.wait([upload], timeout=0.02).done:
            self._upload = None
            if not (error := upload.exception()):
                self._source, self._failures = upload.result(), 0
            elif isinstance(error, ImportError):
                raise CrossfoldError(
                    f"The scheduler cannot run this search ({error}).",
                    "Install the driver's version of crossfold on it.",
                )
            elif self._failures == _MOST_FAILURES:
                raise IncompleteError(f"The data cannot be sent to worker {worker}: {error}")
            else:
                self._failures += 1
        elif worker not in workers:
            self._upload = None
            upload.cancel()

    async def _send(self, worker: str) -> Any:
        # A new name each time, as Dask remembers the fate of the old one.
        client, packed_job = self._client, replace(self._packed_job, copy=next(self._copies))
        # Each time too, as the scheduler may be a new one.
        client.subscribe_topic(packed_job.key, self._on_event)
        sent = await client.scatter({packed_job.name: packed_job}, workers=[worker], timeout=2)
        if not self._local:
            await client.run_on_scheduler(sweep, packed_job.key, wait=False)
        return sent[packed_job.name]
