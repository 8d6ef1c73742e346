"""What reads a stream's partitions, and the schedulers that do so in this process."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from dask.base import compute
from dask.local import get_sync
from dask.threaded import get as threaded_get

from crossfold.cluster.settings import BackendSettings
from crossfold.credentials import redact
from crossfold.errors import CrossfoldError, IncompleteError, InputError
from crossfold_workers.messages import Mismatch


class WorkerDied(CrossfoldError):
    """Raised when workers have died of the same task too many times."""


class WorkDropped(IncompleteError):
    """Raised when the cluster forgets a pass, as when the connection to it breaks."""


class StreamScheduler:
    """A Dask scheduler for a stream's passes: it is called with a graph and keys."""

    trouble: str | None = None
    """Why nothing can run at the moment."""

    def __init__(self, get: Callable[..., Any], slots: int) -> None:
        self._get, self._slots, self._stopped = get, slots, False

    @property
    def slots(self) -> int:
        return self._slots

    def __reduce__(self) -> Any:
        """dask-ml takes it from Dask's settings, which a worker that starts meanwhile inherits."""
        return type(None), ()

    def __call__(self, graph: Any, keys: Any, **options: Any) -> Any:
        before_each_task = (None, None, lambda *task: self.tend(), None, None)
        return self._get(graph, keys, callbacks=[before_each_task])

    def expect(self, pairs: int, resources: Mapping[str, float]) -> None:
        """Take note of the next pass, each of whose tasks holds these resources."""
        if resources:
            raise InputError(
                "A streamed search can only hold a model's `resources` on a cluster.",
                fix="Run it on one, or remove them and limit the fits at once with --workers.",
            )

    def tend(self) -> None:
        """Raises if the work cannot go on."""
        if self._stopped:
            raise IncompleteError("The search was stopped.")

    def stop(self) -> None:
        self._stopped = True

    def results(self, tasks: Sequence[Any]) -> Iterator[Any]:
        """In order, and a few at a time: Dask would read ahead of whatever uses them."""
        done = 0
        while window := tasks[done : done + 4 * self.slots]:
            with reading():
                results = compute(*window, scheduler=self)
            yield from results
            done += len(window)


@contextmanager
def reading() -> Iterator[None]:
    """A candidate's errors are caught in its task, so any other is the data's."""
    try:
        yield
    except (CrossfoldError, Mismatch):
        raise
    except Exception as error:
        # Dask's readers wrap an error in one of the same type, with a preamble about backends.
        cause = error.__cause__ if type(error.__cause__) is type(error) else error
        reason = redact(f"{type(cause).__name__}: {cause}").rstrip(".")
        message = f"The data cannot be streamed ({reason})."
        raise InputError(message, ("data", "path")) from error


@contextmanager
def local_scheduler(backend: BackendSettings) -> Iterator[StreamScheduler]:
    if backend.this_process:
        yield StreamScheduler(get_sync, 1)
    else:
        with ThreadPoolExecutor(backend.local_workers) as pool:
            yield StreamScheduler(partial(threaded_get, pool=pool), backend.local_workers)
