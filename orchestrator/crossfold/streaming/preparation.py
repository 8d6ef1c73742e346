"""The experiment of a spec with `stream: true`."""

from contextlib import closing
from dataclasses import dataclass, replace

import dask.dataframe as dd
import numpy as np

from crossfold.cluster.placement import Placement
from crossfold.data.assemble import assemble
from crossfold.data.dataset import Dataset
from crossfold.data.formats import READERS, read_tables
from crossfold.data.formats.columnar import parquet_parts, read_parquet
from crossfold.data.locations import Location
from crossfold.data.options import DataOptions
from crossfold.data.roles import Roles, assign_roles
from crossfold.data.task import infer_task
from crossfold.errors import InputError
from crossfold.experiment.preparation import Experiment
from crossfold.folds.schemes import Scheme, choose_scheme
from crossfold.folds.splits import Splits
from crossfold.spec.limits import check_size
from crossfold.spec.metrics import build_metrics
from crossfold.spec.models import build_search
from crossfold.spec.schema import Spec
from crossfold.strategies.exhaustive import Exhaustive
from crossfold.strategies.scoreboard import Scoreboard
from crossfold.streaming.abilities import CannotStream, check_streams
from crossfold.streaming.folds import SPLITTERS, Survey, job_folds, make_stream, survey
from crossfold.streaming.partitions import Partition, partitions
from crossfold.streaming.site import Site, reading, site_for
from crossfold_workers.job import Job
from crossfold_workers.predictions import KeepPredictions
from crossfold_workers.streaming import MOST_CLASSES

_DATA_OPTIONS = {"path", "stream", "target", "features", "drop", "groups", "weights", "id", "task"}
_SAMPLE_LABELS = 100_000
_NOTE = (
    "Streamed: each step learns in one pass over the rows, in the order of the files. Rows with "
    "no target are left out."
)


class _Streamed(Exhaustive):
    no_estimate = "It needs every candidate's predictions, which a streamed search does not keep."


@dataclass(frozen=True)
class _Sample(Dataset):
    """The first rows, which show the columns and their types, standing for all."""

    total: int = 0

    def __len__(self) -> int:
        return self.total


def prepare_stream(spec: Spec, name: str | None) -> Experiment:
    _check_options(spec)
    location = Location(spec.data.path)
    sample, roles = _first_rows(location, spec.data)
    features = list(sample.X.columns)
    columns = {"y": roles.target} | {k: c for k, c in roles.steering.items() if k != "id"}
    # Only the few columns that steer the folds are read here.
    with site_for(Placement()) as site:
        narrow, _ = _read(location, [roles.target], columns, site)
        found = survey(narrow, sample.task == "classification", site)
        whole, source = _read(location, features, columns, site)
    data, found = _with_all_labels(sample, found, spec.data)
    scheme = _scheme(spec, data)
    stream = make_stream(whole, found, scheme.splitter, source)
    metrics, metric_notes = build_metrics(spec, data)
    space = build_search(spec, data)
    check_size(space.size, stream.n_folds)
    candidates = space.candidates()
    try:
        check_streams(candidates, metrics)
    except CannotStream as refusal:
        hint = " Nor can the encoding that text, dates, gaps and `scale: true` bring."
        raise CannotStream(f"{refusal}{hint * ('Column' in str(refusal))}", refusal.key) from None
    folds, ranking = job_folds(stream.n_folds), range(stream.n_folds)
    return Experiment(
        name=name or data.name,
        spec=spec,
        splits=Splits(
            train=_Sample(**vars(replace(sample, task=data.task)), total=stream.rows),
            test=None,
            folds=folds[:-1],
            outer=[],
            description=scheme.describe(stream.n_folds),
            blocks=None,
            single_rows=False,
            notes=(),
            warnings=(),
        ),
        space=space,
        method=_Streamed(),
        candidates=candidates,
        job=Job(stream, None, folds, metrics, seed=spec.seed),
        folds=ranking,
        nests=[],
        all_rows=stream.n_folds,
        extra_folds={ranking: range(0)},
        board=Scoreboard(folds, metrics[0], data.y, stream.classes, None, None, False, spec.seed),
        keep=KeepPredictions(stream.classes, metrics),
        notes=[_NOTE, *roles.notes, *metric_notes, *space.notes],
        warnings=[],
    )


def _check_options(spec: Spec) -> None:
    keys: list[tuple[str, ...]] = [(key,) for key in ("test", "nested") if getattr(spec, key)]
    given = spec.data.model_dump(exclude_defaults=True)
    keys += [("data", key) for key in given if key not in _DATA_OPTIONS]
    for key in keys:
        raise CannotStream(f"`{key[-1]}` does not work with `stream: true`. Remove one.", key)
    if spec.search.kind not in ("grid", "random"):
        message = f"A {spec.search.kind} search cannot stream. Use grid or random."
        raise CannotStream(message, ("search", "kind"))
    if not spec.models:
        raise CannotStream(
            "The default models cannot stream. Under `models:`, name one that has partial_fit, "
            "such as SGDClassifier or SGDRegressor.",
            ("data", "stream"),
        )


def _first_rows(location: Location, options: DataOptions) -> tuple[Dataset, Roles]:
    try:
        with closing(read_tables(location, options, [])) as tables:
            first = next(tables)
        system, path = location.resolve()
        if READERS.get(location.suffix) is not read_parquet and not system.isdir(path):
            raise CannotStream("Only Parquet can stream. Convert it.", ("data", "stream"))
        roles = assign_roles(first, options, None)
        whole = replace(first, progress=1.0)
        return assemble(location.stem, iter([whole]), roles, options), roles
    except InputError as error:
        raise InputError(f"{location}: {error}", error.key) from None


def _read(
    location: Location, features: list[str], columns: dict[str, str], site: Site
) -> tuple[list[Partition], str]:
    """A partition for each row group, and a text that changes when a file does."""
    system, root = location.resolve()
    paths, used = parquet_parts(system, root), list(dict.fromkeys([*features, *columns.values()]))
    with reading():
        frame = dd.read_parquet(
            paths,
            filesystem=system,
            columns=used,
            index=False,
            split_row_groups=True,
            metadata_task_size=0,  # Or else Dask fills a worker with hundreds of files' footers.
            dataset={"partition_base_dir": root},
        ).dropna(subset=[columns["y"]])
    found = partitions(frame[features], {key: frame[c] for key, c in columns.items()}, site)
    return found, repr((used, [system.ukey(path) for path in paths]))


def _with_all_labels(
    sample: Dataset, found: Survey, options: DataOptions
) -> tuple[Dataset, Survey]:
    """The first rows may lack classes, or show too few values to tell that they are none."""
    must_classify = options.task == "classification" or sample.y.dtype.kind in "Ob"
    if found.classes is not None:
        shares = np.array(list(found.classes.values())) * min(1, _SAMPLE_LABELS / found.rows)
        y = np.repeat(list(found.classes), np.ceil(shares).astype(int))
        if must_classify or infer_task(y) == "classification":
            return replace(sample, y=y), found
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
