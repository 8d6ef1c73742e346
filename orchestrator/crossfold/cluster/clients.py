"""Dask clients: gets one, with a LocalCluster if need be, and calls it without blocking."""

import asyncio
import json
import logging
import time
import warnings
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask
from distributed import Client, LocalCluster, Worker, default_client, get_worker
from distributed.versions import VersionMismatchWarning

from crossfold.cluster.settings import BackendSettings
from crossfold.credentials import bare_urls, redact
from crossfold.errors import IncompleteError, InputError

log = logging.getLogger("crossfold")

LOOPBACK = "127.0.0.1:0"
STYLE_SHEETS_ONLY = {"distributed.scheduler.http.routes": ["distributed.http.statics"]}
"""A scheduler's other pages show logs to every user of its host, or pass requests on."""

_LOG_LENGTH = "distributed.admin.low-level-log-length"
_LOCAL_CONFIG = {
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
    """A Dask worker whose web server listens only on this machine."""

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


def in_background(client: Client, call: Callable[[], Awaitable[Any]]) -> Future[Any]:
    """Makes the call on the client's event loop, so that the driver can store results meanwhile."""

    async def awaited() -> Any:
        return await call()

    if client.status == "closed":
        return Future()  # Like any call to a cluster that is gone, it is never answered.
    return asyncio.run_coroutine_threadsafe(awaited(), client.loop.asyncio_loop)  # type: ignore[union-attr]


@contextmanager
def client_for(settings: BackendSettings) -> Iterator[Client]:
    with ExitStack() as resources:
        if settings.client is not None:
            yield settings.client
        elif settings.cluster:
            cluster = settings.cluster.started()
            with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
                client = _client(cluster)
            yield resources.enter_context(_closing(client))
        elif settings.local:
            scratch = resources.enter_context(TemporaryDirectory(prefix="crossfold-"))
            cluster = resources.enter_context(_local_cluster(settings, scratch))
            resources.callback(_wind_down, cluster)
            yield resources.enter_context(_closing(_client(cluster)))
        else:
            yield resources.enter_context(_closing(_connect(settings)))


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


def _local_cluster(settings: BackendSettings, scratch: str) -> Any:
    """Scheduler and worker live in this process, so no socket accepts code."""
    config = {**_LOCAL_CONFIG, "temporary-directory": scratch}
    if settings.dashboard:
        del config[_LOG_LENGTH]
        config |= STYLE_SHEETS_ONLY
    with dask.config.set(config), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Couldn't detect a suitable IP address")
        cluster: Any = LocalCluster(
            n_workers=1,
            threads_per_worker=settings.local_workers,
            processes=False,
            memory_limit=0,
            silence_logs=logging.CRITICAL,
            dashboard_address=LOOPBACK if settings.dashboard else None,
            worker_class=_PrivateWorker,
            scheduler_kwargs={"dashboard_address": LOOPBACK},
        )
    # Dask starts these web servers whether or not there is a dashboard.
    unwanted = [*cluster.workers.values(), *([] if settings.dashboard else [cluster.scheduler])]
    for server in unwanted:
        cluster.loop.add_callback(server.http_server.stop)
    if settings.dashboard:
        log.info("Dashboard: http://127.0.0.1:%d/status", cluster.scheduler.http_server.port)
    return cluster


def _wind_down(cluster: Any) -> None:
    """Dask logs an error if its loop stops just as one of its 10 ms timers goes off."""
    cluster.sync(cluster.close)
    cluster.sync(asyncio.sleep, 0.012)


def _connect(settings: BackendSettings) -> Client:
    name = redact(settings.scheduler or f"the address in {settings.scheduler_file}")
    wait = settings.worker_wait
    log.info("Connecting to the scheduler at %s (waiting up to %g s)", name, wait)
    deadline = time.monotonic() + wait
    # Dask would wait for a scheduler file for ever, and trip over one that is half written.
    while not (address := settings.scheduler or _address_in(settings.scheduler_file)):
        if time.monotonic() > deadline:
            raise IncompleteError(
                f"{settings.scheduler_file} held no scheduler's address within {wait:g} s.",
                "Give the file that `dask scheduler --scheduler-file` writes.",
            )
        time.sleep(0.1)
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            return _client(bare_urls(address), timeout=wait)
    except OSError as error:
        raise IncompleteError(
            f"No scheduler answered at {name} within {wait:g} s.",
            "Check the address and the TLS settings, then run the same command again.",
        ) from error
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Cannot connect to {name}: {redact(str(error))}.",
            fix="An address looks like tcp://host:8786, or tls://host:8786 with Dask's TLS "
            "settings.",
        ) from error


def _address_in(file: str | None) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads(Path(str(file)).read_bytes())["address"])
    return None
