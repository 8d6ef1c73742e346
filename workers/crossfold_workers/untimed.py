"""Work that a process does once for itself, which does not count towards a fit's timeout."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

listeners: list[Callable[[bool], None]] = []
"""Each is told True when such work starts, and False when it ends."""


@contextmanager
def untimed() -> Iterator[None]:
    try:
        for listener in listeners:
            listener(True)
        yield
    finally:
        for listener in listeners:
            listener(False)
