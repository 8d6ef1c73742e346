"""Shares a worker's threads among its tasks, of which some stand for several."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SIGN_OF_LIFE_SECONDS = 1.0


class ThreadSlots:
    """First come, first served, so that narrow tasks cannot starve a wide one."""

    def __init__(self, count: int) -> None:
        self._count = self._free = count
        self._line: deque[object] = deque()
        self._changed = threading.Condition()

    @contextmanager
    def taken(self, wanted: int, while_waiting: Callable[[], None]) -> Iterator[None]:
        wanted, place = min(wanted, self._count), object()

        def is_served() -> bool:
            return self._line[0] is place and self._free >= wanted

        with self._changed:
            self._line.append(place)
            try:
                while not self._changed.wait_for(is_served, _SIGN_OF_LIFE_SECONDS):
                    while_waiting()
            finally:
                self._line.remove(place)
                self._changed.notify_all()
            self._free -= wanted
        try:
            yield
        finally:
            with self._changed:
                self._free += wanted
                self._changed.notify_all()
