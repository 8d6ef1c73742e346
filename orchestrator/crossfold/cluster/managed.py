"""The cluster of a spec's `cluster` section: started when first needed, sized, and closed."""

import logging
import math
import os
import time
from contextlib import ExitStack
from inspect import signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import LocalCluster, Security, SpecCluster, Status

from crossfold.cluster.clients import LOOPBACK, STYLE_SHEETS_ONLY
from crossfold.cluster.settings import cores
from crossfold.credentials import redact
from crossfold.errors import CrossfoldError, InputError
from crossfold.imports import import_object
from crossfold.spec.options import ClusterOptions

log = logging.getLogger("crossfold")
_callback_log = logging.getLogger("tornado.application")

_PRIVATE_PROTOCOLS = ("tls", "wss", "gateway", "inproc")
_TARGETS_BEFORE_SHRINKING = 6
_NO_DASHBOARD = {"dashboard": False, "dashboard_address": LOOPBACK}


class ManagedCluster:
    """A Dask cluster that is started for one search, and resized to the work that is left."""

    def __init__(self, options: ClusterOptions) -> None:
        self._options = options
        self._kind = import_object(options.kind, ("cluster", "kind"))
        if not all(hasattr(self._kind, method) for method in ("scale", "adapt", "close")):
            raise InputError(
                f"{options.kind} is not a Dask cluster class.",
                ("cluster", "kind"),
                fix="Name one such as dask_jobqueue.SLURMCluster.",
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
        """Resizes it. Dask cannot, as the scheduler is never told of more tasks than can run."""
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
            raise InputError(
                self._why_not_started(error), fix="Check `params` under cluster."
            ) from error
        except Exception as error:
            raise CrossfoldError(self._why_not_started(error)) from error

    def _check_encryption(self) -> None:
        protocol = self._cluster.scheduler_address.partition("://")[0]
        if self._options.encrypt and protocol not in _PRIVATE_PROTOCOLS:
            raise InputError(
                f"{self._options.kind} started without TLS, so whoever reaches it can run code on "
                "it. It was closed, and sent no data.",
                fix="Give it TLS through its `params`, or set `encrypt: false` under cluster if "
                "its network is private.",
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
            raise CrossfoldError(self._why_not_started(error)) from error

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

    def _why_not_started(self, error: Exception) -> str:
        cause: BaseException = error
        while isinstance(cause, RuntimeError) and cause.__cause__:  # Dask's "failed to start".
            cause = cause.__cause__
        reason = " ".join(redact(str(cause) or repr(cause)).split()).rstrip(".")
        return f"{self._options.kind} did not start: {reason}."


def arguments_for(kind: Any, options: ClusterOptions, resources: ExitStack) -> dict[str, Any]:
    """What a cluster class is called with: the user's arguments, on top of safe ones."""
    arguments = dict(options.params)
    accepted = signature(kind).parameters
    if "silence_logs" in accepted:
        # The scheduler runs in this process, and would log each lost worker with a traceback.
        arguments.setdefault("silence_logs", logging.CRITICAL)
    if options.encrypt and "security" in accepted:
        # Dask's own TLS settings, or else a new certificate for this cluster alone.
        arguments.setdefault("security", Security() if Security().require_encryption else True)
    if hasattr(kind, "job_cls"):
        return _for_job_queue(kind, arguments, resources)
    if isinstance(kind, type) and issubclass(kind, LocalCluster):
        return {
            "n_workers": 0,
            "threads_per_worker": max(cores() // options.workers.max, 1),
            "dashboard_address": None,
            "worker_dashboard_address": LOOPBACK,
            "scheduler_kwargs": {} if "dashboard_address" in arguments else _NO_DASHBOARD,
            **arguments,
        }
    return arguments


def _for_job_queue(kind: Any, arguments: dict[str, Any], resources: ExitStack) -> dict[str, Any]:
    def given(name: str) -> Any:
        """An argument hides the same entry of dask-jobqueue's configuration files."""
        section = arguments.get("config_name") or kind.job_cls.config_name
        return arguments.get(name) or dask.config.get(f"jobqueue.{section}.{name}", None)

    if arguments.get("security") is True:
        shared = Path(os.path.expandvars(given("shared_temp_directory") or "~")).expanduser()
        folder = resources.enter_context(TemporaryDirectory(prefix=".crossfold-", dir=shared))
        arguments["security"] = _certificate_in(Path(folder))
    scheduler = given("scheduler_options") or {}
    hidden = ["--no-dashboard", "--dashboard-address", LOOPBACK]
    return arguments | {
        # Fits have processes of their own, and one worker a job means one copy of the data.
        "processes": given("processes") or 1,
        "scheduler_options": (
            scheduler if "dashboard_address" in scheduler else _NO_DASHBOARD | scheduler
        ),
        "worker_extra_args": [*hidden, *(given("worker_extra_args") or ())],
    }


def _certificate_in(folder: Path) -> Security:
    """Jobs read it from files, which dask-jobqueue would leave in the working folder."""
    made = Security.temporary()
    certificate, key = folder / "tls.crt", folder / "tls.key"
    certificate.write_text(made.tls_client_cert)
    key.write_text(made.tls_client_key)
    files = {"tls_ca_file": str(certificate)}
    for role in ("client", "scheduler", "worker"):
        files |= {f"tls_{role}_cert": str(certificate), f"tls_{role}_key": str(key)}
    return Security(require_encryption=True, **files)


def _restore_environment(before: dict[str, str]) -> None:
    """Dask's nannies set thread limits in the process that starts them."""
    limits = dask.config.get("distributed.nanny.pre-spawn-environ")
    for name in (*limits, "PYTHONHASHSEED", "__DASK_PARENT_PID"):
        if name in before:
            os.environ[name] = before[name]
        else:
            os.environ.pop(name, None)
