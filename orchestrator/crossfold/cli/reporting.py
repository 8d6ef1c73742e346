"""`crossfold report`."""

from pathlib import Path

import click

from crossfold.cli import options


@click.command()
@options.run_path
def report(path: Path) -> None:
    """Write the HTML report of a run again, and print its path.

    PATH is a run's folder, or an output folder for its latest run.

    \b
    Example:
      crossfold report crossfold-runs
    """
    from crossfold.cli.terminal import printable
    from crossfold.report.page import write_report
    from crossfold.store.folders import find_run
    from crossfold.summary.reading import read_summary

    folder = find_run(path)
    click.echo(printable(write_report(folder, read_summary(folder))))
