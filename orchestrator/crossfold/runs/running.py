"""Runs a spec in its folder, leaves a summary however it ends, and publishes a run that passes."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

from crossfold.cluster.backend import Backend
from crossfold.credentials import redact
from crossfold.errors import CrossfoldError, IncompleteError
from crossfold.models.candidates import Candidate
from crossfold.runs.assessment import Assessment, assess, score_on_test_set, summarise_solution
from crossfold.runs.attempts import Attempt, RunOptions, Show, Watcher, open_attempt
from crossfold.runs.info import fold_diagram, info_of
from crossfold.runs.preparation import PreparedSpec, edge_warnings, prepare
from crossfold.runs.problem import Solution
from crossfold.runs.records import RunInfo, RunSummary, to_json
from crossfold.runs.report.page import write_report
from crossfold.runs.saved_model import save_model
from crossfold.runs.store.files import partial_files, replacing
from crossfold.runs.store.folders import MODEL, PREDICTIONS, RESULTS, SUMMARY, concluding, publish
from crossfold.runs.store.result_store import RunStore
from crossfold.runs.writing import write_csv
from crossfold.spec.reading import SpecFile

Display = Callable[[PreparedSpec, Backend], AbstractContextManager[Show]]
"""Opens a display of a run's progress."""


@dataclass(frozen=True)
class Ending:
    """How a run ended."""

    summary: RunSummary
    stopped_by: BaseException | None = None
    rejection: str | None = None
    """Why a complete run did not pass its gate."""


def _no_display(prepared: PreparedSpec, backend: Backend) -> AbstractContextManager[Show]:
    return nullcontext(lambda progress, leader: None)


def run_spec(
    spec_file: SpecFile,
    options: RunOptions,
    display: Display = _no_display,
    worker_wait: float | None = None,
) -> Ending:
    """What both `crossfold run` and `crossfold.run` do."""
    backend = options.backend.or_cluster_of(spec_file)
    backend = replace(backend, worker_wait=worker_wait or backend.worker_wait)
    with backend.prepared():
        prepared = prepare(spec_file)
        with display(prepared, backend) as show:
            return run_prepared(prepared, replace(options, backend=backend), show)


def run_prepared(prepared: PreparedSpec, options: RunOptions, show: Show) -> Ending:
    problem, info = prepared.problem, info_of(prepared)
    identity = (*_identity(prepared, info), options.share)
    with open_attempt(problem, options, Watcher(problem, show), identity) as attempt:
        store = attempt.store
        assert store is not None
        origin = replace(info, command=options.command, directory=str(Path.cwd()))
        if store.answer:
            ending = Ending(_all_reused(store.answer, origin, options))
        else:
            info = store.begin(origin, folds=fold_diagram(prepared))
            ending = _SpecRun(prepared, attempt, store, info).to_the_end()
        if ending.stopped_by:
            return ending
        if rejection := _rejection(ending.summary, options.min_score):
            return replace(ending, rejection=rejection)
        publish(store.folder)
        return ending


def _identity(prepared: PreparedSpec, info: RunInfo) -> tuple[object, ...]:
    """All that a run's files depend on beyond its job, which alone decides what fits are reused.

    It takes the spec, the info and the data whole, so that a field added to one is covered.
    """
    return (
        # A path may hold credentials that change. The info has the data's without them.
        prepared.spec.model_dump(exclude={"cluster": True, "data": True, "test": {"path"}}),
        vars(replace(info, started=None)),
        {key: value for key, value in vars(prepared.data).items() if key not in ("X", "y")},
        prepared.problem.source.test,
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


class _Refit(TypedDict):
    """What the store remembers of the winner's refit, so that a later attempt can skip it."""

    candidate: str
    test: dict[str, float] | None
    warnings: list[str]


class _SpecRun:
    """The steps of a spec's run, which keeps what each has found in case the next one stops."""

    def __init__(
        self, prepared: PreparedSpec, attempt: Attempt, store: RunStore, info: RunInfo
    ) -> None:
        self._prepared, self._attempt, self._store, self._info = prepared, attempt, store, info
        self._ranked: Solution | None = None
        self._assessment = Assessment()
        self._test: dict[str, float] | None = None
        self._warnings: list[str] = []

    def to_the_end(self) -> Ending:
        engine, stopped_by = self._attempt.engine, None
        try:
            with engine:
                self._search_and_conclude()
        except (CrossfoldError, KeyboardInterrupt) as error:
            stopped_by = error
        summary = self._summary(stopped_by)
        # If the disk is what stopped the run, that is the error to report.
        with suppress(CrossfoldError if stopped_by else ()):  # type: ignore[arg-type]
            if summary.tasks is not None and (timeline := engine.timeline.close()):
                timeline["attempt"] = self._info.attempt
                self._store.database.set_facts(timeline=timeline)
            _write_ending(self._store.folder, summary)
        return Ending(summary, stopped_by)

    def _search_and_conclude(self) -> None:
        self._ranked = solution = self._attempt.search().ranked()
        if solution.winner is None:
            metric = solution.problem.metric.name
            raise CrossfoldError(f"No candidate has a {metric} on every fold.")
        self._assessment = assess(solution)
        self._warnings += edge_warnings(self._prepared.space, solution)
        refit = self._refit(solution.best)
        self._test = refit["test"]
        self._warnings += refit["warnings"]

    def _refit(self, winner: Candidate) -> _Refit:
        """Write the winner's model and predictions, unless an earlier attempt got that far."""
        attempt, database, folder = self._attempt, self._store.database, self._store.folder
        problem, key = attempt.problem, attempt.engine.results.keys[winner]
        done: _Refit | None = database.fact("refit")
        if done and done["candidate"] == key and (folder / MODEL).exists():
            return done
        database.set_facts(refit=None)
        if columns := attempt.out_of_fold(winner):
            with replacing(folder / PREDICTIONS) as file:
                write_csv(columns, file)
        [outcome] = attempt.engine.fit(winner, [self._prepared.all_rows])
        if outcome.status != "ok":
            raise CrossfoldError(f"Refitting the winner failed. {outcome.failures[0].cause}")
        done = _Refit(candidate=key, test=None, warnings=[])
        if problem.source.test is not None:
            done["test"], done["warnings"] = score_on_test_set(problem, outcome)
        save_model(folder, outcome.model)
        database.set_facts(refit=done)
        return done

    def _summary(self, stopped_by: BaseException | None) -> RunSummary:
        attempt, engine = self._attempt, self._attempt.engine
        resumable = isinstance(stopped_by, IncompleteError | KeyboardInterrupt)
        summary = summarise_solution(
            self._ranked or attempt.solution,
            self._info,
            self._store.folder,
            self._assessment,
            provisional=resumable,
        )
        progress = engine.progress
        return replace(
            summary,
            status="incomplete" if resumable else "failed" if stopped_by else "complete",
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
            tasks=None if attempt.problem.source.in_passes else engine.tasks,
            savings=engine.savings,
            seconds=time.monotonic() - attempt.options.started,
        )


def _write_ending(folder: Path, summary: RunSummary) -> None:
    """The summary goes last: it says that the rest is there, and a complete one ends all change."""
    with concluding(folder):
        with replacing(folder / RESULTS) as file:
            write_csv(summary.ranking_columns(), file)
        write_report(folder, summary)
        for left_by_a_kill in partial_files(folder):
            left_by_a_kill.unlink(missing_ok=True)
        with replacing(folder / SUMMARY) as file:
            file.write(to_json(summary))
