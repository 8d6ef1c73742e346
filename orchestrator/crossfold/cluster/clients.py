"""Gets a Dask client, starting a LocalCluster if there is nothing to connect to."""

import asyncio
import json
import logging
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import dask
from distributed import Client, LocalCluster, Worker, default_client, get_worker
from distributed.versions import VersionMismatchWarning

from crossfold.credentials import bare_urls, redact
from crossfold.errors import IncompleteError, InputError

if TYPE_CHECKING:
    from crossfold.cluster.backend import Backend

log = logging.getLogger("crossfold")

LOOPBACK = "127.0.0.1:0"
STYLE_SHEETS_ONLY = {"distributed.scheduler.http.routes": ["distributed.http.statics"]}
"""A scheduler's other pages show logs to every user of its host, or pass requests on."""

_LOG_LENGTH = "distributed.admin.low-level-log-length"
_LOCAL_SETTINGS = {
    # The threads only supervise, so there is nothing for Dask to profile or keep a log of.
    "distributed.worker.profile.enabled": False,
    _LOG_LENGTH: 0,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.tick.limit": "1d",
    "distributed.scheduler.worker-ttl": None,
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


class _PrivateWorker(Worker):
    def __init__(self, *args: Any, **options: Any) -> None:
        # With no address, its web server would listen on every interface.
        options["dashboard_address"] = LOOPBACK
        super().__init__(*args, **options)


def current_client() -> Client | None:
    with suppress(ValueError):
        return default_client()  # type: ignore[no-any-return]
    return None


def in_a_task() -> bool:
    with suppress(ValueError):
        return bool(get_worker())
    return False


@contextmanager
def client_for(backend: "Backend") -> Iterator[Client]:
    with ExitStack() as resources:
        if backend.client is not None:
            yield backend.client
        elif backend.cluster:
            cluster = backend.cluster.started()
            with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
                client = _client(cluster)
            yield resources.enter_context(_closing(client))
        elif backend.local:
            scratch = resources.enter_context(TemporaryDirectory(prefix="crossfold-"))
            cluster = resources.enter_context(_local_cluster(backend, scratch))
            resources.callback(_wind_down, cluster)
            yield resources.enter_context(_closing(_client(cluster)))
        else:
            yield resources.enter_context(_closing(_connect(backend)))


def _client(cluster: Any, **options: Any) -> Client:
    # Each end of a connection would hold its last thousand messages, predictions and all.
    with dask.config.set({_LOG_LENGTH: 0}):
        return Client(cluster, set_as_default=False, **options)


@contextmanager
def _closing(client: Client) -> Iterator[Client]:
    # Entering a client would make it the current one for the user's own Dask code.
    try:
        yield client
    finally:
        with suppress(OSError):
            client.close(timeout=2)


def _local_cluster(backend: "Backend", scratch: str) -> Any:
    """Scheduler and worker live in this process, so no socket accepts code."""
    settings = {**_LOCAL_SETTINGS, "temporary-directory": scratch}
    if backend.dashboard:
        del settings[_LOG_LENGTH]
        settings |= STYLE_SHEETS_ONLY
    with dask.config.set(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Couldn't detect a suitable IP address")
        cluster: Any = LocalCluster(
            n_workers=1,
            threads_per_worker=backend.local_workers,
            processes=False,
            memory_limit=0,
            silence_logs=logging.CRITICAL,
            dashboard_address=LOOPBACK if backend.dashboard else None,
            worker_class=_PrivateWorker,
            scheduler_kwargs={"dashboard_address": LOOPBACK},
        )
    # Dask starts these web servers whether or not there is a dashboard.
    unwanted = [*cluster.workers.values(), *([] if backend.dashboard else [cluster.scheduler])]
    for server in unwanted:
        cluster.loop.add_callback(server.http_server.stop)
    if backend.dashboard:
        log.info("Dashboard: http://127.0.0.1:%d/status", cluster.scheduler.http_server.port)
    return cluster


def _wind_down(cluster: Any) -> None:
    """Dask logs an error if its loop stops just as one of its 10 ms timers goes off."""
    cluster.sync(cluster.close)
    cluster.sync(asyncio.sleep, 0.012)


def _connect(backend: "Backend") -> Client:
    name = redact(backend.scheduler or f"the address in {backend.scheduler_file}")
    wait = backend.worker_wait
    log.info("Connecting to the scheduler at %s (waiting up to %g s)", name, wait)
    deadline = time.monotonic() + wait
    # Dask would wait for a scheduler file for ever, and trip over one that is half written.
    while not (address := backend.scheduler or _address_in(backend.scheduler_file)):
        if time.monotonic() > deadline:
            raise IncompleteError(
                f"{backend.scheduler_file} held no scheduler's address within {wait:g} s. Give "
                "the file that `dask scheduler --scheduler-file` writes."
            )
        time.sleep(0.1)
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            return _client(bare_urls(address), timeout=wait)
    except OSError as error:
        raise IncompleteError(
            f"No scheduler answered at {name} within {wait:g} s. Check the address and the TLS "
            "settings, then run the same command again."
        ) from error
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Cannot connect to {name}: {redact(str(error))}. An address looks like "
            "tcp://host:8786, or tls://host:8786 with Dask's TLS settings."
        ) from error


def _address_in(file: str | None) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads(Path(str(file)).read_bytes())["address"])
    return None
