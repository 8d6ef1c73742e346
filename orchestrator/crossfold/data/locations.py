"""Where data lives: a local path or an fsspec URL, whose credentials are never shown."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO, Any

# The second form is a password with a slash in it, as cloud keys have; a port is not one.
_USER = re.compile(r"(?<=://)(?:[^\s/?]*@|[^\s/:@]+:(?!\d+/)[^\s@]*@)")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"<>]*")
_COMPRESSION = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip"}


def redact(text: str) -> str:
    """Removes `user:password@` and the query string from every URL in `text`."""
    return _QUERY.sub(r"\1", _USER.sub("", text))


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
        return redact(self._path)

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
