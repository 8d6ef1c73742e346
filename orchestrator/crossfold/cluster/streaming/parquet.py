"""Opens the Parquet files of a spec with `stream: true`, and checks that the spec can stream."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import dask.dataframe as dd
import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

from crossfold.cluster.settings import BackendSettings
from crossfold.cluster.streaming.abilities import CannotStream, check_streams
from crossfold.cluster.streaming.folds import (
    SPLITTERS,
    Partition,
    PartitionCounts,
    count_partitions,
    held_out,
    make_stream,
    partitions,
)
from crossfold.cluster.streaming.scheduler import local_scheduler, reading
from crossfold.cluster.streaming.stream import Stream
from crossfold.data.assemble import assemble, infer_task
from crossfold.data.checks import check_learnable
from crossfold.data.dataset import Dataset
from crossfold.data.folds.schemes import Scheme, choose_scheme
from crossfold.data.formats import READERS
from crossfold.data.formats.columnar import parquet_parts, read_parquet
from crossfold.data.load import open_tables
from crossfold.data.locations import Location
from crossfold.data.roles import Roles, assign_roles
from crossfold.errors import InputError
from crossfold.models.candidates import Candidate
from crossfold.spec.options import DataOptions
from crossfold.spec.schema import Spec
from crossfold_workers.job import Metric
from crossfold_workers.messages import Mismatch
from crossfold_workers.streaming.partitions import CHANGED, MOST_CLASSES

_CONTENT_TAGS = ("ETag", "etag", "generation", "md5Hash", "Content-MD5", "Digest")
_DATA_OPTIONS = {"path", "stream", "target", "features", "drop", "groups", "weights", "id", "task"}
_SAMPLE_LABELS = 100_000
_NOTE = (
    "Streamed: each step learns in one pass over the rows, in the order of the files. Rows with "
    "no target are left out."
)
_HOW_HELD_OUT = {
    KFold: "drawn at random",
    StratifiedKFold: "stratified",
    GroupKFold: "whole groups",
}


@dataclass(frozen=True)
class OpenedStream:
    """A spec's data as a stream, with what the driver has seen of it."""

    stream: Stream
    sample: Dataset
    """The first rows, which show the columns and their types."""
    labelled: Dataset
    """The same, with a `y` that has every class in its true share."""
    scheme: str
    """The folds, in words."""
    notes: Sequence[str]


def open_stream(spec: Spec) -> OpenedStream:
    _check_options(spec)
    location = Location(spec.data.path)
    sample, roles = first_rows(location, spec.data)
    features = list(sample.X.columns)
    columns = {"y": roles.target} | {k: c for k, c in roles.steering.items() if k != "id"}
    files = read_files(location, features, columns, sample.task == "classification")
    data, found = _with_all_labels(sample, files.found, spec.data)
    scheme, test_size = _scheme(spec, data), (spec.test and spec.test.size) or 0
    stream, narrow = (
        make_stream(parts, seen, scheme.splitter, files.source, test_size, spec.seed, files.check)
        for parts, seen in ((files.whole, found), (files.narrow, found.without_features()))
    )
    stream, notes = replace(stream, narrow=narrow), [_NOTE, *roles.notes]
    if stream.test:
        how = _HOW_HELD_OUT[type(scheme.splitter)]
        notes.append(f"The final test set has {stream.test.rows:,} rows ({how}).")
    elif spec.test and spec.test.path:
        test = _test_files(spec.test.path, features, columns, replace(files, found=found))
        stream = replace(stream, test=test)
    sample = replace(sample, task=data.task)
    return OpenedStream(stream, sample, data, scheme.describe(stream.n_folds), notes)


def check_candidates(candidates: Sequence[Candidate], metrics: Sequence[Metric]) -> None:
    try:
        check_streams(candidates, metrics)
    except CannotStream as refusal:
        if isinstance(refusal.step, ColumnTransformer):
            refusal.fix += " Nor can the encoding that text, dates, gaps and `scale: true` bring."
        raise


def first_rows(location: Location, options: DataOptions) -> tuple[Dataset, Roles]:
    with open_tables(location, options, []) as (first, _):
        system, path = location.resolve()
        if READERS.get(location.suffix) is not read_parquet and not system.isdir(path):
            raise CannotStream("Only Parquet can stream.", ("data", "stream"), fix="Convert it.")
        roles = assign_roles(first, options, None)
        whole = replace(first, progress=1.0)
        sample = assemble(location.stem, iter([whole]), roles, options)
        if sample.spelling and sample.spelling.sentinels:
            name, numbers = next(iter(sample.spelling.sentinels.items()))
            raise CannotStream(
                f"{numbers[0]:.12g} seems to stand for a gap in {name!r}, but a stream is read as "
                "it is.",
                ("data", "stream"),
                fix=f"Save gaps as nulls, or keep it with `types: {{{name!r}: number}}`.",
            )
        return sample, roles


@dataclass(frozen=True)
class Files:
    """Parquet files as partitions, after the first read of them."""

    paths: Sequence[str]
    whole: Sequence[Partition]
    """One for each row group."""
    narrow: Sequence[Partition]
    """The same without the features."""
    found: PartitionCounts
    source: str
    """Identifies what the first read did not read."""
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
        return partitions(frame[features], {key: frame[c] for key, c in columns.items()}, scheduler)

    def check() -> None:
        with reading():
            system.invalidate_cache()
            parquet_parts(system, root)  # One listing saves an object store a request a file.
            if stamps and stamps != [_stamp(system, path) for path in paths]:
                raise Mismatch(f"{location} {CHANGED}")

    with local_scheduler(BackendSettings()) as scheduler, reading():
        system, root = location.resolve()
        system.invalidate_cache()
        paths = parquet_parts(system, root)
        stamps = [_stamp(system, path) for path in paths]
        stamps = stamps if all(stamps) else []
        whole, narrow = read(features), read([columns["y"]])
        found = count_partitions(narrow if stamps else whole, classify, scheduler)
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


def _check_options(spec: Spec) -> None:
    keys: list[tuple[str, ...]] = [("nested",)] if spec.nested else []
    keys += [("cv", "column")] if spec.cv and spec.cv.column else []
    given = spec.data.model_dump(exclude_defaults=True)
    if set(spec.data.types.values()) == {"number"}:  # Which only keeps sentinels as they are.
        del given["types"]
    keys += [("data", key) for key in given if key not in _DATA_OPTIONS]
    for key in keys:
        raise CannotStream(
            f"`{key[-1]}` does not work with `stream: true`.",
            key,
            section=key[0],
            fix="Remove one.",
        )
    if spec.search.kind not in ("grid", "random"):
        problem = f"A {spec.search.kind} search cannot stream."
        raise CannotStream(problem, ("search", "kind"), fix="Use grid or random.")
    if not spec.models:
        raise CannotStream(
            "The default models cannot stream.",
            ("data", "stream"),
            fix="Under `models:`, name one that has partial_fit, such as SGDClassifier or "
            "SGDRegressor.",
        )


def _test_files(path: str, features: list[str], columns: dict[str, str], train: Files) -> Stream:
    location, classes = Location(path), train.found.classes
    columns = {key: name for key, name in columns.items() if key != "groups"}
    try:
        test = read_files(location, features, columns, classes is not None)
        if not set(train.paths).isdisjoint(test.paths):
            raise InputError("It is part of the training data.", fix="Move it out of that folder.")
        if not test.found.rows or (classes and classes.keys().isdisjoint(test.found.classes or ())):
            raise InputError("It has none of the training labels.", fix="Spell them alike in both.")
    except InputError as error:
        error.source, error.key = str(location), ("test", "path")
        error.fix = f"{error.fix} A streamed test set is Parquet with the data's columns.".strip()
        raise
    return held_out(test.whole, test.found, test.source, test.check)


def _with_all_labels(
    sample: Dataset, found: PartitionCounts, options: DataOptions
) -> tuple[Dataset, PartitionCounts]:
    """The first rows may lack classes, or show too few values to tell that they are none."""
    must_classify = options.task == "classification" or sample.y.dtype.kind in "Ob"
    if found.classes is not None:
        shares = np.array(list(found.classes.values())) * min(1, _SAMPLE_LABELS / found.rows)
        y = np.repeat(list(found.classes), np.ceil(shares).astype(int))
        if must_classify or infer_task(y) == "classification":
            check_learnable(data := replace(sample, y=y))
            return data, found
    elif must_classify:
        message = f"{sample.target!r} has over {MOST_CLASSES:,} classes, too many to stream."
        raise InputError(message, ("data", "target"))
    return replace(sample, task="regression"), replace(found, classes=None)


def _scheme(spec: Spec, data: Dataset) -> Scheme:
    # The default for classes in groups is stratified too, which needs each group's classes.
    default = data if data.groups is None else replace(data, task="regression")
    scheme = choose_scheme(spec.cv, default, "cv", spec.seed)
    if type(scheme.splitter) not in SPLITTERS or scheme.by_group != (data.groups is not None):
        raise CannotStream(
            f"{scheme.kind} cannot stream here.",
            ("cv", "kind"),
            fix="Use kfold or stratified-kfold, or group-kfold if there are `groups`.",
        )
    return scheme
