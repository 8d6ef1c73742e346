"""The Dask task, and the fit processes that a worker keeps for each search."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from weakref import WeakKeyDictionary

from dask.system import CPU_COUNT
from distributed import Status, Worker, get_worker
from distributed.system import MEMORY_LIMIT

from crossfold_workers.processes.launcher import close_launcher
from crossfold_workers.processes.packing import PackedBatch, PackedJob
from crossfold_workers.processes.supervisor import TICK_SECONDS, Supervisor
from crossfold_workers.processes.threads import ThreadSlots

_lock = threading.RLock()
_pools: dict[tuple[str, str], "_FitProcessPool"] = {}
_stopped_searches: set[str] = set()
_slots: WeakKeyDictionary[Worker, ThreadSlots] = WeakKeyDictionary()


def run_batch(
    packed_job: PackedJob, packed_batch: PackedBatch, stages: bytes | None
) -> bytes | None:
    """Messages go to the driver as events. The result is what later tasks may start from."""
    worker = get_worker()

    def send(messages: list[bytes]) -> None:
        # Once the data is gone the search is over, and the scheduler would keep a late event.
        if packed_job.name in worker.data:
            worker.log_event(packed_job.key, (packed_batch.handle, worker.address, messages))

    with _lock:
        if worker not in _slots:
            _slots[worker] = ThreadSlots(worker.state.nthreads)
    with _slots[worker].taken(packed_batch.worker_threads, while_waiting=lambda: send([])) as idle:

        def cores() -> int:
            borrowed = idle(worker.state.executing_count) if packed_batch.borrows else 0
            return max(packed_batch.threads, 1 + borrowed)

        return _supervise(worker, packed_job, packed_batch, stages, send, cores)


def _supervise(
    worker: Worker,
    packed_job: PackedJob,
    packed_batch: PackedBatch,
    stages: bytes | None,
    send: Callable[[list[bytes]], None],
    cores: Callable[[], int],
) -> bytes | None:
    key, name = packed_job.key, packed_job.name

    def wanted() -> bool:
        return name in worker.data and worker.status not in (Status.closing, Status.closed)

    task = worker.state.tasks[worker.get_current_task()]
    limit = worker.memory_manager.memory_limit
    per_slot = limit / worker.state.nthreads if limit else MEMORY_LIMIT / CPU_COUNT
    packed_batch = replace(
        packed_batch, cache_bytes=int(per_slot * packed_batch.worker_threads / 4)
    )
    with _lock:
        if key in _stopped_searches:
            return None  # It was queued when its search stopped.
        if (name, worker.address) not in _pools:
            _pools[name, worker.address] = _FitProcessPool(packed_job, worker.address, wanted)
        pool = _pools[name, worker.address]
        supervisor = pool.acquire(packed_job)

    def cancelled() -> bool:
        return pool.closed.is_set() or task.state == "cancelled"

    try:
        return supervisor.run(packed_batch, stages, send, cancelled, cores)
    except BaseException:
        supervisor.close()
        raise
    finally:
        pool.release(supervisor)


def end_fit_processes(key: str) -> None:
    """End a search's fit processes in this process, and return once they are gone."""
    with _lock:
        _stopped_searches.add(key)
        pools = [pool for (name, _), pool in _pools.items() if name.startswith(key)]
    for pool in pools:
        pool.close()
        pool.watcher.join()


class _FitProcessPool:
    """The fit processes of one search on one worker.

    They last while the worker holds the search's data, which Dask drops when a driver vanishes.
    """

    def __init__(self, packed_job: PackedJob, worker: str, wanted: Callable[[], bool]) -> None:
        self.closed = threading.Event()
        self._name = (packed_job.name, worker)
        self._local = packed_job.environment is not None
        self._job_file, self._spans = packed_job.unpack()
        self._idle: list[Supervisor] = []
        self._busy = 0
        self.watcher = threading.Thread(target=self._stay_while, args=[wanted], daemon=True)
        self.watcher.start()

    def acquire(self, packed_job: PackedJob) -> Supervisor:
        try:
            supervisor = self._idle.pop() if self._idle else self._start(packed_job)
        except ConnectionError:
            supervisor = self._start(packed_job)  # From a new template.
        self._busy += 1
        return supervisor

    def release(self, supervisor: Supervisor) -> None:
        with _lock:
            self._busy -= 1
            if supervisor.alive:
                self._idle.append(supervisor)

    def close(self) -> None:
        with _lock:
            if not self.closed.is_set():
                self.closed.set()
                del _pools[self._name]
        while self._busy:
            time.sleep(0.005)
        with _lock:
            while self._idle:
                self._idle.pop().close()
            self._job_file.close()
            if not _pools:
                close_launcher(unless_costly=self._local)

    def _start(self, packed_job: PackedJob) -> Supervisor:
        return Supervisor(packed_job, self._job_file, self._spans)

    def _stay_while(self, wanted: Callable[[], bool]) -> None:
        while not self.closed.wait(TICK_SECONDS):
            if not wanted():
                self.close()
