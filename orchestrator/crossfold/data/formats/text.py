"""A file's bytes as text."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import pyarrow as pa
from charset_normalizer import from_bytes

from crossfold.data.locations import Location
from crossfold.data.options import DataOptions

BINARY_STARTS = (b"PK\3\4", b"\xd0\xcf\x11\xe0", b"PAR1\x15", b"\x1f\x8b")
"""Zip (as in xlsx and npz), xls, Parquet and gzip."""

_NOT_TEXT = "it is not text. Give it the extension of its format"
_SAMPLE_BYTES = 2**20
# Left to choose among all code pages, the library takes Windows-1252 for its neighbours.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932"]
_JAPANESE = re.compile("[\u3040-\u9fff]")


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
    if sample.startswith(BINARY_STARTS):
        raise OSError(f"{_NOT_TEXT}, such as .xlsx, .parquet or .csv.gz")
    if len(sample) == _SAMPLE_BYTES and (end := sample.rfind(b"\n")) > 0:
        sample = sample[: end + end % 2]  # Between characters, in UTF-16 too.
    encoding = options.encoding or _encoding(sample)
    guessed = options.encoding is None and encoding.startswith("cp")
    notes = [f"Read the text as {encoding}; if it looks wrong, set `encoding`."] if guessed else []
    if re.fullmatch("utf[-_]?8", encoding, re.IGNORECASE):
        encoding = "utf_8_sig"
    head = io.TextIOWrapper(io.BytesIO(sample), encoding).read()
    if head.count("\0") > len(head) / 5:
        raise OSError(f"{_NOT_TEXT}, or set `encoding`")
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
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf)
    if (best := matches.best()) is None:
        raise UnicodeError("it is not UTF-8, UTF-16, Windows-1252 or Shift_JIS")
    # The ranking goes by how natural the text looks. But text is not valid UTF-8 by chance, and
    # Japanese has kana or kanji, which "°C" and "Größe" in Windows-1252 do not decode to.
    if any("utf_8" in match.could_be_from_charset for match in matches):
        return "utf_8"
    return (
        "cp1252" if best.encoding == "cp932" and not _JAPANESE.search(str(best)) else best.encoding
    )
