"""`crossfold run`."""

import math
import sys
import time
from pathlib import Path
from typing import Any

import click

from crossfold.cli import options
from crossfold.cli.options import Duration, option

UNDER_MIN_SCORE = 4

_BACKEND = ("workers", "scheduler", "scheduler_file", "fit_timeout", "dashboard")


@click.command()
@options.spec_options
@option(
    "--out",
    default=options.DEFAULT_OUT,
    type=options.LocalPath(file_okay=False),
    show_default=True,
    help="Each run gets a folder in it.",
)
@option("--workers", type=click.IntRange(1), metavar="N", help="Fits at once. [default: all cores]")
@option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler.")
@option("--scheduler-file", metavar="FILE", help="Run on the Dask scheduler named in this file.")
@option(
    "--worker-wait",
    type=Duration(),
    help="How long to go without workers or scheduler before giving up. "
    "[default: 60s, or 6h for a spec's cluster]",
)
@option("--fit-timeout", type=Duration(), help="Stop any fit that takes longer, such as 90s.")
@option("--time-limit", type=Duration(), help="Stop the run after this long, such as 2h.")
@option("--retry-failed", is_flag=True, help="Try again the pairs that failed or timed out.")
@option("--min-score", type=float, metavar="X", help="Exit with 4 if the winner's mean is lower.")
@options.no_share
@option("--dashboard", is_flag=True, help="Serve Dask's dashboard on this machine only.")
@option(
    "--log-format",
    type=click.Choice(["plain", "json"]),
    default="plain",
    show_default=True,
    help="Of the lines on standard error.",
)
@options.as_json
def run(
    out: Path,
    worker_wait: float | None,
    time_limit: float | None,
    retry_failed: bool,
    min_score: float | None,
    no_share: bool,
    log_format: str,
    as_json: bool,
    **others: Any,
) -> None:
    """Run a search, refit the winner and print a summary. The same command again resumes.

    Each option can also be set as CROSSFOLD_<OPTION>, such as CROSSFOLD_TIME_LIMIT.

    \b
    Example:
      crossfold run search.yaml --time-limit 2h
      crossfold run titanic.csv --target Survived --model forest
    """
    started = time.monotonic()

    from crossfold.cli import terminal

    terminal.handler.as_json = log_format == "json"
    where = {name: others.pop(name) for name in _BACKEND}
    if where["scheduler"] and where["scheduler_file"]:
        raise click.UsageError("Give either --scheduler or --scheduler-file, not both.")
    if min_score is not None and not math.isfinite(min_score):
        raise click.UsageError(f"--min-score takes a finite number, not {min_score}.")
    spec_file = options.read_source(**others)

    from crossfold.cli import views
    from crossfold.cli.progress import showing_progress
    from crossfold.cluster.backend import Backend
    from crossfold.runs.attempts import RunOptions
    from crossfold.runs.running import run_spec

    settings = RunOptions(
        out,
        Backend(**where),
        not no_share,
        retry_failed,
        time_limit,
        started,
        options.current_command(),
        min_score,
    )
    with terminal.keeping_stdout_clean():
        ending = run_spec(spec_file, settings, showing_progress, worker_wait)
    terminal.present(ending.summary, as_json, views.summary)
    terminal.log_ending(ending.summary)
    if ending.stopped_by:
        raise ending.stopped_by
    if ending.rejection:
        terminal.log.error("%s", ending.rejection)
        sys.exit(UNDER_MIN_SCORE)
