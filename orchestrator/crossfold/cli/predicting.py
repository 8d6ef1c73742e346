"""`crossfold predict`."""

import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import click

from crossfold.cli.options import FILE_OR_URL, LocalPath
from crossfold.errors import InputError


@click.command()
@click.argument("path", type=LocalPath())
@click.argument("data", type=FILE_OR_URL)
@click.option(
    "-o",
    "--output",
    type=LocalPath(dir_okay=False),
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
        raise InputError(f"The predictions would replace {data}. Give -o another file.")

    from crossfold.api.runs import load
    from crossfold.cli import terminal
    from crossfold.runs import writing
    from crossfold.runs.predicting.tables import predict_file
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
