"""Parquet files as partitions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import dask.dataframe as dd

from crossfold.cluster.backend import Backend
from crossfold.cluster.streaming.abilities import CannotStream
from crossfold.cluster.streaming.folds import PartitionCounts, survey
from crossfold.cluster.streaming.partitions import Partition, partitions
from crossfold.cluster.streaming.scheduler import reading, site_for
from crossfold.data.assemble import assemble
from crossfold.data.dataset import Dataset
from crossfold.data.formats import READERS
from crossfold.data.formats.columnar import parquet_parts, read_parquet
from crossfold.data.load import open_tables
from crossfold.data.locations import Location
from crossfold.data.roles import Roles, assign_roles
from crossfold.spec.data_options import DataOptions
from crossfold_workers.messages import Mismatch
from crossfold_workers.streaming.parts import CHANGED

_CONTENT_TAGS = ("ETag", "etag", "generation", "md5Hash", "Content-MD5", "Digest")


def first_rows(location: Location, options: DataOptions) -> tuple[Dataset, Roles]:
    with open_tables(location, options, []) as (first, _):
        system, path = location.resolve()
        if READERS.get(location.suffix) is not read_parquet and not system.isdir(path):
            raise CannotStream("Only Parquet can stream. Convert it.", ("data", "stream"))
        roles = assign_roles(first, options, None)
        whole = replace(first, progress=1.0)
        return assemble(location.stem, iter([whole]), roles, options), roles


@dataclass(frozen=True)
class Files:
    paths: Sequence[str]
    whole: Sequence[Partition]
    """One for each row group."""
    narrow: Sequence[Partition]
    """The same without the features."""
    found: PartitionCounts
    source: str
    """Identifies what the survey did not read."""
    check: Callable[[], None]
    """Raises if `source` no longer holds."""


def read_files(
    location: Location, features: list[str], columns: dict[str, str], classify: bool
) -> Files:
    """Reads the `columns`, which steer the folds, and the features of files that have no stamp."""

    def read(features: list[str]) -> list[Partition]:
        frame = dd.read_parquet(
            paths,
            filesystem=system,
            columns=list(dict.fromkeys([*features, *columns.values()])),
            index=False,
            split_row_groups=True,
            metadata_task_size=0,  # Or else Dask fills a worker with hundreds of files' footers.
            dataset={"partition_base_dir": root},
        ).dropna(subset=[columns["y"]])
        return partitions(frame[features], {key: frame[c] for key, c in columns.items()}, site)

    def check() -> None:
        with reading():
            system.invalidate_cache()
            parquet_parts(system, root)  # One listing saves an object store a request a file.
            if stamps and stamps != [_stamp(system, path) for path in paths]:
                raise Mismatch(f"{location} {CHANGED}")

    with site_for(Backend()) as site, reading():
        system, root = location.resolve()
        system.invalidate_cache()
        paths = parquet_parts(system, root)
        stamps = [_stamp(system, path) for path in paths]
        stamps = stamps if all(stamps) else []
        whole, narrow = read(features), read([columns["y"]])
        found = survey(narrow if stamps else whole, classify, site)
        found = found.without_features() if stamps else found
        return Files(paths, whole, narrow, found, repr((features, columns, stamps)), check)


def _stamp(system: Any, path: str) -> tuple[Any, ...]:
    """What is sure to change when the file does, or nothing. A URL, size or date is not."""
    info = system.info(path)
    if "ino" in info:
        return path, info["size"], info["ino"], info["mtime"], info["created"]
    tags = [str(info[name]) for name in _CONTENT_TAGS if info.get(name)]
    strong = [tag for tag in tags if not tag.startswith("W/")]
    return (path, info["size"], *strong) if strong else ()
