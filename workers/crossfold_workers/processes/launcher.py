"""Starts and ends fit processes through this process's one template."""

import atexit
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress

from crossfold_workers.processes import template
from crossfold_workers.processes.fork_safety import fork_was_safe, may_try_a_fork
from crossfold_workers.processes.threads import VARIABLES

_lock = threading.RLock()
_current: "Launcher | None" = None


class Launcher:
    """Owns the template process, and asks it to start and end fit processes."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._owner = os.getpid()
        self._wait: Callable[[], object]
        with theirs:
            pid = _fork_if_safe(self._socket, theirs)
            self.forked = pid is not None
            self._wait = _spawn(theirs).wait if pid is None else lambda: os.waitpid(pid, 0)

    def preload(self, libraries: Sequence[str]) -> None:
        """Have the template import these while the caller goes on."""
        with suppress(ConnectionError):
            self._ask("import", libraries, ())

    def start(self, descriptors: Sequence[int]) -> int:
        return self._ask("start", None, descriptors)

    def end(self, pid: int) -> int | None:
        """The exit code, or None if the template died, and the fit process with it."""
        with suppress(ConnectionError):
            return self._ask("end", pid, ())
        return None

    @property
    def usable(self) -> bool:
        return self._socket.fileno() >= 0 and self._owner == os.getpid()

    def close(self) -> None:
        with _lock:
            if self.usable:
                with suppress(OSError):
                    self._socket.shutdown(socket.SHUT_RDWR)
                self._socket.close()
                with suppress(ChildProcessError):
                    self._wait()

    def _ask(self, request: str, argument: object, descriptors: Sequence[int]) -> int:
        with _lock:
            try:
                socket.send_fds(self._socket, [pickle.dumps((request, argument))], descriptors)
                return int(pickle.loads(self._socket.recv(template.MESSAGE_BYTES)))
            except (OSError, EOFError) as error:
                self.close()
                raise ConnectionError("the process that starts fit processes has died") from error


def launcher() -> Launcher:
    """Quickest if first called before this process has started threads."""
    global _current
    with _lock:
        if not (_current and _current.usable):
            _current = Launcher()
        return _current


@atexit.register
def close_launcher(unless_costly: bool = False) -> None:
    """A forked template pins a copy of its owner's memory. A spawned one is only slow to start."""
    if _current and (_current.forked or not unless_costly):
        _current.close()


def _fork_if_safe(ours: socket.socket, theirs: socket.socket) -> int | None:
    if not may_try_a_fork():
        return None
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pid = os.fork()
    if not pid:
        ours.close()
        template.run_and_exit(lambda: template.serve(theirs))
    if fork_was_safe():
        return pid
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    return None


def _spawn(theirs: socket.socket) -> subprocess.Popen[bytes]:
    environment = os.environ | dict.fromkeys(VARIABLES, "1")
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
    command = [sys.executable, "-P", "-m", template.__name__, str(theirs.fileno())]
    return subprocess.Popen(command, pass_fds=[theirs.fileno()], env=environment)
