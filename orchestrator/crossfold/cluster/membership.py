"""Which workers there are, and whether they can be trusted to give the driver's scores."""

import time
from collections.abc import Callable
from contextlib import suppress

from distributed import Client

from crossfold.errors import CrossfoldError, IncompleteError

_LOOK_EVERY = 0.5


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
    def __init__(self, client: Client, patience: float, fixed: bool) -> None:
        """A `fixed` cluster is our own in this process: it neither changes nor differs."""
        self.threads: dict[str, int] = client.nthreads() if fixed else {}
        self.trouble: str | None = None
        self._client, self._patience, self._fixed = client, patience, fixed
        self._looked = 0.0
        self._last_well = time.monotonic()

    def refresh(self) -> None:
        if self._fixed or time.monotonic() - self._looked < _LOOK_EVERY:
            return
        threads = self._ask()
        self._looked = time.monotonic()
        self.threads = threads or {}
        if threads:
            self.trouble, self._last_well = None, self._looked
            return
        lack = "No scheduler" if threads is None else "No workers"
        self.trouble = f"{lack}: waiting up to {self._patience:g} s"
        if self._looked - self._last_well > self._patience:
            raise IncompleteError(
                f"{lack} for {self._patience:g} s. Run the same search again to resume it."
            )

    def _ask(self) -> dict[str, int] | None:
        """None if the scheduler does not answer."""
        client = self._client
        if client.status != "running":
            return None
        with suppress(OSError):
            threads = client.nthreads(callback_timeout=5)
            if joined := list(threads.keys() - self.threads.keys()):
                theirs = client.run(_version_reader(), workers=joined, on_error="return")
                for worker in joined:
                    if isinstance(theirs.get(worker), OSError | None):
                        del threads[worker]  # It is leaving, or will be asked again.
                    else:
                        _compare(worker, theirs[worker])
            return dict(threads)
        return None


def _compare(worker: str, theirs: dict[str, str] | Exception) -> None:
    if isinstance(theirs, Exception):
        raise CrossfoldError(
            f"Worker {worker} cannot run the driver's code ({theirs}). Give it the same "
            "versions of Python, scikit-learn and crossfold."
        )
    ours = _version_reader()()
    if differences := [
        f"{n} {theirs[n]} (driver: {ours[n]})" for n in ours if theirs[n] != ours[n]
    ]:
        raise CrossfoldError(
            f"Worker {worker} has {', '.join(differences)}, so its scores could differ. "
            "Install the driver's versions on it."
        )
