"""A job as it travels: bytes that only a fit process unpickles, with the code that they need."""

import io
import mmap
import pickle
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any, Self

import numpy as np
from numpy.typing import NDArray

from crossfold_workers.job import Job
from crossfold_workers.processes.journal import unnamed_file
from crossfold_workers.user_code.content import NotingPickler
from crossfold_workers.user_code.modules import UserCode
from crossfold_workers.versions import Versions

_ALIGNMENT = 64
_SMALL_BUFFER = 2**16


@dataclass(frozen=True)
class ProcessEnvironment:
    """What a fit process on the driver's own machine takes over from it."""

    directory: str
    import_path: Sequence[str]
    variables: Mapping[str, str]


@dataclass(frozen=True)
class PackedJob:
    """A `Job` as it travels to the workers."""

    key: str
    """Names the search, and the topic on which its tasks report."""
    pieces: Sequence[NDArray[np.uint8]]
    """The pickled job, then its large arrays, which are not copied."""
    libraries: Sequence[str]
    """Worth importing once, before the fit processes are forked."""
    sources: UserCode
    environment: ProcessEnvironment | None
    copy: int = 0

    @property
    def name(self) -> str:
        """The key of its future."""
        return f"{self.key}{self.copy:08x}"

    @classmethod
    def of(
        cls,
        job: Job,
        libraries: Sequence[str],
        code_for: Callable[[Sequence[Any]], UserCode],
        environment: ProcessEnvironment | None,
    ) -> Self:
        """`code_for` is given the classes and functions that the job holds."""
        buffers: list[Any] = []

        def stays_inline(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes >= _SMALL_BUFFER:
                buffers.append(buffer.raw())
                return False
            return True

        file = io.BytesIO()
        pickler = NotingPickler(file, stays_inline)
        pickler.dump(job)
        pickled, sources = file.getvalue(), code_for(pickler.definitions)
        pieces = [np.frombuffer(piece, np.uint8) for piece in (pickled, *buffers)]
        return cls(f"crossfold-job-{uuid.uuid4().hex}", pieces, libraries, sources, environment)

    def renumbered(self, copy: int) -> Self:
        return replace(self, copy=copy)

    def __sizeof__(self) -> int:
        return sum(piece.nbytes for piece in self.pieces)

    def unpack(self) -> tuple[IO[bytes], list[slice]]:
        """Write the job to a file that all fit processes of a worker map into memory."""
        file, spans = unnamed_file(), []
        for piece in self.pieces:
            start = file.tell()
            spans.append(slice(start, start + piece.nbytes))
            file.write(piece.data)
            file.write(bytes(-piece.nbytes % _ALIGNMENT))
        file.flush()
        return file, spans


@dataclass(frozen=True)
class PackedBatch:
    """A `Batch` as it travels to a fit process."""

    handle: int
    batch: bytes
    sources: UserCode
    """The user's code that was met after the job was packed."""
    threads: int
    fit_timeout: float | None
    inherits: int | None
    """The handle of the task whose stages this one starts from."""
    versions: Versions
    """Of the driver's libraries, which the fit process must have too."""
    worker_threads: int = 1
    """How many of its worker's threads it stands for."""
    borrows: bool = False
    """Whether its forests may also use threads of the worker for as long as those are idle."""
    cache_bytes: int = 0
    """Filled in by the worker, which knows its memory."""


def load_job(descriptor: int, spans: Sequence[slice]) -> Job:
    memory = memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY))
    job: Job = pickle.loads(memory[spans[0]], buffers=[memory[span] for span in spans[1:]])
    return job
