"""What a cluster class is called with: the user's arguments, on top of safe ones."""

import logging
from contextlib import ExitStack
from inspect import signature
from os.path import expandvars
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask
from distributed import LocalCluster, Security

from crossfold.cluster.backend import cores
from crossfold.cluster.clients import LOOPBACK
from crossfold.spec.cluster_options import ClusterOptions

_NO_DASHBOARD = {"dashboard": False, "dashboard_address": LOOPBACK}


def arguments_for(kind: Any, options: ClusterOptions, resources: ExitStack) -> dict[str, Any]:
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
        shared = Path(expandvars(given("shared_temp_directory") or "~")).expanduser()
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
