"""Whether this process can be forked, which saves importing scikit-learn a second time.

A fork copies one thread. A library that counts on others, as OpenMP does, then hangs in the copy.
Whatever is not known to be harmless counts as such a thread.
"""

import io
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

_EXIT_SECONDS = 0.2
"""How long Arrow's spare threads are given to end."""


def may_try_a_fork() -> bool:
    return sys.platform == "linux" and threading.active_count() == len(_harmless_python_threads())


def fork_was_safe() -> bool:
    """OpenBLAS stops its threads for a fork, so only afterwards can the others be told."""
    unknown = _native_threads() - _harmless_python_threads()
    return not unknown or ("pyarrow" in sys.modules and _are_arrows(unknown))


def _harmless_python_threads() -> set[int]:
    # Dask leaves a thread of its own after a first search, idle unless an event loop has one too.
    idle = (thread for thread in threading.enumerate() if thread.name.startswith("Dask-Offload"))
    return {threading.get_native_id(), *(thread.native_id or 0 for thread in idle)}


def _native_threads() -> set[int]:
    """The ids of this process's threads, except jemalloc's, since it prepares for forks."""
    threads = set()
    for task in Path("/proc/self/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # It has just ended.
            if not (task / "comm").read_text().startswith("jemalloc"):
                threads.add(int(task.name))
    return threads


def _are_arrows(threads: set[int]) -> bool:
    """Arrow prepares for forks, and anyone who has read Parquet has its threads.

    They have no names. So its two pools are shrunk for a moment to one thread each: the spare
    threads end, and the two that remain are asked for their ids.
    """
    import pyarrow as pa

    with ExitStack() as restore:
        restore.callback(pa.set_cpu_count, pa.cpu_count())
        restore.callback(pa.set_io_thread_count, pa.io_thread_count())
        pa.set_cpu_count(1)
        pa.set_io_thread_count(1)
        # Called from the main thread, Arrow would start one more to handle Ctrl-C.
        with ThreadPoolExecutor(1) as caller:
            threads = threads - caller.submit(_threads_that_read_csv).result()
        deadline = time.monotonic() + _EXIT_SECONDS
        while (left := threads & _native_threads()) and time.monotonic() < deadline:
            time.sleep(0.002)
    return not left


def _threads_that_read_csv() -> set[int]:
    """Arrow reads a file in its pool for input, and reports a bad row from its pool for work."""
    from pyarrow import csv

    threads = set()

    class File(io.BytesIO):
        """A file that notes which threads read it."""

        def read(self, size: int | None = -1) -> bytes:
            threads.add(threading.get_native_id())
            return super().read(size)

    def skip(row: object) -> str:
        threads.add(threading.get_native_id())
        return "skip"

    csv.read_csv(File(b"a\n1\n1,2\n"), parse_options=csv.ParseOptions(invalid_row_handler=skip))
    return threads
