"""Waiting for conditions, with bounds that a loaded machine still meets."""

import time
from contextlib import contextmanager, suppress

import psutil

from support.commands import start

SHORT_WAIT = 5
"""Seconds of a `--worker-wait` that is meant to run out. Connecting must succeed within it too."""


def until(condition, seconds=90):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still false after {seconds} s: {condition}"
        time.sleep(0.05)
    return value


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def until_gone(processes):
    until(lambda: not any(map(alive, processes)), seconds=15)


@contextmanager
def running(folder, *arguments, **options):
    """A command that does not outlast the test."""
    with start(folder, *arguments, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def ending(process, exit_code):
    """What it printed on standard output and standard error."""
    stdout, stderr = process.communicate(timeout=90)
    assert process.returncode == exit_code, stderr
    assert "Traceback" not in stderr, stderr
    return stdout, stderr
