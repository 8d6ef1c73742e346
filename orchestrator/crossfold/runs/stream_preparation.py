"""The experiment of a spec with `stream: true`."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

from crossfold.cluster.streaming.abilities import CannotStream, check_streams
from crossfold.cluster.streaming.folds import (
    SPLITTERS,
    PartitionCounts,
    held_out,
    job_folds,
    make_stream,
)
from crossfold.cluster.streaming.parquet import Files, first_rows, read_files
from crossfold.cluster.streaming.stream import Stream
from crossfold.data.assemble import infer_task
from crossfold.data.checks import check_learnable
from crossfold.data.dataset import Dataset
from crossfold.data.folds.schemes import Scheme, choose_scheme
from crossfold.data.folds.splits import Splits
from crossfold.data.locations import Location
from crossfold.errors import InputError
from crossfold.models.building import build_search
from crossfold.models.metrics import build_metrics, check_models_give
from crossfold.runs.preparation import Experiment
from crossfold.search.strategies.exhaustive import Exhaustive
from crossfold.search.strategies.score_table import ScoreTable
from crossfold.spec.data_options import DataOptions
from crossfold.spec.dimensions import check_size
from crossfold.spec.schema import Spec
from crossfold_workers.job import Job
from crossfold_workers.scoring.predictions import KeepPredictions
from crossfold_workers.streaming.parts import HELD_OUT, MOST_CLASSES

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
class _Sample(Dataset):
    """The first rows, which show the columns and their types, standing for all."""

    total: int = 0

    def __len__(self) -> int:
        return self.total


def prepare_stream(spec: Spec, name: str | None) -> Experiment:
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
    metrics, metric_notes = build_metrics(spec, data)
    space = build_search(spec, data)
    check_size(space.size, stream.n_folds)
    candidates = space.candidates()
    try:
        check_streams(candidates, metrics)
    except CannotStream as refusal:
        if isinstance(refusal.step, ColumnTransformer):
            refusal.fix += " Nor can the encoding that text, dates, gaps and `scale: true` bring."
        raise
    check_models_give(metrics[0], candidates)
    folds, ranking = job_folds(stream.n_folds), range(stream.n_folds)
    return Experiment(
        name=name or data.name,
        spec=spec,
        splits=Splits(
            train=_Sample(**vars(replace(sample, task=data.task)), total=stream.rows),
            test=replace(sample, X=stream.test) if stream.test else None,
            folds=folds,
            outer=[],
            description=scheme.describe(stream.n_folds),
            blocks=None,
            single_rows=False,
            notes=(),
            warnings=(),
        ),
        space=space,
        method=Exhaustive(),
        candidates=candidates,
        job=Job(stream, None, folds, metrics, seed=spec.seed),
        folds=ranking,
        nests=[],
        all_rows=HELD_OUT,
        extra_folds={ranking: range(0)},
        board=ScoreTable(folds, metrics[0], np.array(ranking), None, None, None, False, spec.seed),
        keep=KeepPredictions(stream.classes, metrics),
        notes=[*notes, *metric_notes, *space.notes],
        warnings=[],
    )


def _check_options(spec: Spec) -> None:
    keys: list[tuple[str, ...]] = [("nested",)] if spec.nested else []
    keys += [("cv", "column")] if spec.cv and spec.cv.column else []
    given = spec.data.model_dump(exclude_defaults=True)
    keys += [("data", key) for key in given if key not in _DATA_OPTIONS]
    for key in keys:
        raise CannotStream(
            f"`{key[-1]}` does not work with `stream: true`. Remove one.", key, section=key[0]
        )
    if spec.search.kind not in ("grid", "random"):
        message = f"A {spec.search.kind} search cannot stream. Use grid or random."
        raise CannotStream(message, ("search", "kind"))
    if not spec.models:
        raise CannotStream(
            "The default models cannot stream. Under `models:`, name one that has partial_fit, "
            "such as SGDClassifier or SGDRegressor.",
            ("data", "stream"),
        )


def _test_files(path: str, features: list[str], columns: dict[str, str], train: Files) -> Stream:
    location, classes = Location(path), train.found.classes
    columns = {key: name for key, name in columns.items() if key != "groups"}
    try:
        test = read_files(location, features, columns, classes is not None)
        if not set(train.paths).isdisjoint(test.paths):
            raise InputError("It is part of the training data. Move it out of that folder.")
        if not test.found.rows or (classes and classes.keys().isdisjoint(test.found.classes or ())):
            raise InputError("It has none of the training labels. Spell them alike in both.")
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
            f"{scheme.kind} cannot stream here. Use kfold or stratified-kfold, or group-kfold if "
            "there are `groups`.",
            ("cv", "kind"),
        )
    return scheme
