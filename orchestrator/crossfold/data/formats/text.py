"""A file's bytes as text."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import chardet
import pyarrow as pa

from crossfold.data.locations import Location
from crossfold.spec.options import DataOptions

BINARY_STARTS = (b"PK\3\4", b"\xd0\xcf\x11\xe0", b"PAR1\x15", b"\x1f\x8b")
"""Zip (as in xlsx and npz), xls, Parquet and gzip."""

_UNSUPPORTED = {
    "SPSS": ".sav .zsav",
    "R": ".rds .rda .rdata",
    "MATLAB": ".mat",
    "HDF5": ".h5 .hdf .hdf5",
    "NetCDF": ".nc",
    "Feather": ".feather .arrow .ipc",
    "ORC": ".orc",
    "Avro": ".avro",
    "Pickle": ".pkl .pickle .joblib",
    "NumPy .npy": ".npy",
    "Database": ".db .sqlite .sqlite3 .duckdb .mdb .accdb .dbf",
    "Apple Numbers": ".numbers",
    "7z, RAR, tar and Zstandard": ".7z .rar .tar .tgz .zst",
}
_SAMPLE_BYTES = 2**20
# Left to choose among all code pages, the library takes Windows-1252 for its neighbours.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252", "shift_jis"]
_CODECS = {None: "utf-8", "ascii": "utf-8", "shift_jis_2004": "cp932"}
"""Where the library's answer is not the codec to read with. Windows' Shift_JIS is cp932."""


@dataclass(frozen=True)
class TextFile:
    """An open text file, its first megabyte, and the encoding in which it is read."""

    stream: IO[str]
    """With no byte-order mark, and every kind of line end as a line feed."""
    sample: str
    encoding: str
    notes: tuple[str, ...]


@contextmanager
def open_text(location: Location, options: DataOptions) -> Iterator[TextFile]:
    with location.open() as (content, _):
        sample = content.read(_SAMPLE_BYTES)
    for kind, suffixes in _UNSUPPORTED.items():
        if location.suffix in suffixes.split() and re.search(b"[\0-\b]", sample):
            raise OSError(f"{kind} files are not supported. Save the table as CSV or Parquet")
    if len(sample) == _SAMPLE_BYTES and (end := sample.rfind(b"\n")) > 0:
        sample = sample[: end + end % 2]  # Between characters, in UTF-16 too.
    encoding = options.encoding or _encoding(sample)
    guessed = options.encoding is None and encoding.startswith("cp")
    notes = [f"Read the text as {encoding}; if it looks wrong, set `encoding`."] if guessed else []
    if re.fullmatch("utf[-_]?8([-_]sig)?", encoding, re.IGNORECASE):
        encoding = "utf_8_sig"
    head = io.TextIOWrapper(io.BytesIO(sample), encoding, "replace").read()
    zeros = head.count("\0")
    if sample.startswith(BINARY_STARTS) or zeros > len(head) / 5 or (zeros and "\ufffd" in head):
        raise OSError(
            "it is not text. Give it the extension of its format, such as .xlsx, .parquet or "
            ".csv.gz. If it is UTF-16, set `encoding`"
        )
    with location.open() as (content, _), io.TextIOWrapper(content, encoding) as stream:
        yield TextFile(stream, head, encoding, tuple(notes))


@contextmanager
def open_utf8(location: Location, encoding: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """As `Location.open`, with the content in UTF-8."""
    with location.open() as (content, stored):
        if encoding != "utf_8_sig":
            content = pa.transcoding_input_stream(pa.PythonFile(content, "r"), encoding, "utf_8")
        yield content, stored


def _encoding(sample: bytes) -> str:
    found = chardet.detect(
        sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS, compat_names=False
    )["encoding"]
    return _CODECS.get(found) or str(found)
