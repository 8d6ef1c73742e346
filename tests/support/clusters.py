"""Real `dask scheduler` and `dask worker` processes, on loopback, each in a folder of its own."""

import json
import os
import subprocess
import sys
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from tempfile import mkdtemp

import psutil

from support.waiting import until

# For a cluster that a command starts. Dask's other parts log a traceback if a heartbeat or a
# message is on its way when the cluster closes.
SCHEDULER_LOG_ONLY = {
    "DASK_LOGGING": "{'distributed': 'critical', 'distributed.scheduler': 'info'}"
}

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster(AbstractContextManager):
    def __init__(self, folder, **variables):
        self.file = Path(folder, "scheduler.json")
        self._folder, self._variables, self._processes = folder, variables, []

    def start_scheduler(self, *options, port=0):
        self.file.unlink(missing_ok=True)
        self.scheduler = self._start(
            "scheduler", "--port", port, "--scheduler-file", self.file, *options
        )
        self.address = until(self._address)
        return self

    def start_worker(self, *options, nanny=False, **variables):
        sizes = ["--nthreads", 1, "--memory-limit", 0, "--nanny" if nanny else "--no-nanny"]
        return self._start("worker", self.address, *sizes, *options, **variables)

    def __exit__(self, *error):
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                for member in [*process.children(recursive=True), process]:
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
            process.wait()

    def _address(self):
        with suppress(OSError, ValueError):
            return json.loads(self.file.read_text())["address"]
        return None

    def _start(self, role, *options, **variables):
        home = Path(mkdtemp(prefix=role, dir=self._folder))
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        environment = inherited | {"TMPDIR": str(home)} | self._variables | variables
        command = [sys.executable, "-m", "dask", role, *map(str, options), *_LOOPBACK]
        with (home / "log").open("w") as log:
            process = psutil.Popen(
                command, cwd=home, env=environment, stdout=log, stderr=subprocess.STDOUT
            )
        self._processes.append(process)
        return process
