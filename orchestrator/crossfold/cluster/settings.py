"""Where a search is to run, as plain settings. Reading them does not import Dask."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import joblib

if TYPE_CHECKING:
    from distributed import Client
    from distributed.deploy.cluster import Cluster

WORKER_WAIT = 60.0


class ResizableCluster(Protocol):
    """A cluster that the search itself starts, resizes and closes."""

    target_seconds: float
    """It should grow while the work that is left would take longer than this."""

    def started(self) -> "Cluster": ...

    def want(self, workers: int) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class BackendSettings:
    """Names a client, a scheduler, a cluster to start, this process, or else local cores."""

    workers: int | None = None
    client: "Client | None" = None
    scheduler: str | None = None
    scheduler_file: str | None = None
    cluster: ResizableCluster | None = None
    this_process: bool = False
    fit_timeout: float | None = None
    worker_wait: float = WORKER_WAIT
    dashboard: bool = False

    @property
    def local(self) -> bool:
        remote = self.client or self.scheduler or self.scheduler_file or self.cluster
        return not (self.this_process or remote)

    @property
    def local_workers(self) -> int:
        return min(self.workers or cores(), cores())


def cores() -> int:
    """The number of cores that this process may use, by affinity and cgroup."""
    return int(joblib.cpu_count())
