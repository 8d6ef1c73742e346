"""`crossfold runs`."""

from pathlib import Path

import click

from crossfold.cli import options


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
