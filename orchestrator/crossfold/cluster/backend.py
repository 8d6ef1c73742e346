"""Chooses where a search runs, and opens a runner there."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Self

import joblib

from crossfold.cluster.settings import BackendSettings, cores
from crossfold.cluster.streaming.stream import Stream
from crossfold.errors import InputError
from crossfold.search.engine.runner import Runner, ThisProcess
from crossfold.search.identity.code import Code
from crossfold_workers.job import Job
from crossfold_workers.processes.launcher import close_launcher, launcher
from crossfold_workers.seeding import generators_kept

if TYPE_CHECKING:
    from distributed import Client

    from crossfold.spec.reading import SpecFile

QUEUE_WAIT = 6 * 3600.0


class Backend(BackendSettings):
    """The place where a search runs, which can be prepared and connected to."""

    @classmethod
    def for_n_jobs(
        cls, n_jobs: int | None, client: "Client | None", fit_timeout: float | None
    ) -> Self:
        """scikit-learn's `n_jobs`, except that None means the current client or all cores."""
        if n_jobs == 0:
            raise ValueError("n_jobs == 0 in Parallel has no meaning")
        if client is None and n_jobs is None and not _inside_a_worker():
            client = _current_client()
        if client is not None:
            return cls(client=client, fit_timeout=fit_timeout)
        if n_jobs == 1 or _inside_a_worker():
            return cls(workers=1, this_process=fit_timeout is None, fit_timeout=fit_timeout)
        workers = max(cores() + 1 + n_jobs, 1) if n_jobs and n_jobs < 0 else n_jobs
        return cls(workers=workers, fit_timeout=fit_timeout)

    def or_cluster_of(self, spec_file: "SpecFile") -> Self:
        """The spec's cluster is for when the caller has not said where to run."""
        if not spec_file.spec.cluster or self.workers or not self.local:
            return self
        from crossfold.cluster.managed import ManagedCluster

        with spec_file.located():
            return replace(
                self, cluster=ManagedCluster(spec_file.spec.cluster), worker_wait=QUEUE_WAIT
            )

    @contextmanager
    def prepared(self) -> Iterator[None]:
        """Start the template of the fit processes now, while that may still be a cheap fork."""
        if self.dashboard and not self.local:
            raise InputError(
                "A cluster has its own settings for a dashboard.", fix="Drop --dashboard."
            )
        if self.dashboard and not find_spec("bokeh"):
            raise InputError("The dashboard needs bokeh.", fix="Install it with: pip install bokeh")
        if self.local:
            launcher()
        try:
            yield
        finally:
            if self.cluster:
                self.cluster.close()
            if self.local:
                close_launcher(unless_costly=True)

    @contextmanager
    def connect(self, job: Job, code: Code) -> Iterator[Runner]:
        if isinstance(job.X, Stream):
            from crossfold.cluster.streaming.runner import stream_runner

            with stream_runner(job, code, self) as streaming:
                yield streaming
            return
        if self.this_process:
            with generators_kept():
                yield ThisProcess(job)
            return
        if self.local and launcher().forked:
            launcher().preload(sorted(code.libraries))
        from crossfold.cluster.clients import client_for
        from crossfold.cluster.dask_runner import DaskRunner

        with client_for(self) as client, DaskRunner(client, job, code, self) as runner:
            yield runner


def _current_client() -> "Client | None":
    if "distributed" not in sys.modules:
        return None
    from crossfold.cluster.clients import current_client

    return current_client()


def _inside_a_worker() -> bool:
    """Whether something outside, such as another cross-validation, has shared out the cores."""
    if "CROSSFOLD_FIT_PROCESS" in os.environ:
        return True
    backend = joblib.parallel.get_active_backend()[0]
    if backend.nesting_level:
        return True
    if "distributed" not in sys.modules:
        return False
    from crossfold.cluster.clients import in_a_task

    return in_a_task()
