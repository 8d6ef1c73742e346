"""Spreads the independent parts of one fit, such as a forest's trees, over cores that are idle."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from time import thread_time
from typing import TypeVar

from sklearn import get_config, set_config

Part = TypeVar("Part")
Result = TypeVar("Result")

PYTHON_SECONDS = 5e-4
"""About how long each part holds the GIL, during which no other thread gets on."""


def _one() -> int:
    return 1


available: Callable[[], int] = _one
"""Gives the cores that this process may use now. A fit process has its supervisor say."""


def useful_threads(seconds: float) -> int:
    """The most threads that parts of this length can keep busy."""
    return max(int(seconds / PYTHON_SECONDS), 1)


def in_order(work: Callable[[Part], Result], parts: Iterable[Part]) -> Iterator[Result]:
    """Like `map`, on as many threads as there are cores for at each moment.

    The first part is done before any thread starts. Results wait for one part a thread at most.
    """
    parts = iter(parts)
    for part in parts:
        start = thread_time()
        result = work(part)
        useful = useful_threads(thread_time() - start)
        yield result
        if useful > 1 and (cores := available()) > 1:
            yield from _while_cores_last(work, parts, cores, min(cores, useful))


def _while_cores_last(
    work: Callable[[Part], Result], parts: Iterator[Part], cores: int, threads: int
) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    # scikit-learn keeps its settings by thread.
    with ThreadPoolExecutor(threads, initializer=partial(set_config, **get_config())) as pool:
        for part in parts:
            pending.append(pool.submit(work, part))
            if len(pending) > threads:
                yield pending.popleft().result()
            if available() != cores:
                break
        while pending:
            yield pending.popleft().result()
