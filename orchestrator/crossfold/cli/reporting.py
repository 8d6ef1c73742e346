"""`crossfold report`."""

from pathlib import Path

import click

from crossfold.cli import options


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
