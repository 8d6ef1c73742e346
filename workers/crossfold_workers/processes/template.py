"""A process that has imported the libraries and fits nothing, from which fit processes are forked.

A fork takes milliseconds where a new interpreter takes a second. The template also outlives its
owner just long enough to kill them all.
"""

import ctypes
import gc
import importlib
import math
import os
import pickle
import random
import select
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

import numpy as np

from crossfold_workers.processes.fit_process import FitProcess
from crossfold_workers.processes.threads import limit_threads

MESSAGE_BYTES = 2**16
LINGER_SECONDS = 60.0
"""How long one that was slow to start waits, with no fit process, for a next search."""

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _PR_SET_PDEATHSIG = -1, -3, 1


def serve(owner: socket.socket, linger: float = math.inf) -> None:
    _detach(owner)
    owner_pid, children, asked = os.getppid(), set[int](), time.monotonic()
    try:
        while os.getppid() == owner_pid and (children or time.monotonic() - asked < linger):
            if not select.select([owner], [], [], 0.5)[0]:
                continue
            message, descriptors, _, _ = socket.recv_fds(owner, MESSAGE_BYTES, 5)
            if not message:
                return
            request, argument = pickle.loads(message)
            reply = 0
            if request == "start":
                children.add(reply := _start(owner, descriptors))
            elif request == "end":
                children.remove(argument)
                reply = _end(argument)
            owner.sendall(pickle.dumps(reply))
            if request == "import":
                _import(argument)
            asked = time.monotonic()
    finally:
        for child in children:
            _end(child)


def run_and_exit(main: Callable[[], None]) -> NoReturn:
    """Leave without the exit handlers of the process that this one was forked from."""
    try:
        with suppress(EOFError, ConnectionError):
            main()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _detach(owner: socket.socket) -> None:
    gc.freeze()  # Collecting inherited objects would copy their pages and run their finalisers.
    gc.enable()
    gc.set_threshold(2000)  # The owner may have put off collecting, which fits cannot afford.
    os.setsid()  # Ctrl-C is the driver's to handle.
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    # Inherited files would keep the owner's locks held and its pipes open.
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in {int(name) for name in os.listdir("/dev/fd")} - {2, owner.fileno()}:  # noqa: PTH208
        os.dup2(nothing, descriptor)
    limit_threads(1)
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        # Handing freed memory back to the system at once slows array code by up to 70%.
        mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)


def _import(libraries: Sequence[str]) -> None:
    for library in libraries:
        with suppress(Exception):  # The fit process will report it.
            importlib.import_module(library)
    gc.freeze()


def _start(owner: socket.socket, descriptors: Sequence[int]) -> int:
    if not (pid := os.fork()):
        owner.close()
        run_and_exit(lambda: _become_fit_process(*descriptors))
    with suppress(OSError):
        os.setpgid(pid, pid)
    for descriptor in descriptors:
        os.close(descriptor)
    return pid


def _become_fit_process(control: int, journal: int, job: int, output: int, errors: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    os.dup2(output, 1)
    os.dup2(errors, 2)
    sys.stdout, sys.stderr = (open(n, "w", buffering=1, closefd=False) for n in (1, 2))  # noqa: SIM115
    np.random.seed()
    random.seed()
    FitProcess(control, journal, job).serve()


def _end(pid: int) -> int:
    """Kill a fit process with whatever it started, and give its exit code."""
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


if __name__ == "__main__":
    run_and_exit(lambda: serve(socket.socket(fileno=int(sys.argv[1])), LINGER_SECONDS))
