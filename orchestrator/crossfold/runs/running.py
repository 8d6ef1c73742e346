"""Runs an experiment in its folder, leaves a summary however it ends, and publishes a pass."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from crossfold.cluster.backend import Backend
from crossfold.credentials import redact
from crossfold.errors import CrossfoldError, IncompleteError
from crossfold.models.candidates import Candidate
from crossfold.runs import assessment as judging
from crossfold.runs import nesting, outputs
from crossfold.runs.info import fold_diagram, info_of
from crossfold.runs.predicting.saved import save_model
from crossfold.runs.preparation import Experiment
from crossfold.runs.records import Best, EstimateSummary, NestedScores, RunInfo, RunSummary, Saving
from crossfold.runs.selection import Table, choose
from crossfold.runs.store.folders import MODEL, publish
from crossfold.runs.store.result_store import RunStore, identify, open_run
from crossfold.runs.store.standing import store_standing
from crossfold.runs.summary.ranking import CandidateOutcomes, summarise
from crossfold.runs.watching import Show, Watcher
from crossfold.search.engine.engine import Engine, Progress
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold.search.statistics.results import Estimate
from crossfold.search.statistics.ties import tied_with_best
from crossfold.search.strategies.exhaustive import exhaustive


@dataclass(frozen=True)
class RunOptions:
    out: Path = Path("crossfold-runs")
    backend: Backend = field(default_factory=Backend)
    share: bool = True
    retry_failed: bool = False
    time_limit: float | None = None
    started: float = field(default_factory=time.monotonic)
    command: str | None = None
    """What repeats the run, with no credentials."""
    min_score: float | None = None
    """The gate: a run whose winner has a lower mean is not published."""


@dataclass(frozen=True)
class Ending:
    """How a run ended."""

    summary: RunSummary
    stopped_by: BaseException | None = None
    rejection: str | None = None
    """Why a complete run did not pass its gate."""


def run_experiment(experiment: Experiment, options: RunOptions, show: Show) -> Ending:
    fingerprint, info = Fingerprint(), info_of(experiment)
    with open_run(
        options.out,
        experiment.name,
        experiment.job,
        fingerprint(_identity(experiment, info, fingerprint), options.share),
        fingerprint,
        fit_timeout=options.backend.fit_timeout,
        retry_failed=options.retry_failed,
    ) as keeper:
        origin = replace(info, command=options.command, directory=str(Path.cwd()))
        if keeper.answer:
            ending = Ending(_all_reused(keeper.answer, origin, options))
        else:
            info = keeper.begin(origin, folds=fold_diagram(experiment))
            ending = _Run(experiment, options, keeper, fingerprint, info, show).to_the_end()
        if ending.stopped_by:
            return ending
        if rejection := _rejection(ending.summary, options.min_score):
            return replace(ending, rejection=rejection)
        publish(keeper.folder)
        return ending


def _identity(experiment: Experiment, info: RunInfo, fingerprint: Fingerprint) -> str:
    """All that a run's files depend on beyond its job, which alone decides what fits are reused.

    It takes the spec, the info and the data whole, so that a field added to one is covered.
    """
    test = experiment.splits.test
    return fingerprint(
        identify(experiment.candidates, fingerprint),
        # A path may hold credentials that change. The info has the data's without them.
        experiment.spec.model_dump(exclude={"cluster": True, "data": True, "test": {"path"}}),
        vars(replace(info, started=None)),
        {key: value for key, value in vars(experiment.data).items() if key not in ("X", "y")},
        test and (test.X, test.y, test.weights),
    )


def _all_reused(summary: RunSummary, now: RunInfo, options: RunOptions) -> RunSummary:
    """A complete run's summary, with the work of a start that found nothing to do."""
    return replace(
        summary,
        info=replace(
            summary.info, started=now.started, command=now.command, directory=now.directory
        ),
        pairs={**summary.pairs, "computed": 0, "reused": summary.pairs["total"]},
        tasks=0,
        savings={},
        seconds=time.monotonic() - options.started,
    )


def _rejection(summary: RunSummary, min_score: float | None) -> str | None:
    assert summary.best is not None
    mean = summary.best["mean"]
    if min_score is None or mean >= min_score:
        return None
    return f"The winner's mean of {mean:.6g} is under --min-score {min_score:g}."


class _Run:
    def __init__(
        self,
        experiment: Experiment,
        options: RunOptions,
        keeper: RunStore,
        fingerprint: Fingerprint,
        info: RunInfo,
        show: Show,
    ) -> None:
        self._experiment, self._options, self._keeper = experiment, options, keeper
        deadline = options.time_limit and options.started + options.time_limit
        self._state = experiment.state(experiment.folds, deadline or None)
        self._watcher = Watcher(self._state, show)
        self._standing = (0, 0)
        # Nothing watches the clock while the first connection is made.
        wait = min(options.backend.worker_wait, options.time_limit or math.inf)
        self._engine = Engine(
            experiment.job,
            fingerprint,
            replace(options.backend, worker_wait=wait).connect,
            share=options.share,
            keeper=keeper,
            watch=self._watch,
        )
        self._info = info
        self._tables: dict[str, Table] = {}
        self._winner: int | None = None
        self._estimate: EstimateSummary | None = None
        self._nested: NestedScores | None = None
        self._baseline: dict[str, float] | None = None
        self._test: dict[str, float] | None = None
        self._warnings: list[str] = []

    def to_the_end(self) -> Ending:
        stopped_by: BaseException | None = None
        try:
            with self._engine:
                self._search_and_conclude()
        except (CrossfoldError, KeyboardInterrupt) as error:
            stopped_by = error
        summary = self._summary(stopped_by)
        # If the disk is what stopped the run, that is the error to report.
        with suppress(CrossfoldError if stopped_by else ()):  # type: ignore[arg-type]
            # A stream's batches go through the data together, and hold no slots.
            if not self._experiment.streams and (timeline := self._engine.timeline.close()):
                self._keeper.store.set_facts(timeline=timeline | {"attempt": summary.info.attempt})
            outputs.write_ending(self._keeper.folder, summary)
        return Ending(summary, stopped_by)

    def _watch(self, progress: Progress) -> None:
        state, results = self._state, self._engine.results
        standing = (len(results.keys), len(state.dropped))
        needed = state.dropped or state.rungs or len(results.keys) > len(state.candidates)
        if needed and standing != self._standing:
            self._standing = standing
            store_standing(self._keeper, results, state)
        if self._experiment.streams:  # Its pairs end together, so none foretells the others.
            progress.seconds_left = None
        self._watcher(progress)

    def _search_and_conclude(self) -> None:
        experiment, state = self._experiment, self._state
        inner_winners: dict[int, Candidate] = {}
        results = self._engine.run(
            experiment.method.search(state),
            *(nesting.search_within(experiment, nest, inner_winners) for nest in experiment.nests),
        )
        candidates = state.candidates
        self._tables = {
            metric.name: experiment.board_for(metric).table(results, candidates, state.folds)
            for metric in experiment.job.metrics
        }
        table = self._tables[experiment.metric.name]
        self._winner = choose(experiment, state, table)
        if self._winner is None:
            raise CrossfoldError(f"No candidate has a {experiment.metric.name} on every fold.")
        winner = candidates[self._winner]
        if experiment.nests:
            self._nested = nested = nesting.nested_summary(experiment, results, inner_winners)
            estimate = nesting.nested_estimate(experiment, nested["scores"][experiment.metric.name])
        else:
            estimate = judging.estimate(experiment, state, results, table, self._winner)
        if isinstance(estimate, Estimate):
            self._estimate = EstimateSummary(
                value=estimate.value, low=estimate.low, high=estimate.high, method=estimate.method
            )
        else:
            self._warnings.append(f"There is no corrected estimate. {estimate.reason}")
        self._baseline = judging.baseline_scores(experiment)
        self._warnings += judging.edge_warnings(experiment, candidates, table, winner)
        refit = self._refit(winner)
        self._test = refit["test"]
        self._warnings += refit["warnings"]

    def _refit(self, winner: Candidate) -> Any:
        """Write the winner's model and predictions, unless an earlier attempt got that far."""
        experiment, store, folder = self._experiment, self._keeper.store, self._keeper.folder
        key, done = self._engine.results.keys[winner], store.fact("refit")
        if done and done["candidate"] == key and (folder / MODEL).exists():
            return done
        store.set_facts(refit=None)
        if not experiment.streams:
            outputs.write_out_of_fold(folder, experiment, self._out_of_fold(winner))
        [outcome] = self._engine.fit(winner, [experiment.all_rows])
        if outcome.status != "ok":
            raise CrossfoldError(f"Refitting the winner failed. {outcome.failures[0].cause}")
        test, warnings = None, list[str]()
        if experiment.splits.test is not None:
            test, warnings = judging.score_on_test_set(experiment, outcome)
        save_model(folder, outcome.model)
        store.set_facts(refit=(done := {"candidate": key, "test": test, "warnings": warnings}))
        return done

    def _out_of_fold(self, winner: Candidate) -> Sequence[Any]:
        experiment, results = self._experiment, self._engine.results
        if experiment.job.keep is None:
            job = replace(experiment.job, keep=experiment.keep)
            with Engine(job, Fingerprint(), self._options.backend.connect) as engine:
                results = engine.run(exhaustive([winner], experiment.folds))
        return results.predictions(winner, experiment.folds)

    def _provisional_best(self) -> Best | None:
        if not (found := self._state.best_so_far(self._engine.results)):
            return None
        self._warnings.append(
            "No candidate can be ranked yet. The best so far is by reduced fits, or by a "
            "part of the rows."
        )
        leader, mean = found
        return Best(
            model=leader.model.name, params=dict(leader.shown), mean=mean, std=None, folds=0
        )

    def _aside(self) -> list[CandidateOutcomes]:
        results, own = self._engine.results, set(self._state.candidates)
        every = range(len(self._experiment.job.folds))
        further = every[len(self._experiment.folds) :]
        return [
            CandidateOutcomes(
                c.model.name, c.shown, results.outcomes(c, further if c in own else every)
            )
            for c in results.keys
        ]

    def _summary(self, stopped_by: BaseException | None) -> RunSummary:
        experiment, engine, state = self._experiment, self._engine, self._state
        rows = [
            CandidateOutcomes(
                c.model.name,
                c.shown,
                engine.results.outcomes(c, experiment.folds),
                c in state.dropped,
            )
            for c in state.candidates
        ]
        table = self._tables.get(experiment.metric.name)
        tied = None if table is None else tied_with_best(table, experiment.splits.folds)
        summary = summarise(
            self._keeper.folder,
            self._info,
            rows,
            self._tables,
            self._winner,
            tied,
            self._aside(),
        )
        resumable = isinstance(stopped_by, IncompleteError | KeyboardInterrupt)
        best = summary.best or (self._provisional_best() if resumable else None)
        progress = engine.progress
        return replace(
            summary,
            status="incomplete" if resumable else "failed" if stopped_by else "complete",
            best=best,
            estimate=self._estimate,
            nested=self._nested,
            baseline=self._baseline,
            test=self._test,
            pairs={
                "total": progress.total or summary.pairs["total"],
                "computed": progress.computed,
                "reused": progress.reused,
                "failed": progress.failed,
            },
            warnings=[*summary.warnings, *self._warnings],
            has_ended=True,
            error=redact(str(stopped_by) or "Interrupted.") if stopped_by else None,
            tasks=None if experiment.streams else engine.tasks,
            savings=cast(dict[str, Saving], engine.savings),
            seconds=time.monotonic() - self._options.started,
        )
