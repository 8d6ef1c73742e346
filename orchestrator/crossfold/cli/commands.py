"""The commands, each of which reads its options and hands them to the layers below."""

import math
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import click

from crossfold.cli import options
from crossfold.cli.options import Duration, option
from crossfold.errors import InputError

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


@click.command()
@options.spec_options
@options.no_share
@options.as_json
def plan(no_share: bool, as_json: bool, **source: Any) -> None:
    """Check a search and count its work, without fitting anything.

    \b
    Example:
      crossfold plan search.yaml
    """
    spec_file = options.read_source(**source)

    from crossfold.cli import terminal, views
    from crossfold.runs.info import plan_spec
    from crossfold.runs.preparation import prepare

    with terminal.keeping_stdout_clean():
        planned = plan_spec(prepare(spec_file), share=not no_share)
    terminal.present(planned, as_json, views.plan)


@click.command()
@options.spec_options
@options.as_json
def folds(as_json: bool, **source: Any) -> None:
    """Show each fold's sizes, class shares, groups and time span.

    \b
    Example:
      crossfold folds titanic.csv --target Survived
    """
    spec_file = options.read_source(**source)

    from crossfold.cli import terminal, views
    from crossfold.data.folds.hazards import find_hazards
    from crossfold.data.folds.overview import describe_folds
    from crossfold.runs.preparation import split_data
    from crossfold.runs.records import FoldsSummary

    with terminal.keeping_stdout_clean(), spec_file.located():
        splits = split_data(spec_file.spec)
    overview: FoldsSummary = {
        "scheme": splits.description,
        "n_folds": len(splits.folds),
        "folds": describe_folds(splits),
        "safeguards": splits.safeguards,
        "doubts": splits.doubts,
        "notes": [*splits.train.notes, *splits.notes],
        "warnings": [*splits.warnings, *find_hazards(splits)],
    }
    terminal.present(overview, as_json, views.folds)


@click.command()
@options.spec_options
def init(**source: Any) -> None:
    """Print the default search for a data file as a spec, to edit.

    \b
    Example:
      crossfold init titanic.csv --target Survived > search.yaml
    """
    spec_file = options.read_source(**source)

    from crossfold.cli.template import commented_spec
    from crossfold.data.load import load_dataset

    with spec_file.located():
        text = commented_spec(spec_file.spec, load_dataset(spec_file.spec.data))
    click.echo(text.encode(), nl=False)


@click.command()
@options.run_path
@options.as_json
def show(path: Path, as_json: bool) -> None:
    """Print the summary of a finished or running run.

    PATH is a run's folder, or an output folder for the run that was last started.

    \b
    Example:
      crossfold show crossfold-runs
    """
    from crossfold.cli import terminal, views
    from crossfold.runs.store.folders import find_run
    from crossfold.runs.summary.reading import read_summary

    terminal.present(read_summary(find_run(path)), as_json, views.summary)


@click.command()
@options.run_path
@options.as_json
def runs(path: Path, as_json: bool) -> None:
    """List the runs in an output folder, with their winners.

    \b
    Example:
      crossfold runs crossfold-runs
    """
    from crossfold.cli import terminal, views
    from crossfold.runs.summary.reading import read_history

    terminal.present(read_history(path), as_json, views.history)


@click.command()
@options.run_path
def report(path: Path) -> None:
    """Bring the HTML report of a run up to date, and print its path.

    PATH is a run's folder, or an output folder for the run that was last started.

    \b
    Example:
      crossfold report crossfold-runs
    """
    from crossfold.cli.terminal import printable
    from crossfold.runs.report.page import current_report
    from crossfold.runs.store.folders import find_run

    click.echo(printable(current_report(find_run(path))))


@click.command()
def schema() -> None:
    """Print the JSON Schema of a spec, for completion in editors.

    \b
    Example:
      crossfold schema > crossfold.schema.json
    Then begin a spec with the line:
      # yaml-language-server: $schema=crossfold.schema.json
    """
    import json

    from crossfold.cli.json_schema import json_schema

    click.echo(json.dumps(json_schema(), indent=1))


@click.command()
@click.argument("path", type=options.LocalPath())
@click.argument("data", type=options.FILE_OR_URL)
@click.option(
    "-o",
    "--output",
    type=options.LocalPath(dir_okay=False),
    help="A .csv, .tsv, .csv.gz or .parquet file. [default: CSV on standard output]",
)
@click.option("--probabilities", is_flag=True, help="Add a column for each class.")
def predict(path: Path, data: str, output: Path | None, probabilities: bool) -> None:
    """Predict each row of DATA with the winner of a run.

    PATH is a run's folder, or an output folder for its published run. Loading a model runs code,
    so use only runs that you trust.

    \b
    Example:
      crossfold predict crossfold-runs new.csv -o predictions.csv
    """
    if output and output.exists() and Path(data).exists() and output.samefile(data):
        raise InputError(f"The predictions would replace {data}.", fix="Give -o another file.")

    from crossfold.api.runs import load
    from crossfold.cli import terminal
    from crossfold.runs import writing
    from crossfold.runs.predicting import predict_file
    from crossfold.runs.records import RunSummary
    from crossfold.runs.store.files import replacing

    write, run = writing.writer_for(output), load(path)
    destination = replacing(output) if output else _standard_output()
    with destination as file, terminal.keeping_stdout_clean(), warnings.catch_warnings():
        warnings.showwarning = lambda message, *where, **more: terminal.log.warning("%s", message)
        write(predict_file(run.model, RunSummary.from_dict(run.summary), data, probabilities), file)


@contextmanager
def _standard_output() -> Iterator[IO[bytes]]:
    """Held back until all is written, so that a pipe never gets half of the rows."""
    from crossfold.cli.terminal import printable

    with tempfile.TemporaryFile() as file:
        yield file
        file.seek(0)
        if sys.stdout.isatty():
            for line in file:
                click.echo(printable(line.decode().removesuffix("\n")))
        else:
            shutil.copyfileobj(file, sys.stdout.buffer)
