"""The command line. Commands import what they need when run, so that `--help` is instant."""

import gc
import sys
from typing import Any

import click

from crossfold.cli.commands import folds, init, plan, predict, report, runs, schema, show
from crossfold.cli.running import run
from crossfold.cli.signals import exit_code_of, stopping_gently
from crossfold.credentials import hiding_credentials
from crossfold.errors import CrossfoldError


class _Commands(click.Group):
    """The group of commands, which turns errors and signals into messages and exit codes."""

    def invoke(self, context: click.Context) -> Any:
        try:
            with stopping_gently(), hiding_credentials():
                return super().invoke(context)
        except (CrossfoldError, KeyboardInterrupt) as error:
            from crossfold.cli.terminal import log

            log.error("%s", str(error) or "Interrupted.")
            sys.exit(exit_code_of(error))


@click.group(
    cls=_Commands,
    commands=[run, plan, folds, init, schema, show, runs, report, predict],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="crossfold")
def cli() -> None:
    """Cross-validated search for the best model, on a laptop's cores or a Dask cluster.

    \b
    Example:
      crossfold run sklearn:wine
      crossfold run titanic.csv --target Survived
    """


def main() -> None:
    # Imports make a million objects that never die. Searching them for garbage, now or at exit,
    # would take a fifth of a short run.
    gc.set_threshold(200_000, 20, 20)
    try:
        cli()
    finally:
        gc.freeze()
