"""An unnamed file that a fit process appends to and its supervisor reads now and then.

Unlike a pipe it never blocks the writer or wakes the reader, which matters at a thousand fits a
second, and what was written survives the writer's death. Its first bytes go the other way: they
hold the number of cores that the fit may use at the moment.
"""

import os
import pickle
import struct
import tempfile
from enum import IntEnum
from typing import IO

from crossfold_workers.messages import Message

_CORES = struct.Struct("<I")
_HEADER = struct.Struct("<BQ")


class Kind(IntEnum):
    """What an entry of the journal holds: a message, or the task's result."""

    MESSAGE = 0
    RESULT = 1
    UNTIMED = 2


def unnamed_file() -> IO[bytes]:
    """A file that vanishes with the last process that has it open."""
    if hasattr(os, "memfd_create"):  # Not on macOS, nor in conda's builds for Linux.
        return os.fdopen(os.memfd_create("crossfold"), "w+b")
    return tempfile.TemporaryFile()


class JournalWriter:
    """The fit process's end of a journal."""

    def __init__(self, descriptor: int) -> None:
        self._file = os.fdopen(descriptor, "wb")

    def rewind(self) -> None:
        self._file.seek(_CORES.size)

    def cores(self) -> int:
        return int(_CORES.unpack(os.pread(self._file.fileno(), _CORES.size, 0))[0])

    def report(self, message: Message) -> None:
        self.write(Kind.MESSAGE, pickle.dumps(message, protocol=5))

    def untimed(self, starts: bool) -> None:
        self.write(Kind.UNTIMED, bytes([starts]))

    def write(self, kind: Kind, payload: bytes) -> None:
        self._file.write(_HEADER.pack(kind, len(payload)))
        self._file.write(payload)
        self._file.flush()


class JournalReader:
    """The supervisor's end of a journal."""

    def __init__(self) -> None:
        self.file = unnamed_file()
        self._position = _CORES.size

    def allow(self, cores: int) -> None:
        os.pwrite(self.file.fileno(), _CORES.pack(cores), 0)

    def read(self) -> list[tuple[Kind, bytes]]:
        """The entries completed since the last call."""
        entries = []
        size = os.fstat(self.file.fileno()).st_size
        while (start := self._position + _HEADER.size) <= size:
            kind, length = _HEADER.unpack(self._bytes(self._position, _HEADER.size))
            if start + length > size:
                break
            entries.append((Kind(kind), self._bytes(start, length)))
            self._position = start + length
        return entries

    def clear(self) -> None:
        os.ftruncate(self.file.fileno(), _CORES.size)
        self._position = _CORES.size

    def _bytes(self, start: int, length: int) -> bytes:
        # One read returns at most 2 GB.
        end, most = start + length, 2**30
        spans = ((min(most, end - offset), offset) for offset in range(start, end, most))
        return b"".join(os.pread(self.file.fileno(), *span) for span in spans)
