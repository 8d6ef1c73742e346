"""Parquet files as partitions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import dask.dataframe as dd

from crossfold.cluster.placement import Placement
from crossfold.data.assemble import assemble
from crossfold.data.dataset import Dataset
from crossfold.data.formats import READERS
from crossfold.data.formats.columnar import parquet_parts, read_parquet
from crossfold.data.load import open_tables
from crossfold.data.locations import Location
from crossfold.data.options import DataOptions
from crossfold.data.roles import Roles, assign_roles
from crossfold.streaming.abilities import CannotStream
from crossfold.streaming.folds import Survey, survey
from crossfold.streaming.partitions import Partition, partitions
from crossfold.streaming.site import reading, site_for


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
    found: Survey
    source: str
    """Changes when a file does."""


def read_files(
    location: Location, features: list[str], columns: dict[str, str], classify: bool
) -> Files:
    """Reads only the `columns`, which steer the folds."""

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

    with site_for(Placement()) as site, reading():
        system, root = location.resolve()
        paths = parquet_parts(system, root)
        whole, narrow = read(features), read([columns["y"]])
        source = repr((features, columns, [system.ukey(path) for path in paths]))
        return Files(paths, whole, narrow, survey(narrow, classify, site), source)
