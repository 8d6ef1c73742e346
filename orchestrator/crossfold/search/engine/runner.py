"""What the engine needs of a place to run batches, and the simplest such place."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, cast, runtime_checkable

from crossfold_workers.fitting.batch import Batch
from crossfold_workers.fitting.evaluation import Workspace
from crossfold_workers.fitting.stages import Stage
from crossfold_workers.job import Job
from crossfold_workers.messages import Message


@dataclass(eq=False)
class TaskHandle:
    """A submitted task, whose result is kept for as long as this is. A runner may subclass it."""

    result: object = None
    """The fitted model or steps, for a runner that keeps them in this process."""


Receive = Callable[[TaskHandle, Message], None]


class Runner(Protocol):
    """A place that runs batches as tasks, and reports on them while they run."""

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
        """Deliver the messages that have come, after a short wait if there are none."""

    def model(self, handle: TaskHandle) -> object:
        """The fitted estimator from a task that kept it, or None if it has been lost."""


@runtime_checkable
class ScalableRunner(Protocol):
    """A runner that can get more workers."""

    def expect(self, tasks: int, pairs: int, seconds_a_pair: float | None) -> None:
        """Take note of the work that is not yet submitted."""


@runtime_checkable
class CancellingRunner(Protocol):
    """A runner that can stop a task in the middle of a fit."""

    def cancel(self, handle: TaskHandle) -> None:
        """Free the task's slot, if it still has one. It reports no more."""


class ThisProcess:
    """The runner that fits batches one by one in this process, where a debugger sees them."""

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
        stages = cast("Mapping[str, Stage]", inherits.result) if inherits else {}
        ended, handle.result = self._workspace.evaluate(
            batch, lambda message: receive(handle, message), stages
        )
        receive(handle, ended)

    def model(self, handle: TaskHandle) -> object:
        return handle.result
