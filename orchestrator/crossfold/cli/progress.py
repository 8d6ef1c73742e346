"""Progress: a live display on a terminal, and plain lines anywhere else."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from crossfold.cli.terminal import console, handler, log, printable
from crossfold.cluster.backend import Backend
from crossfold.runs.attempts import Leader, Show
from crossfold.runs.info import info_of
from crossfold.runs.preparation import PreparedSpec
from crossfold.runs.summary.wording import (
    NumberFormat,
    cautions,
    count,
    describe_candidate,
    describe_run,
)
from crossfold.search.engine.engine import Progress
from crossfold.text import duration_text

_REDRAW_SECONDS = 0.2
_FIGURES = ("done", "total", "failed", "running", "seconds_left")


@contextmanager
def showing_progress(prepared: PreparedSpec, backend: Backend) -> Iterator[Show]:
    info = info_of(prepared)
    log.info("%s", describe_run(info))
    for label, text in cautions(info.safeguards, info.doubts):
        level = logging.WARNING if label == "Doubt" else logging.INFO
        log.log(level, "%s: %s", label, text, extra={"has_label": True})
    where = f"with {count(backend.local_workers, 'worker')}" if backend.local else "on a cluster"
    log.info("Searching %s %s.", count(len(prepared.problem.candidates), "candidate"), where)
    for warning in prepared.warnings:
        log.warning("%s", warning)
    if sys.stderr.isatty() and not handler.as_json:
        with _live(prepared.problem.metric.name) as show:
            yield show
    else:
        yield _Lines(prepared.problem.metric.name)


class _Lines:
    """Logs progress often at first, then once a minute, and when the cluster's state changes."""

    def __init__(self, metric: str) -> None:
        self._metric = metric
        self._interval = 2.0
        self._due = time.monotonic() + self._interval
        self._state: tuple[str | None, bool] = (None, False)

    def __call__(self, progress: Progress, leader: Leader | None) -> None:
        state = (progress.trouble, progress.done == progress.total)
        if time.monotonic() > self._due or state != self._state:
            self._state, self._interval = state, min(self._interval * 1.5, 60)
            self._due = time.monotonic() + self._interval
            fields = {name: getattr(progress, name) for name in _FIGURES}
            fields |= {"event": "progress", "best_mean": leader and leader.mean}
            best = _best(leader, self._metric)
            log.info("%s. %s", _counts(progress), best, extra={"fields": fields})


@contextmanager
def _live(metric: str) -> Iterator[Show]:
    from rich.console import Group
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.text import Text

    due = 0.0

    def show(progress: Progress, leader: Leader | None) -> None:
        nonlocal due
        if time.monotonic() > due:
            due = time.monotonic() + _REDRAW_SECONDS
            best = Text(printable(_best(leader, metric)), no_wrap=True, overflow="ellipsis")
            bar = ProgressBar(progress.total, progress.done, width=60)
            live.update(Group(Text(_counts(progress)), best, bar), refresh=True)

    with Live(console=console(stderr=True), auto_refresh=False, transient=True) as live:
        yield show


def _counts(progress: Progress) -> str:
    text = f"{progress.done:,}/{progress.total:,} pairs done, {progress.failed:,} failed"
    text += f", {progress.running:,} running"
    if progress.trouble:
        return f"{text}. {progress.trouble}"
    if progress.done < progress.total and progress.seconds_left is not None:
        text += f", about {duration_text(progress.seconds_left)} left"
    return text


def _best(leader: Leader | None, metric: str) -> str:
    if leader is None:
        return "No scores yet."
    name = describe_candidate(leader.candidate.model.name, leader.candidate.shown)
    score = NumberFormat.of_metric(metric, leader.mean)(leader.mean)
    return f"Best so far: {metric} {score} on {count(leader.folds, 'fold')}, {name}"
