"""When each worker slot was busy, as the driver saw it, in bounded memory."""

import time
from collections.abc import Callable, Hashable
from typing import NotRequired, TypedDict

MOST_LANES = 48
MOST_SPANS = 400

Span = tuple[float, float, float]
"""Start, end, and the busy seconds between them."""


class TimelineRecord(TypedDict):
    """A timeline as plain data."""

    slots: int
    lanes: list[list[list[float]]]
    """The spans of each of the first slots."""
    attempt: NotRequired[int]
    """In a store, the start of the run that it shows."""


class Timeline:
    """The record of when each slot was busy.

    A task holds a slot from its submission, or from when one comes free, until it ends.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.tasks = 0
        self._clock, self._origin = clock, 0.0
        self._slots = 0
        self._free: list[int] = []
        self._queued: dict[Hashable, None] = {}
        self._running: dict[Hashable, tuple[int, float]] = {}
        self._lanes: dict[int, list[Span]] = {}

    def submitted(self, task: Hashable, slots: int) -> None:
        if not self.tasks:
            self._origin = self._clock()
        self.tasks += 1
        self._free += reversed(range(self._slots, slots))
        self._slots = max(self._slots, slots)
        self._queued[task] = None
        self._start_queued()

    def ended(self, task: Hashable) -> None:
        self._queued.pop(task, None)
        if task in self._running:
            self._free.append(self._record(*self._running.pop(task)))
            self._start_queued()

    def close(self) -> TimelineRecord | None:
        """The timeline as plain data, in which tasks that are still running end now."""
        self._queued.clear()
        for task in list(self._running):
            self.ended(task)
        lanes = [
            [[round(seconds, 4) for seconds in span] for span in self._lanes[lane]]
            for lane in sorted(self._lanes)
        ]
        return {"slots": self._slots, "lanes": lanes} if lanes else None

    def _start_queued(self) -> None:
        while self._free and self._queued:
            del self._queued[task := next(iter(self._queued))]
            self._running[task] = (self._free.pop(), self._clock() - self._origin)

    def _record(self, lane: int, start: float) -> int:
        if lane < MOST_LANES:
            now, spans = self._clock() - self._origin, self._lanes.setdefault(lane, [])
            spans.append((start, now, now - start))
            if len(spans) > MOST_SPANS:
                self._lanes[lane] = _merged(spans, longest=4 * now / MOST_SPANS)
        return lane


def _merged(spans: list[Span], longest: float) -> list[Span]:
    merged = spans[:1]
    for start, end, busy in spans[1:]:
        if end - merged[-1][0] <= longest:
            merged[-1] = (merged[-1][0], end, merged[-1][2] + busy)
        else:
            merged.append((start, end, busy))
    return merged
