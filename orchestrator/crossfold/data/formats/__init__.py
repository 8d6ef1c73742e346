"""A reader for each format, behind one table."""

from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import contextmanager

from crossfold.credentials import redact
from crossfold.data.formats.arff import read_arff
from crossfold.data.formats.arrays import read_npz, read_svmlight
from crossfold.data.formats.columnar import (
    read_bundled,
    read_json_lines,
    read_parquet,
    read_sas,
    read_stata,
)
from crossfold.data.formats.delimited import read_delimited
from crossfold.data.formats.text import BINARY_STARTS
from crossfold.data.formats.workbook import read_workbook
from crossfold.data.locations import Location
from crossfold.data.table import CellTable
from crossfold.errors import DataOptionError, InputError
from crossfold.spec.options import DataOptions

Reader = Callable[[Location, DataOptions, Collection[str]], Iterator[CellTable]]
"""Yields a file's rows in batches. The last argument has names to expect in its header."""

_SUFFIXES: dict[Reader, str] = {
    read_delimited: ".csv .tsv .tab .psv .txt .data .dat .test",
    read_parquet: ".parquet .pq .parq",
    read_workbook: ".xlsx .xlsm .xls .xlsb .ods",
    read_json_lines: ".jsonl .ndjson .json",
    read_arff: ".arff",
    read_svmlight: ".svm .svmlight .libsvm",
    read_npz: ".npz",
    read_stata: ".dta",
    read_sas: ".sas7bdat .xpt",
}
READERS = {suffix: reader for reader, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def read_tables(
    location: Location, options: DataOptions, expected: Collection[str]
) -> Generator[CellTable, None, None]:
    """Yields at least one batch, and no empty one."""
    with _explained():
        batches = filter(len, _reader(location)(location, options, expected))
        if (first := next(batches, None)) is None:
            raise InputError("There are no rows of data.", ("data", "path"))
        yield first
        yield from batches


def _reader(location: Location) -> Reader:
    if str(location).startswith("sklearn:"):
        return read_bundled
    system, path = location.resolve()
    if location.suffix not in READERS and system.isdir(path):
        return read_parquet
    suffix = location.suffix if location.suffix in READERS else location.inner_suffix()
    if suffix == ".xls":  # Many programs export text under this name, so that Excel opens it.
        with location.open() as (content, _):
            start = content.read(512)
        if start.lstrip(BOM_UTF8).lstrip().startswith(b"<"):
            raise ValueError("it is HTML or XML. Open it in a spreadsheet, and save it as .xlsx")
        if not start.startswith(BINARY_STARTS):
            return read_delimited
    return READERS.get(suffix, read_delimited)


@contextmanager
def _explained() -> Iterator[None]:
    """Errors are not chained, since a library's own may hold a URL's credentials."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError("There is no such file or folder.", ("data", "path")) from None
    except UnicodeError as error:
        problem = f"The text cannot be decoded ({error})."
        raise DataOptionError(problem, "encoding", fix="Set `encoding` under `data:`.") from None
    except Exception as error:  # Each parser and remote file system has classes of its own.
        cause = redact(str(error)).rstrip(".")[:300] or type(error).__name__
        raise InputError(f"It cannot be read: {cause}.", ("data", "path")) from None
