"""Results on standard output, logs on standard error, and users' text as text on both."""

import json
import logging
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, TypeVar

import click

from crossfold.credentials import redact

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

    from crossfold.runs.records import RunSummary

Record = TypeVar("Record", bound="RunSummary | Mapping[str, object]")

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """With control characters spelt out, so that a label cannot drive the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], redact(str(text)))


class _StandardError(logging.Handler):
    """Prints log records on standard error, as plain lines or as JSON."""

    as_json = False

    def emit(self, record: logging.LogRecord) -> None:
        line = _json_line(record) if self.as_json else _plain_line(record)
        # Looked up each time, as the live display swaps it for one that prints above itself.
        print(line, file=sys.stderr, flush=True)


def _plain_line(record: logging.LogRecord) -> str:
    needs_label = record.levelno > logging.INFO and not hasattr(record, "has_label")
    level = f"{record.levelname.capitalize()}: " if needs_label else ""
    return level + printable(record.getMessage())


def _json_line(record: logging.LogRecord) -> str:
    """A record's `fields` are the figures of its message, for programs."""
    when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
    line = {"time": when, "level": record.levelname.lower(), "message": redact(record.getMessage())}
    return json.dumps(line | getattr(record, "fields", {}))


handler = _StandardError()
log = logging.getLogger("crossfold")
log.addHandler(handler)
log.setLevel(logging.INFO)
log.propagate = False


def log_ending(run: "RunSummary") -> None:
    """People read this in the summary, which a collector of logs may never see."""
    if handler.as_json:
        fields = {key: getattr(run, key) for key in ("status", "run_dir", "metric", "pairs")}
        fields |= {"safeguards": run.info.safeguards, "doubts": run.info.doubts}
        fields |= {"event": "end", "best_mean": run.best and run.best["mean"]}
        log.info("Run %s: %s", run.status, run.run_dir, extra={"fields": fields})


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def present(
    record: Record,
    as_json: bool,
    view: Callable[[Record], Iterable["RenderableType"]],
) -> None:
    if as_json:
        from crossfold.runs.records import to_json

        click.echo(to_json(record))
        return
    screen = console()
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")
    for part in view(record):
        screen.print(part, soft_wrap=True)  # Lines wrap themselves.


@contextmanager
def keeping_stdout_clean() -> Iterator[None]:
    """Whatever estimators print, from Python or from C, goes to standard error."""
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(original, 1)
        os.close(original)
