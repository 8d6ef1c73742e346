"""Makes a `Problem` of scikit-learn's loose arguments, and runs it by scikit-learn's rules."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from itertools import compress
from typing import Any, ParamSpec, TypeVar

from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from crossfold.api.results import raise_if_fatal
from crossfold.credentials import redact
from crossfold.errors import InputError, suggest
from crossfold.models.candidates import Candidate, Model
from crossfold.runs.attempts import Attempt, RunOptions, open_attempt
from crossfold.runs.problem import Problem
from crossfold.runs.records import RunInfo
from crossfold.runs.sources import DataSource, InMemory
from crossfold.search.engine.engine import Progress
from crossfold.search.strategies.base import SearchState
from crossfold.search.strategies.scoring import Targets
from crossfold_workers.fitting.stages import count_rows
from crossfold_workers.job import Fold, Job, Metric, takes_weights
from crossfold_workers.messages import Outcome
from crossfold_workers.seeding import (
    Seed,
    draw_seed,
    generators_kept,
    seed_generators,
    seeded_by_caller,
)

Params = Mapping[str, Any]

_KEYWORDS = """n_jobs : int, default=None
        None means the current Dask client if there is one, else all cores. 1 fits in this process.
    client : distributed.Client, default=None
        The cluster to run on.
    out : path, default=None
        A folder in which results are stored as they arrive, and from which the same call resumes.
    fit_timeout : float or str, default=None
        Seconds, or text such as "90s", after which a fit is stopped and counts as failed.
    share : bool, default=True
        False fits every candidate from nothing, with one Dask task for each pair."""

Documented = TypeVar("Documented")
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def with_keywords(documented: Documented) -> Documented:
    """Describes Crossfold's own keywords in the place of `%(keywords)s` in a docstring."""
    documented.__doc__ = (documented.__doc__ or "").replace("%(keywords)s", _KEYWORDS)
    return documented


def keeping_seeds(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """With `out`, a call leaves seeded generators as they were, so that repeating it resumes.

    `out` is a keyword of the function, or an attribute of the search that is its first argument.
    """

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        stored = kwargs.get("out") or (args and getattr(args[0], "out", None))
        with generators_kept() if stored and any(seeded_by_caller()) else nullcontext():
            return function(*args, **kwargs)

    return call


@dataclass(frozen=True)
class Routed:
    """Metadata by where it goes. That of scorers is by the metric's name."""

    fit: Params
    split: Params
    score: Mapping[str, Params]


@dataclass(frozen=True)
class Call:
    """One call of a search's `fit` or of a validation function."""

    options: RunOptions
    error_score: float | str

    @contextmanager
    def repeatable(self) -> Iterator[None]:
        """With `out`, unseeded splitters and samplers draw what they drew there the first time."""
        numpy_is_seeded, *_ = seeded_by_caller()
        if self.options.out is None or numpy_is_seeded:
            yield
            return
        seed = self._seed
        with generators_kept():
            seed_generators(seed, 0, "splitters and samplers")
            yield

    @contextmanager
    def attempt(
        self,
        problem: Problem,
        on_outcome: Callable[[Candidate, Outcome], None] | None = None,
        info: RunInfo | None = None,
    ) -> Iterator[Attempt]:
        """An attempt that is ready for work. `info` is stored in place of the problem's own."""

        def watch(progress: Progress, state: SearchState) -> None:
            for candidate, outcome in progress.news:
                raise_if_fatal(outcome, self.error_score)
                if on_outcome:
                    on_outcome(candidate, outcome)

        problem = replace(problem, job=replace(problem.job, seed=self._seed))
        options = replace(self.options, retry_failed=self.error_score == "raise")
        with options.backend.prepared(), open_attempt(problem, options, watch) as attempt:
            if attempt.store:
                attempt.store.begin(info or problem.info())
            with attempt.engine:
                yield attempt

    @cached_property
    def _seed(self) -> Seed:
        """Drawn from the caller's generators.

        A folder keeps the first for each seed that the caller chose, and for none, so as to resume.
        """
        drawn = draw_seed()
        if self.options.out is None:
            return drawn
        from crossfold.runs.store.files import write_text

        chosen = compress(drawn, seeded_by_caller())
        path = self.options.out / "-".join(["seed", *map(str, chosen)])
        try:
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                write_text(path, " ".join(map(str, drawn)))
            return tuple(map(int, path.read_text().strip().split(" ")))
        except (OSError, ValueError) as error:
            fix = "Choose another `out` folder."
            raise InputError(f"Cannot use {path}: {error}.", fix=fix) from error


def named_scorers(estimator: Any, scoring: Any) -> dict[str, Any]:
    """A lone scorer is named "", as it may turn out to give several scores."""
    if isinstance(scoring, list | tuple | set | dict):
        check_scoring(estimator, scoring)
        return {name: check_scoring(estimator, given) for name, given in _given(scoring).items()}
    return {"": check_scoring(estimator, scoring)}


def route_to_scorers(scorers: Mapping[str, Any], params: Params) -> dict[str, Params]:
    """With metadata routing on: divides what was routed to the scorers as a whole among them."""
    if "" in scorers:
        return {"": params}
    mapping = MethodMapping().add(caller="score", callee="score")
    router = MetadataRouter(owner="scoring").add(**scorers, method_mapping=mapping)
    routed = process_routing(router, "score", **params)
    return {name: routed.get(name).score for name in scorers}


def route_search(search: Any, scorers: Mapping[str, Any], params: Params) -> Routed:
    """Where the keywords of a search's `fit` go."""
    if get_config()["enable_metadata_routing"]:
        routed = process_routing(search, "fit", **params)
        score = route_to_scorers(scorers, routed.scorer.score)
        return Routed(routed.estimator.fit, routed.splitter.split, score)
    fit = {name: value for name, value in params.items() if name != "groups"}
    score = weights_for_scorers(search, scorers, params.get("sample_weight"))
    return Routed(fit, {"groups": params.get("groups")}, score)


def weights_for_scorers(
    search: Any, scorers: Mapping[str, Any], sample_weight: Any
) -> dict[str, Params]:
    """With metadata routing off, a search gives its weights to each scorer that takes them."""
    routed: dict[str, Params] = {}
    for name, scorer in scorers.items() if sample_weight is not None else ():
        if takes_weights(scorer):
            routed[name] = {"sample_weight": sample_weight}
        else:
            warnings.warn(
                f"The scoring {name and f'{name}='}{scorer} does not support sample_weight, so "
                f"{redact(str(search))} is fitted with weights but scored without them.",
                stacklevel=3,
            )
    return routed


def make_job(
    estimator: Any,
    X: Any,
    y: Any,
    splits: Iterable[tuple[Any, Any]],
    scoring: Any,
    routed: Routed,
    **options: Any,
) -> tuple[Job, Model]:
    _check_kernel(estimator, X)
    n_rows = count_rows(X) or 0
    folds = [Fold.of(train, test, n_rows) for train, test in splits]
    metadata: dict[str, Any] = {}

    def arguments(consumer: str, params: Params) -> dict[str, str]:
        metadata.update({f"{consumer} {name}": value for name, value in params.items()})
        return {name: f"{consumer} {name}" for name in params}

    metrics = [
        Metric(
            name,
            None if given is None else check_scoring(estimator, given),
            formula=given if isinstance(given, str) else None,
            arguments=arguments(f"score {name}", routed.score.get(name, {})),
        )
        for name, given in _given(scoring).items()
    ]
    # All fits start from the first clone, as in scikit-learn: XGBoost draws a seed for each one.
    model = Model(type(estimator).__name__, clone(estimator), arguments("fit", routed.fit))
    return Job(X, y, folds, metrics, metadata, **options), model


def make_problem(
    job: Job,
    candidates: Sequence[Candidate],
    metric: Metric | None = None,
    groups: Any = None,
    source: DataSource | None = None,
) -> Problem:
    """Every candidate on every fold. `metric` ranks them, or else the job's first."""
    model, metric = candidates[0].model, metric or next(iter(job.metrics), Metric("", None))
    if source is None:
        weights = job.metadata.get(metric.arguments.get("sample_weight", ""))
        source = InMemory(
            n_rows=job.folds[0].n_rows,
            targets=Targets(job.y, is_classifier(model.estimator), weights, groups),
            fit_weights=model.arguments.get("sample_weight"),
        )
    folds = range(len(job.folds))
    return Problem(model.name, source, job, candidates, folds, metric, sklearn_rule=True)


def ranking_metric(job: Job, refit: object) -> Metric:
    """The one that a search's `refit` names, or else the first."""
    metric = next((each for each in job.metrics if each.name == refit), job.metrics[0])
    if metric.scorer and not metric.name and not metric.formula and isinstance(refit, str):
        return replace(metric, name=refit)  # A lone callable may give a dict of scores.
    return metric


def check_parameter_names(estimator: Any, candidates: Iterable[Params]) -> None:
    """Has scikit-learn refuse a misspelt parameter, and adds the nearest name to its message."""
    for params in {tuple(params): params for params in candidates}.values():
        trial = clone(estimator)
        try:
            trial.set_params(**clone(dict(params), safe=False))
        except ValueError as error:
            valid = trial.get_params()
            if not (unknown := [name for name in params if name not in valid]):
                raise
            raise InputError(str(error), fix=suggest(unknown[0], valid)) from None


def _given(scoring: Any) -> dict[str, Any]:
    if isinstance(scoring, list | tuple | set):
        return {name: name for name in scoring}
    return scoring if isinstance(scoring, dict) else {"": scoring}


def _check_kernel(estimator: Any, X: Any) -> None:
    if not get_tags(estimator).input_tags.pairwise:
        return
    if not hasattr(X, "shape"):
        raise ValueError(
            "Precomputed kernels or affinity matrices have to be passed as arrays or sparse "
            f"matrices, not as a {type(X).__name__}."
        )
    if X.shape[0] != X.shape[1]:
        raise ValueError(f"X should be a square kernel matrix, but its shape is {X.shape}.")
