"""Which workers there are, and whether they can run the driver's tasks at all.

The tasks themselves check the versions of the search's libraries.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from distributed import Client

from crossfold.cluster.clients import in_background
from crossfold.errors import CrossfoldError, IncompleteError
from crossfold.text import duration_text

_POLL_EVERY = 0.25
_ANSWER_SECONDS = 5.0


def _version_reader() -> Callable[[], dict[str, str]]:
    # A local function travels by value, so it also runs on a worker that lacks crossfold.
    def versions() -> dict[str, str]:
        import sys
        from importlib import metadata

        found = {"Python": "{}.{}".format(*sys.version_info)}
        for name in ("crossfold", "scikit-learn"):
            try:
                found[name] = metadata.version(name)
            except metadata.PackageNotFoundError:
                found[name] = "missing"
        return found

    return versions


class Membership:
    """The workers that are in the cluster now and have the driver's versions."""

    def __init__(self, client: Client, longest_wait: float, fixed: bool) -> None:
        """A `fixed` cluster is our own in this process: it neither changes nor differs."""
        self.threads: dict[str, int] = client.nthreads() if fixed else {}
        self.resources = _resources(client.scheduler_info()) if fixed else {}
        self.answers = fixed
        """Whether the scheduler does. While it does not, `threads` stays as it was."""
        self.trouble: str | None = None
        self._client, self._longest_wait = client, longest_wait
        self._listed: dict[str, int] | None = None
        self._checks: dict[str, Future[Any]] = {}
        self._started = self._last_healthy = time.monotonic()
        self._polling = None if fixed else in_background(client, self._poll)

    def refresh(self) -> None:
        if not self._polling:
            return
        now, listed = time.monotonic(), self._listed if self._client.status == "running" else None
        self.answers = listed is not None
        if listed is not None:
            self.threads = {w: n for w, n in listed.items() if w in self.threads or self._admit(w)}
        if listed and self.threads:
            self.trouble, self._last_healthy = None, now
        elif (
            listed == {} or self.trouble or self._last_healthy > self._started or self._overdue(now)
        ):
            lack = "No workers" if self.answers else "No scheduler"
            self.trouble = f"{lack}: waiting up to {wait_text(self._longest_wait)}"
            if now - self._last_healthy > self._longest_wait:
                raise IncompleteError(
                    f"{lack} for {wait_text(self._longest_wait)}.",
                    "Run the same search again to resume it.",
                )

    def close(self) -> None:
        for call in filter(None, [self._polling, *self._checks.values()]):
            call.cancel()

    def _overdue(self, now: float) -> bool:
        return now - self._started > _ANSWER_SECONDS

    async def _poll(self) -> None:
        while True:
            try:
                listed = await self._client.nthreads(callback_timeout=_ANSWER_SECONDS)
                if listed.keys() - self.resources.keys():
                    asked = self._client.scheduler.identity(n_workers=-1)  # type: ignore[union-attr]
                    self.resources = _resources(await asyncio.wait_for(asked, _ANSWER_SECONDS))
                self._listed = listed
            except Exception:  # A client that is reconnecting or closing fails in many ways.
                self._listed = None
            await asyncio.sleep(_POLL_EVERY)

    def _admit(self, worker: str) -> bool:
        """Asks each worker on its own, so that a frozen one does not keep the others out."""
        if worker not in self._checks:
            ask = partial(self._client.run, _version_reader(), workers=[worker], on_error="return")
            self._checks[worker] = in_background(self._client, ask)
        if not self._checks[worker].done():
            return False
        check = self._checks.pop(worker)
        theirs = None if check.exception() else check.result().get(worker)
        if isinstance(theirs, OSError | None):
            return False  # It is leaving, or will be asked again.
        _compare(worker, theirs)
        return True


def wait_text(seconds: float) -> str:
    return f"{seconds:g} s" if seconds < 600 else duration_text(seconds).removesuffix(" 0 min")


def _resources(scheduler: dict[str, Any]) -> dict[str, dict[str, float]]:
    return {address: worker["resources"] for address, worker in scheduler["workers"].items()}


def _compare(worker: str, theirs: dict[str, str] | Exception) -> None:
    if isinstance(theirs, Exception):
        raise CrossfoldError(
            f"Worker {worker} cannot run the driver's code ({theirs}).",
            "Give it the same versions of Python, scikit-learn and crossfold.",
        )
    ours = _version_reader()()
    if differences := [
        f"{n} {theirs[n]} (driver: {ours[n]})" for n in ours if theirs[n] != ours[n]
    ]:
        raise CrossfoldError(
            f"Worker {worker} has {', '.join(differences)}, so its scores could differ.",
            "Install the driver's versions on it.",
        )
