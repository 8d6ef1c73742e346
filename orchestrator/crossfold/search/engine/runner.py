"""What the engine needs of a place to run batches, and the simplest such place."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from crossfold_workers.fitting.batch import Batch
from crossfold_workers.fitting.evaluation import Workspace
from crossfold_workers.job import Job
from crossfold_workers.messages import Report


@dataclass(eq=False)
class TaskHandle:
    """A submitted task. Its result is kept for as long as this is."""

    result: Any = None


Receive = Callable[[TaskHandle, Report], None]


class Runner(Protocol):
    commit_seconds: float
    """How long outcomes may wait to be stored. Zero where a fit would hold up the storing."""

    @property
    def trouble(self) -> str | None:
        """Why nothing can run at the moment."""

    @property
    def slots(self) -> int:
        """The number of tasks that can run at once."""

    def submit(self, batch: Batch, inherits: TaskHandle | None) -> TaskHandle: ...

    def wait(self, receive: Receive) -> None:
        """Deliver the reports that have come, after a short wait if there are none."""

    def model(self, handle: TaskHandle) -> Any:
        """The fitted estimator from a task that kept it, or None if it has been lost."""


@runtime_checkable
class Growing(Protocol):
    """A runner that can get more workers."""

    def expect(self, tasks: int, pairs: int, seconds_a_pair: float | None) -> None:
        """Take note of the work that is not yet submitted."""


class ThisProcess:
    """Runs batches one by one where a debugger can see them."""

    commit_seconds = 0.0
    trouble: str | None = None
    slots = 1

    def __init__(self, job: Job) -> None:
        self._workspace = Workspace(job)
        self._queue: list[tuple[TaskHandle, Batch, TaskHandle | None]] = []

    def submit(self, batch: Batch, inherits: TaskHandle | None) -> TaskHandle:
        self._queue.append((handle := TaskHandle(), batch, inherits))
        return handle

    def wait(self, receive: Receive) -> None:
        handle, batch, inherits = self._queue.pop(0)
        ended, handle.result = self._workspace.evaluate(
            batch, lambda report: receive(handle, report), inherits.result if inherits else {}
        )
        receive(handle, ended)

    def model(self, handle: TaskHandle) -> Any:
        return handle.result
