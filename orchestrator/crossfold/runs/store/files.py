"""Files that appear whole or not at all."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from crossfold.errors import CrossfoldError


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file whose content goes to `path` if the block ends well.

    Only the content changes: a file keeps its mode, and a link, a pipe or a device stays one.
    A file that the process was given open, such as `/dev/stdout`, is written where it stands.
    """
    is_stream = False
    try:
        descriptor = _descriptor_of(path)
        is_stream = descriptor is not None or (path.exists() and not path.is_file())
        target = Path(os.path.realpath(path))
        with _copied_to(path, descriptor) if is_stream else _renamed_to(target) as file:
            yield file
    except OSError as error:
        advice = (
            "Nothing was overwritten. Check the disk's free space and permissions, then run again."
        )
        raise CrossfoldError(
            f"Cannot write {path}: {error.strerror}.", fix="" if is_stream else advice
        ) from error


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def partial_files(folder: Path) -> list[Path]:
    """Those that are being written, or whose writer was killed."""
    return list(folder.glob(".*.partial"))


def _descriptor_of(path: Path) -> int | None:
    named = [int(path.name)] if path.parent.name == "fd" and path.name.isdecimal() else []
    for descriptor in (*named, 1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


@contextmanager
def _renamed_to(path: Path) -> Iterator[IO[bytes]]:
    # Each writer has a name of its own, so the last one to finish wins whole.
    partial = path.with_name(f".{path.name[:40]}.{os.urandom(6).hex()}.partial")
    try:
        with partial.open("xb") as file:
            with suppress(FileNotFoundError):
                _copy_permissions(path.stat(), file.fileno())
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def _copy_permissions(old: os.stat_result, descriptor: int) -> None:
    """As far as this user and this file system allow."""
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    with suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))


@contextmanager
def _copied_to(path: Path, descriptor: int | None) -> Iterator[IO[bytes]]:
    # Opened first, so that a pipe's reader sees its end even if there is nothing to send.
    stream = path.open("wb") if descriptor is None else os.fdopen(descriptor, "wb", closefd=False)
    with stream, tempfile.TemporaryFile() as file:
        yield file
        file.seek(0)
        shutil.copyfileobj(file, stream)
