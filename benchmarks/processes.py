"""Times a command from launch to exit, and samples the memory of its process tree."""

import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event

import psutil

SHORTEST_PAUSE = 0.1
SAMPLING_SHARE = 0.01
"""Of one core. Reading PSS walks page tables, so large trees are sampled less often."""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    exit_code: int
    stopped: bool
    """It reached its limit, and was killed."""
    stdout: str
    stderr: str


def measure(command: Sequence[str], cwd: Path, limit: float = inf) -> Run:
    """Run `command`. After `limit` seconds, kill it and its descendants."""
    # Files, not pipes: a helper process that outlives the command would hold a pipe open.
    with TemporaryFile("w+") as out, TemporaryFile("w+") as err, ThreadPoolExecutor(1) as thread:
        start, ended = time.perf_counter(), Event()
        child = subprocess.Popen(command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        root = psutil.Process(child.pid)
        peak = thread.submit(_watch, root, start + limit, ended)
        try:
            exit_code = child.wait()
            seconds = time.perf_counter() - start
        finally:
            ended.set()
            _kill(root)
        out.seek(0)
        err.seek(0)
        stopped = seconds >= limit and exit_code != 0
        return Run(seconds, peak.result(), exit_code, stopped, out.read(), err.read())


def _watch(root: psutil.Process, deadline: float, ended: Event) -> int:
    """The largest memory sampled until the command ends or, at the deadline, is killed."""
    peak, pause = 0, SHORTEST_PAUSE
    while not ended.wait(min(pause, deadline - time.perf_counter())):
        if time.perf_counter() >= deadline:
            _kill(root)
            break
        before = time.thread_time()
        peak = max(peak, sum(map(_memory, _tree(root))))
        pause = max(SHORTEST_PAUSE, (time.thread_time() - before) / SAMPLING_SHARE)
    return peak


def _tree(root: psutil.Process) -> list[psutil.Process]:
    try:
        return [root, *root.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def _memory(process: psutil.Process) -> int:
    """PSS counts shared pages once over the tree. Only Linux has it."""
    try:
        return int(process.memory_full_info().pss if psutil.LINUX else process.memory_info().rss)
    except psutil.Error:
        return 0


def _kill(root: psutil.Process) -> None:
    for process in _tree(root):
        with suppress(psutil.NoSuchProcess):
            process.kill()
