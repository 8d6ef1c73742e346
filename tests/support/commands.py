"""Runs the command line as a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parents[1]


def environment(**variables):
    """One in which specs can name `support.probes:Probe`."""
    return {**os.environ, "PYTHONPATH": str(TESTS), **variables}


def write_spec(folder, name="search", **entries):
    """JSON is YAML. The data is iris unless given."""
    path = Path(folder, f"{name}.yaml")
    path.write_text(
        json.dumps({"data": {"path": "sklearn:iris"}, **entries}, default=str, indent=1)
    )
    return path


def start(folder, *arguments, env=None, **options):
    command = [sys.executable, "-P", "-m", "crossfold", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=folder, env=environment(**env or {}), **pipes | options)


def crossfold(folder, *arguments, env=None, exit_code=0):
    """The finished process, which must have ended with `exit_code` and no traceback."""
    with start(folder, *arguments, env=env) as process:
        try:
            stdout, stderr = process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == exit_code, stderr
    assert "Traceback" not in stderr
    return subprocess.CompletedProcess(arguments, exit_code, stdout, stderr)


def summary_of(folder, *arguments, **options):
    """What a command prints with --json."""
    return json.loads(crossfold(folder, *arguments, "--json", **options).stdout)
