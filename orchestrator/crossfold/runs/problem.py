"""What is to be searched, and what came of it. A spec and a search class each build a `Problem`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from crossfold.models.candidates import Candidate
from crossfold.runs.records import RunInfo
from crossfold.runs.sources import DataSource
from crossfold.search.engine.results import Results
from crossfold.search.statistics.score_table import ScoreTable
from crossfold.search.strategies.base import SearchState, Strategy
from crossfold.search.strategies.exhaustive import Exhaustive
from crossfold.search.strategies.scoring import FoldScoring
from crossfold_workers.job import Job, Metric
from crossfold_workers.scoring.predictions import KeepPredictions


@dataclass(frozen=True, eq=False)
class InnerSearch:
    """The search within one outer fold of nested cross-validation."""

    folds: range
    candidates: Sequence[Candidate]
    outer: int | None
    """The fold on which its winner is scored. None if that takes a job with other metrics."""


@dataclass(frozen=True, eq=False)
class Problem:
    """A data source, folds, candidates and metrics. Folds are given as positions in `job.folds`."""

    name: str
    source: DataSource
    job: Job
    candidates: Sequence[Candidate]
    """Where the strategy makes its own, these are as many drawn at random."""
    folds: range
    """Those that rank the candidates. None do if only the inner searches are wanted."""
    metric: Metric
    """The one that ranks."""
    strategy: Strategy = field(default_factory=Exhaustive)
    nested: Sequence[InnerSearch] = ()
    extra_folds: Mapping[range, range] = field(default_factory=dict)
    """The folds of a search -> the further ones that the strategy needs for it."""
    seed: int = 0
    """For the draws of races and of the estimate."""
    sklearn_rule: bool = False
    """For the `ScoreTable`."""
    simplest: Callable[[Sequence[Candidate], ScoreTable], int] | None = None
    """If set, it picks the winner from those within one standard error of the best."""
    refit: Literal["task", "caller"] | None = None
    """Who refits the best candidate afterwards, if that is known. It may then be started early."""

    def scoring(self, metric: Metric | None = None) -> FoldScoring:
        """By the metric that ranks, unless another is given."""
        has_predictions = isinstance(self.job.keep, KeepPredictions)
        return FoldScoring(
            self.job.folds,
            metric or self.metric,
            self.source.targets,
            has_predictions,
            self.seed,
            self.sklearn_rule,
            self.job.X,
        )

    def start(self, inner: InnerSearch | None = None, deadline: float | None = None) -> SearchState:
        """The first state of the main search, or of an inner one."""
        search = inner or self
        extra, slack = self.extra_folds.get(search.folds, ()), 1.0 if self.simplest else 0.0
        return SearchState(self.scoring(), search.folds, search.candidates, extra, slack, deadline)

    def choose(self, candidates: Sequence[Candidate], table: ScoreTable) -> int | None:
        """The winner's position, or None if no candidate can win."""
        best = table.best()
        return self.simplest(candidates, table) if self.simplest and best is not None else best

    def info(self) -> RunInfo:
        """What can be told of it with no spec."""
        return RunInfo(
            kind="python",
            metrics=[metric.name for metric in self.job.metrics if metric.name],
            n_folds=len(self.folds or self.job.folds),
            n_candidates=len(self.candidates),
        )

    def with_extra_folds(self) -> Self:
        """The same, with a job that also has the folds that the strategy needs."""
        folds, extra_folds = list(self.job.folds), {}
        for own in (self.folds, *(inner.folds for inner in self.nested)):
            start = len(folds)
            folds += self.strategy.extra_folds(self.scoring(), own)
            extra_folds[own] = range(start, len(folds))
        return replace(self, job=replace(self.job, folds=folds), extra_folds=extra_folds)

    def keeping_predictions(self) -> Self:
        """The same, with a job that keeps what the estimate and the report are made from."""
        metrics = self.job.metrics
        pooled = any(metric.pooled for metric in metrics)
        keep = KeepPredictions(self.source.targets.classes, metrics, pooled=pooled, curve=True)
        return replace(self, job=replace(self.job, keep=keep))


@dataclass(frozen=True, eq=False)
class Solution:
    """A problem's results and decisions so far. It has `tables` and a `winner` once `ranked`."""

    problem: Problem
    state: SearchState
    results: Results
    inner_winners: Mapping[InnerSearch, Candidate] = field(default_factory=dict)
    tables: Mapping[str, ScoreTable] = field(default_factory=dict)
    """By the metric's name."""
    winner: int | None = None
    """A position in `state.candidates`."""

    def ranked(self) -> Self:
        """For a search that has ended. The winner stays None if no candidate can win."""
        problem, state = self.problem, self.state
        tables = {
            metric.name: problem.scoring(metric).table(self.results, state.candidates, state.folds)
            for metric in (*problem.job.metrics, *_unless_listed(problem))
        }
        winner = problem.choose(state.candidates, tables[problem.metric.name])
        return replace(self, tables=tables, winner=winner)

    @property
    def table(self) -> ScoreTable:
        """That of the metric that ranks."""
        return self.tables[self.problem.metric.name]

    @property
    def best(self) -> Candidate:
        assert self.winner is not None
        return self.state.candidates[self.winner]


def _unless_listed(problem: Problem) -> list[Metric]:
    """The metric that ranks may be one of several scores that a single scorer gives."""
    is_listed = any(metric.name == problem.metric.name for metric in problem.job.metrics)
    return [] if is_listed else [problem.metric]
