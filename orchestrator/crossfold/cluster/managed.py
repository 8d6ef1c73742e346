"""The cluster of a spec's `cluster` section: started when first needed, sized, and closed."""

import logging
import math
import os
import time
from contextlib import ExitStack
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import SpecCluster, Status

from crossfold.cluster.arguments import arguments_for
from crossfold.cluster.clients import STYLE_SHEETS_ONLY
from crossfold.credentials import redact
from crossfold.errors import CrossfoldError, InputError
from crossfold.imports import import_object
from crossfold.spec.cluster_options import ClusterOptions

log = logging.getLogger("crossfold")
_callback_log = logging.getLogger("tornado.application")

_PRIVATE_PROTOCOLS = ("tls", "wss", "gateway", "inproc")
_TARGETS_BEFORE_SHRINKING = 6


class ManagedCluster:
    def __init__(self, options: ClusterOptions) -> None:
        self._options = options
        self._kind = import_object(options.kind, ("cluster", "kind"))
        if not all(hasattr(self._kind, method) for method in ("scale", "adapt", "close")):
            raise InputError(
                f"{options.kind} is not a Dask cluster class. Name one such as "
                "dask_jobqueue.SLURMCluster.",
                ("cluster", "kind"),
            )
        self._resources = ExitStack()
        self._cluster: Any = None
        self._group = 1
        """Workers that come and go together."""
        self._size = 0
        self._needed_at = 0.0
        self.target_seconds = parse_timedelta(
            dask.config.get("distributed.adaptive.target-duration")
        )
        """It grows while the work that is left would take longer than this."""

    def started(self) -> Any:
        if self._cluster is None:
            log.info("Starting a %s.", self._options.kind)
            self._resources.callback(_restore_environment, dict(os.environ))
            _callback_log.addFilter(self._without_traceback)
            self._resources.callback(_callback_log.removeFilter, self._without_traceback)
            self._cluster = self._create()
            self._resources.callback(self._shut_down)
            self._check_encryption()
            self._ask_for_workers()
        return self._cluster

    def want(self, workers: int) -> None:
        """Dask cannot size it, as the scheduler is never told of more tasks than can run."""
        limits, now = self._options.workers, time.monotonic()
        size = self._whole_groups(min(max(workers, limits.min), limits.max))
        # A search pauses between rounds, and a place in a queue is slow to get back.
        lull = now - self._needed_at < _TARGETS_BEFORE_SHRINKING * self.target_seconds
        if size < self._size and lull:
            return
        self._needed_at = now
        if size != self._size:
            log.info("Resizing the cluster from %d to %d workers.", self._size, size)
            self._hold_at(size)

    def close(self) -> None:
        self._resources.close()

    def _create(self) -> Any:
        try:
            arguments = arguments_for(self._kind, self._options, self._resources)
            if hasattr(self._kind, "job_cls"):
                self._group = arguments["processes"]
            with dask.config.set(STYLE_SHEETS_ONLY):
                return self._kind(**arguments)
        except (TypeError, ValueError) as error:
            raise InputError(f"{self._refusal(error)} Check `params` under cluster.") from error
        except Exception as error:
            raise CrossfoldError(self._refusal(error)) from error

    def _check_encryption(self) -> None:
        protocol = self._cluster.scheduler_address.partition("://")[0]
        if self._options.encrypt and protocol not in _PRIVATE_PROTOCOLS:
            raise InputError(
                f"{self._options.kind} started without TLS, so whoever reaches it can run code on "
                "it. It was closed, and sent no data. Give it TLS through its `params`, or set "
                "`encrypt: false` under cluster if its network is private."
            )

    def _ask_for_workers(self) -> None:
        cluster, size = self._cluster, self._whole_groups(self._options.workers.min)

        async def submit() -> None:
            cluster.scale(size)
            await cluster  # Or else a job that the queue refuses would only be logged.

        try:
            if isinstance(cluster, SpecCluster):
                cluster.sync(submit)
            else:
                cluster.scale(size)
            self._hold_at(size)
        except Exception as error:
            raise CrossfoldError(self._refusal(error)) from error

    def _hold_at(self, size: int) -> None:
        """Unlike `scale`, this lets idle workers go first, and replaces jobs that have expired."""
        self._size = size
        self._cluster.adapt(minimum=size, maximum=size)

    def _whole_groups(self, workers: int) -> int:
        return math.ceil(workers / self._group) * self._group

    def _shut_down(self) -> None:
        if hasattr(self._kind, "job_cls"):
            # dask-jobqueue forgets to, and Dask asserts it of any job that an error refers to.
            for job in list(self._cluster.workers.values()):
                job.status = Status.closing
        try:
            # A Gateway cluster outlives `close` unless told otherwise.
            getattr(self._cluster, "shutdown", self._cluster.close)()
        except Exception as error:
            log.warning("The cluster did not close cleanly (%r). Check for jobs left over.", error)

    def _without_traceback(self, record: logging.LogRecord) -> bool:
        """Dask submits jobs in callbacks. What goes wrong before it has a size is raised too."""
        if record.exc_info and self._size:
            log.warning("In the cluster: %s", record.exc_info[1])
        return not record.exc_info

    def _refusal(self, error: Exception) -> str:
        cause: BaseException = error
        while isinstance(cause, RuntimeError) and cause.__cause__:  # Dask's "failed to start".
            cause = cause.__cause__
        reason = " ".join(redact(str(cause) or repr(cause)).split()).rstrip(".")
        return f"{self._options.kind} did not start: {reason}."


def _restore_environment(before: dict[str, str]) -> None:
    """Dask's nannies set thread limits in the process that starts them."""
    limits = dask.config.get("distributed.nanny.pre-spawn-environ")
    for name in (*limits, "PYTHONHASHSEED", "__DASK_PARENT_PID"):
        if name in before:
            os.environ[name] = before[name]
        else:
            os.environ.pop(name, None)
