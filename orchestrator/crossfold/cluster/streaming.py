"""A cluster as the site of a streamed search."""

import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from threading import Lock
from typing import Any

from distributed import Client, KilledWorker, futures_of

from crossfold.cluster.clients import client_for
from crossfold.cluster.membership import Membership
from crossfold.cluster.placement import Placement
from crossfold.errors import IncompleteError
from crossfold.streaming.site import Site, WorkerDied


class _ClusterSite(Site):
    def __init__(self, client: Client, members: Membership) -> None:
        super().__init__(self._get, 0)
        self.scheduler, self._members, self._lock = client, members, Lock()

    @property
    def slots(self) -> int:
        """Waits for workers, and raises if none come or one has other versions."""
        with self._lock:
            self._members.refresh()
            while not self._members.threads:
                time.sleep(0.02)
                self._members.refresh()
            return sum(self._members.threads.values())

    def persist(self, collection: Any) -> Any:
        return self.scheduler.persist(collection)

    def _get(self, graph: Any, keys: Any, **options: Any) -> Any:
        futures = self.scheduler.get(graph, keys, sync=False)
        try:
            # Dask alone would wait for ever on a cluster that has lost its workers.
            for future in futures_of(futures):
                while self.slots and not future.done():
                    with suppress(TimeoutError):
                        future.exception(timeout=0.5)
            return self.scheduler.gather(futures)
        except KilledWorker as error:
            raise WorkerDied(
                "Workers died of the same task again and again. If they ran out of memory, use "
                "smaller partitions."
            ) from error
        except CancelledError as error:
            message = "The cluster dropped the work. Run the same search again to resume."
            raise IncompleteError(message) from error


@contextmanager
def cluster_site(placement: Placement) -> Iterator[Site]:
    with (
        client_for(placement) as client,
        closing(Membership(client, placement.worker_wait, fixed=False)) as members,
    ):
        yield _ClusterSite(client, members)
