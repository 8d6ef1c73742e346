"""Watches one fit process from a Dask worker's thread."""

import pickle
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing import Pipe
from typing import IO

import psutil

from crossfold_workers.messages import Died, Lost
from crossfold_workers.processes.journal import JournalReader, Kind
from crossfold_workers.processes.launcher import launcher
from crossfold_workers.processes.packing import PackedBatch, PackedJob
from crossfold_workers.processes.threads import HEARTBEAT_SECONDS

TICK_SECONDS = 0.1
_LONGEST_TICK = 3 * TICK_SECONDS
"""Beyond this the supervisor itself was suspended, as when the whole machine sleeps."""


class Supervisor:
    """Starts one fit process, passes on its messages, and ends it if a fit takes too long."""

    def __init__(self, packed_job: PackedJob, job_file: IO[bytes], spans: Sequence[slice]) -> None:
        self._launcher = launcher()
        self._journal = JournalReader()
        self._control, theirs = Pipe()
        self._inherited: int | None = None
        self._result: bytes | None = None
        self._untimed = False
        self.alive = False
        try:
            descriptors = [theirs.fileno(), self._journal.file.fileno(), job_file.fileno(), 1, 2]
            self._launcher.preload(packed_job.libraries)
            self._pid = self._launcher.start(descriptors)
            self.alive = True
        except BaseException:
            self.close()
            raise
        finally:
            theirs.close()
        with suppress(OSError):  # If it has died already, `run` will notice.
            self._control.send((spans, packed_job.sources, packed_job.environment))

    def run(
        self,
        packed_batch: PackedBatch,
        stages: bytes | None,
        send: Callable[[list[bytes]], None],
        cancelled: Callable[[], bool],
        cores: Callable[[], int],
    ) -> bytes | None:
        """Have the batch evaluated, and pass on its messages as they are written."""
        self._journal.clear()
        self._journal.allow(cores())
        held = packed_batch.inherits == self._inherited
        self._inherited = packed_batch.inherits
        ending: Died | Lost | None
        try:
            self._control.send((packed_batch, held))
            self._control.send_bytes(b"" if held else stages or b"")
        except OSError:
            self.end()  # It died while idle.
            ending = Lost()
        else:
            ending = self._watch(packed_batch.fit_timeout, send, cancelled, cores)
        send(self._messages() + ([pickle.dumps(ending)] if ending else []))
        result, self._result = self._result, None
        self._journal.clear()
        if not self.alive:
            self.close()
        return result

    def end(self) -> int | None:
        if not self.alive:
            return None
        self.alive = False
        return self._launcher.end(self._pid)

    def close(self) -> None:
        self.end()
        self._control.close()
        self._journal.file.close()

    def _watch(
        self,
        timeout: float | None,
        send: Callable[[list[bytes]], None],
        cancelled: Callable[[], bool],
        cores: Callable[[], int],
    ) -> Died | Lost | None:
        awake: float | None = None  # Since the last message. Loading the job is not timed.
        last_sent = now = time.monotonic()
        while not self._control.poll(TICK_SECONDS):
            self._journal.allow(cores())
            before, now = now, time.monotonic()
            silent = now - last_sent > HEARTBEAT_SECONDS
            # A process that it started may hold its pipe open.
            if silent and self._status() == psutil.STATUS_ZOMBIE:
                return _death(self.end())
            if (messages := self._messages()) or silent:
                send(messages)
                last_sent = now
            if messages:
                awake = 0.0
            elif timeout and awake is not None and self._is_timed():
                awake += min(now - before, _LONGEST_TICK)
                if awake > timeout:
                    self.end()
                    return Died("timeout", f"Stopped after the fit timeout of {timeout:g} s")
            if cancelled():
                self.end()
                return Lost()
        try:
            if not self._control.recv():
                self.end()
        except (EOFError, OSError):
            return _death(self.end())
        return None

    def _is_timed(self) -> bool:
        return not self._untimed and self._status() != psutil.STATUS_STOPPED

    def _messages(self) -> list[bytes]:
        messages = []
        for kind, payload in self._journal.read():
            if kind is Kind.RESULT:
                self._result = payload
            elif kind is Kind.UNTIMED:
                self._untimed = any(payload)
            else:
                messages.append(payload)
        return messages

    def _status(self) -> str:
        with suppress(psutil.NoSuchProcess):
            return str(psutil.Process(self._pid).status())
        return str(psutil.STATUS_ZOMBIE)


def _death(code: int | None) -> Died | Lost:
    if code is None:
        return Lost()
    if code >= 0:
        return Died("crashed", f"The fit ended its process with exit code {code}")
    name = {known.value: known.name for known in signal.Signals}.get(-code, f"signal {-code}")
    meaning = "killed, often for lack of memory" if -code == signal.SIGKILL else None
    meaning = meaning or str(signal.strsignal(-code)).lower()
    return Died("crashed", f"The fit's process died of {name} ({meaning})")
