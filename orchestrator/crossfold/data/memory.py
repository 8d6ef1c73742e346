"""Refuses a file that cannot fit in memory, before the system has to kill the process."""

from collections.abc import Iterator
from pathlib import Path

from crossfold.errors import DataOptionError

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
_ALWAYS_FITS = 2**25


def require_memory(needed: float, held: int = 0) -> None:
    """Checks that `needed` bytes fit, of which the process has `held` already."""
    if needed > _ALWAYS_FITS and needed > (free := available_memory() + held):
        raise DataOptionError(
            f"Reading needs about {needed / 1e9:.2f} GB of memory, and {free / 1e9:.2f} GB is "
            "free.",
            "path",
            fix="Search on a sample of the rows, read fewer columns with `features` or `drop` "
            "under `data:`, or run with more memory. Parquet of any size can be searched with "
            "`stream: true` there.",
        )


def available_memory() -> int:
    import psutil

    used = psutil.Process().memory_info().rss
    headroom = (max(limit - used, 0) for limit in _cgroup_limits())
    return int(min([psutil.virtual_memory().available, *headroom]))


def _cgroup_limits() -> Iterator[int]:
    """The limits of this process's groups and their parents, as containers and Slurm set."""
    for entry in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = entry.split(":", 2)
        group = Path(path.lstrip("/"))
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        for folder in (group, *group.parents):
            file = _CGROUPS / controllers / folder / name
            if file.exists() and (limit := file.read_text().strip()).isdigit():
                yield int(limit)
