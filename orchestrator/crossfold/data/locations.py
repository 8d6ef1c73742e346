"""Where data lives: a local path or an fsspec URL, whose credentials are never shown."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from crossfold.credentials import bare_urls
from crossfold.errors import InputError

_COMPRESSION = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip"}


def local_path(path: str | os.PathLike[str]) -> Path:
    """The place of runs or of predictions. A URL is refused, also after `Path` has mangled it."""
    if url := re.match(r"(?:\w+::)*[A-Za-z][\w+.-]+:(?=/)", os.fspath(path)):
        raise InputError(
            f"{url[0]}//... is a URL, but runs and predictions must be on a local or mounted disk.",
            fix="Give a path there, and copy the files afterwards. For a folder that is really "
            f"named {url[0]!r}, give its absolute path.",
        )
    return Path(path)


class Location:
    """A file or folder. As text, it is its path with no credentials."""

    def __init__(self, path: str) -> None:
        self._path = path
        name = PurePosixPath(str(self).removeprefix("sklearn:").replace("\\", "/"))
        self.compression = _COMPRESSION.get(name.suffix.lower())
        if self.compression:
            name = PurePosixPath(name.stem)
        self.stem, self.suffix = name.stem, name.suffix.lower()

    def __str__(self) -> str:
        return bare_urls(self._path)

    def resolve(self) -> tuple[Any, str]:
        """The fsspec file system, and the path within it."""
        from fsspec import url_to_fs

        system, path = url_to_fs(self._path)
        return system, path

    def size(self) -> int:
        """The bytes stored, or 0 if the server does not say."""
        system, path = self.resolve()
        return int(system.size(path) or 0)

    def inner_suffix(self) -> str:
        """As `suffix`, but a zip goes by the name of the file in it."""
        if self.compression != "zip":
            return self.suffix
        with self.open() as (content, _):
            return PurePosixPath(content.name).suffix.lower()

    @contextmanager
    def open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The content, and the stored file under it, whose position shows the progress."""
        from fsspec.compression import compr

        system, path = self.resolve()
        with system.open(path, "rb") as stored:
            if self.compression == "zip":
                yield _only_member(stored), stored
            else:
                yield compr[self.compression](stored, mode="rb"), stored


def _only_member(stored: IO[bytes]) -> IO[bytes]:
    from zipfile import ZipFile

    archive = ZipFile(stored)
    names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
    if len(names) != 1:
        raise OSError(f"it holds {len(names)} files. Unpack the one to read")
    return archive.open(names[0])
