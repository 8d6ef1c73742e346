"""Where a search's rows are: in memory, or streamed. All that differs between the two is here."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier, DummyRegressor

from crossfold.cluster.streaming.stream import RunningClassifier, RunningRegressor, Stream
from crossfold.models.candidates import Candidate, Model
from crossfold.search.statistics.contributions import Loader
from crossfold.search.statistics.correction import corrected_estimate, within_bounds
from crossfold.search.statistics.intervals import Estimate, Withheld
from crossfold.search.statistics.pooling import pool
from crossfold.search.strategies.scoring import FoldScoring, Targets
from crossfold_workers.fitting.batch import Recipe
from crossfold_workers.job import Fold, Job, Metric
from crossfold_workers.messages import Failure, Outcome
from crossfold_workers.scoring.predictions import Array, Kept, prediction_columns
from crossfold_workers.scoring.predictor import Predictor
from crossfold_workers.scoring.scorers import Scoring

TestScores = tuple[Mapping[str, float], Sequence[Failure]]


class Passes(NamedTuple):
    """How often a search reads its data, and in how many parts."""

    reads: int
    partitions: int


class HeldOutRows(NamedTuple):
    """A final test set in memory."""

    X: Any
    y: Array
    weights: Array | None


@dataclass(frozen=True, eq=False, kw_only=True)
class DataSource(ABC):
    """What the driver can ask of the data that a job holds."""

    in_passes: ClassVar[bool]
    """Whether pairs go through the data together, and so have no task or end of their own."""

    n_rows: int
    targets: Targets
    test: HeldOutRows | Stream | None = None
    fit_weights: str | None = None
    """The name under which fits find the rows' weights."""

    @abstractmethod
    def baseline(self, job: Job) -> tuple[Job, Candidate]:
        """A model that ignores the features, and a job that spares it reading them."""

    @abstractmethod
    def resample(
        self, scoring: FoldScoring, scores: Array, load: Loader, folds: Sequence[int]
    ) -> Estimate | Withheld:
        """What to expect of the best row of `scores`. `load` gives a row's predictions."""

    @abstractmethod
    def out_of_fold(
        self, folds: Sequence[Fold], load: Callable[[], Sequence[Kept | None]]
    ) -> dict[str, Array]:
        """A candidate's predictions as columns, in the rows' order. Empty if there are none."""

    @abstractmethod
    def test_scores(self, metrics: Sequence[Metric], refit: Outcome) -> TestScores:
        """The refitted winner's scores on `test`."""

    @abstractmethod
    def plan(self, recipes: Sequence[Recipe]) -> tuple[Sequence[Recipe], Passes | None]:
        """The recipes as they will be run, and the passes if they take no tasks."""

    def _dummy(self, estimator: BaseEstimator) -> Candidate:
        arguments = {"sample_weight": self.fit_weights} if self.fit_weights else {}
        return Candidate(Model("baseline", estimator, arguments), {}, {})


@dataclass(frozen=True, eq=False, kw_only=True)
class InMemory(DataSource):
    """Rows that the driver holds. Folds are positions among them."""

    in_passes = False

    test: HeldOutRows | None = None
    row_numbers: Array | None = None
    """Each row's place in its file, if it came from one."""
    ids: Array | None = None

    def baseline(self, job: Job) -> tuple[Job, Candidate]:
        if not job.inspects_models:
            job = replace(job, X=np.zeros((self.n_rows, 1)))
        return job, self._dummy(DummyClassifier() if self.targets.classify else DummyRegressor())

    def resample(
        self, scoring: FoldScoring, scores: Array, load: Loader, folds: Sequence[int]
    ) -> Estimate | Withheld:
        return _resample(scoring, scores, load, folds)

    def out_of_fold(
        self, folds: Sequence[Fold], load: Callable[[], Sequence[Kept | None]]
    ) -> dict[str, Array]:
        if not (pooled := pool(load())):
            return {}
        scored = np.concatenate([fold.test for fold in folds])
        columns = {
            "row": scored if self.row_numbers is None else self.row_numbers[scored],
            **({} if self.ids is None else {"id": self.ids[scored]}),
            "fold": np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds]),
            "actual": self.targets.y[scored],
            **prediction_columns(pooled, self.targets.classes),
        }
        order = np.argsort(columns["row"], kind="stable")
        return {name: column[order] for name, column in columns.items()}

    def test_scores(self, metrics: Sequence[Metric], refit: Outcome) -> TestScores:
        assert self.test is not None
        whole = [replace(metric, pooled=False) for metric in metrics]
        scoring = Scoring(whole, self.test.y, {"weights": self.test.weights})
        return scoring(Predictor(refit.model), self.test.X, None)

    def plan(self, recipes: Sequence[Recipe]) -> tuple[Sequence[Recipe], Passes | None]:
        return recipes, None


@dataclass(frozen=True, eq=False, kw_only=True)
class Streamed(DataSource):
    """Rows that are only ever read a partition at a time. No predictions are kept."""

    in_passes = True

    stream: Stream

    @classmethod
    def of(cls, stream: Stream, fit_weights: str | None = None) -> "Streamed":
        # A stream's folds are in terms of their own numbers, so those stand for the rows.
        targets = Targets(range(stream.n_folds), classify=False)
        return cls(
            n_rows=stream.rows,
            targets=targets,
            test=stream.test,
            fit_weights=fit_weights,
            stream=stream,
        )

    def baseline(self, job: Job) -> tuple[Job, Candidate]:
        dummy = RunningRegressor() if self.stream.classes is None else RunningClassifier()
        return replace(job, X=self.stream.narrow or self.stream), self._dummy(dummy)

    def resample(
        self, scoring: FoldScoring, scores: Array, load: Loader, folds: Sequence[int]
    ) -> Estimate | Withheld:
        # Without a formula, the interval is not widened to what so few rows could prove.
        by_fold = replace(scoring, metric=replace(scoring.metric, formula=None))
        found = _resample(by_fold, scores, load, folds)
        if isinstance(found, Withheld):
            reason = "A streamed search keeps only fold scores, so it needs 5 or more folds."
            return Withheld(reason)
        found = replace(found, method="bootstrap bias correction over folds, 95% interval")
        return within_bounds(found, scoring.metric, self.n_rows)

    def out_of_fold(
        self, folds: Sequence[Fold], load: Callable[[], Sequence[Kept | None]]
    ) -> dict[str, Array]:
        return {}

    def test_scores(self, metrics: Sequence[Metric], refit: Outcome) -> TestScores:
        return refit.scores, refit.failures  # The refit's last pass was over the test set.

    def plan(self, recipes: Sequence[Recipe]) -> tuple[Sequence[Recipe], Passes | None]:
        from crossfold.cluster.streaming.abilities import count_passes

        plain = [  # A stream takes no shortcuts.
            replace(r, steps=tuple(replace(s, links=(), declines=()) for s in r.steps))
            for r in recipes
        ]
        passes = count_passes(plain, self.stream.n_folds)
        return plain, Passes(passes, len(self.stream.parts))


def _resample(
    scoring: FoldScoring, scores: Array, load: Loader, folds: Sequence[int]
) -> Estimate | Withheld:
    return corrected_estimate(
        scores,
        load if scoring.has_predictions else None,
        metric=scoring.metric,
        y=scoring.targets.y,
        classes=scoring.targets.classes,
        folds=[scoring.folds[fold] for fold in folds],
        blocks=scoring.targets.blocks,
        weights=scoring.weights,
        seed=scoring.seed,
    )
