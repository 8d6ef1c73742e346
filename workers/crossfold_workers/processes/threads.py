"""Keeps each fit within its share of a worker's cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from threadpoolctl import threadpool_limits

# The last is what joblib, and so `n_jobs=-1`, takes for the number of cores.
VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
)


def limit_threads(threads: int, libraries: bool = True) -> None:
    """Limit libraries yet to be loaded, and with `libraries` those loaded already."""
    os.environ.update(dict.fromkeys(VARIABLES, str(threads)))
    if libraries:
        threadpool_limits(threads)


HEARTBEAT_SECONDS = 1.0
"""How often a task that has nothing to report tells the driver that it is still there."""


class ThreadSlots:
    """Shares a worker's threads among its tasks, of which some need several.

    Tasks are served in order of arrival, so that narrow ones cannot starve a wide one.
    """

    def __init__(self, count: int) -> None:
        self._count = self._free = count
        self._queue: deque[object] = deque()
        self._holders: list[object] = []
        self._changed = threading.Condition()

    @contextmanager
    def taken(
        self, wanted: int, while_waiting: Callable[[], None]
    ) -> Iterator[Callable[[int], int]]:
        """Gives the task's share of the idle threads, as a function of the worker's task count."""
        wanted, place = min(wanted, self._count), object()

        def is_served() -> bool:
            return self._queue[0] is place and self._free >= wanted

        with self._changed:
            self._queue.append(place)
            try:
                while not self._changed.wait_for(is_served, HEARTBEAT_SECONDS):
                    while_waiting()
            finally:
                self._queue.remove(place)
                self._changed.notify_all()
            self._free -= wanted
            self._holders.append(place)
        try:
            yield partial(self._share_of_idle, place)
        finally:
            with self._changed:
                self._holders.remove(place)
                self._free += wanted
                self._changed.notify_all()

    def _share_of_idle(self, place: object, tasks: int) -> int:
        with self._changed:
            holders = self._holders
            idle = self._free - max(tasks - len(holders), 0)  # Other programs' tasks count too.
            return share_of(max(idle, 0), len(holders), holders.index(place))


def share_of(idle: int, tasks: int, position: int) -> int:
    """How many of the idle threads go to one task. Earlier tasks get those left over."""
    return idle // tasks + (position < idle % tasks)
