"""The command line. Commands import what they need when run, so that `--help` is instant."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from crossfold.cli.commands import folds, init, plan, predict, report, run, runs, schema, show
from crossfold.credentials import hiding_credentials
from crossfold.errors import CrossfoldError

_STOPPING = (signal.SIGINT, signal.SIGTERM)


class Signalled(KeyboardInterrupt):
    """Raised in the main thread on SIGINT or SIGTERM."""

    def __init__(self, number: int) -> None:
        super().__init__(f"Stopped by {signal.Signals(number).name}. The same command resumes.")
        self.exit_code = 128 + number


@contextmanager
def stopping_gently() -> Iterator[None]:
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        # Schedulers repeat SIGTERM, which must not cut the wrapping up short. A second Ctrl-C may.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        received.append(number)
        raise Signalled(number)

    def send_again(unraisable: Any) -> None:
        """Python drops an exception that lands in a finaliser."""
        if isinstance(unraisable.exc_value, Signalled):
            signal.signal(received[0], stop)
            threading.Timer(0.05, os.kill, [os.getpid(), received[0]]).start()
        else:
            hook(unraisable)

    before = {number: signal.signal(number, stop) for number in _STOPPING}
    hook, sys.unraisablehook = sys.unraisablehook, send_again
    try:
        yield
    except Exception as error:
        if received:  # Compiled code turns an interruption into an error of its own.
            raise Signalled(received[0]) from error
        raise
    finally:
        sys.unraisablehook = hook
        for number, handler in before.items():
            signal.signal(number, handler)


def _exit_code_of(error: BaseException) -> int:
    return int(getattr(error, "exit_code", 128 + signal.SIGINT))


class _Commands(click.Group):
    """The group of commands, which turns errors and signals into messages and exit codes."""

    def invoke(self, context: click.Context) -> Any:
        try:
            with stopping_gently(), hiding_credentials():
                return super().invoke(context)
        except (CrossfoldError, KeyboardInterrupt) as error:
            from crossfold.cli.terminal import log

            log.error("%s", str(error) or "Interrupted.")
            sys.exit(_exit_code_of(error))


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
