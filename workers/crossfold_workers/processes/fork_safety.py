"""Whether this process can be forked, which saves importing scikit-learn a second time.

A fork copies one thread. A library that counts on others, as OpenMP does, then hangs in the copy.
Whatever is not known to be harmless counts as such a thread.
"""

import sys
import threading
from array import array
from contextlib import suppress
from pathlib import Path

_PROCESS = Path("/proc/self")
_STACK_BYTES = 512


def may_try_a_fork() -> bool:
    return sys.platform == "linux" and threading.active_count() == len(_harmless_python_threads())


def fork_was_safe() -> bool:
    """OpenBLAS stops its threads for a fork, so only afterwards can the others be told."""
    harmless = _harmless_python_threads()
    others = (task for task in (_PROCESS / "task").iterdir() if int(task.name) not in harmless)
    return all(map(_is_arrows, others))


def _harmless_python_threads() -> set[int | None]:
    # Dask leaves a thread of its own after a first search, idle unless an event loop has one too.
    idle = (thread for thread in threading.enumerate() if thread.name.startswith("Dask-Offload"))
    return {threading.get_native_id(), *(thread.native_id for thread in idle)}


def _is_arrows(task: Path) -> bool:
    """Arrow prepares for forks, and anyone who has read Parquet has its threads.

    Those of its pools have no name, but one that waits for work was called from Arrow's code.
    """
    with suppress(OSError, ValueError):
        if (task / "comm").read_text().startswith("jemalloc"):
            return True
        *_, stack_pointer, _ = (task / "syscall").read_text().split()
        with (_PROCESS / "mem").open("rb", buffering=0) as memory:
            memory.seek(int(stack_pointer, 16))
            stack = array("L", memory.read(_STACK_BYTES))
        return any(word in code for code in _arrows_code() for word in stack)
    return False


def _arrows_code() -> list[range]:
    lines = (_PROCESS / "maps").read_text().splitlines()
    code = (line for line in lines if "/libarrow.so" in line and " r-xp " in line)
    spans = (line.split()[0].split("-") for line in code)
    return [range(int(start, 16), int(end, 16)) for start, end in spans]
