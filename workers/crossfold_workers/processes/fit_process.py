"""The main loop of a process that fits: takes batches from its supervisor, one at a time."""

import os
import pickle
import sys
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection

import cloudpickle
import psutil

from crossfold_workers import spare_cores, untimed
from crossfold_workers.fitting.batch import Batch
from crossfold_workers.fitting.evaluation import Workspace
from crossfold_workers.fitting.stages import Stage
from crossfold_workers.messages import Mismatch, Refused
from crossfold_workers.processes.journal import JournalWriter, Kind
from crossfold_workers.processes.packing import PackedBatch, ProcessEnvironment, load_job
from crossfold_workers.processes.threads import limit_threads
from crossfold_workers.user_code.modules import ShippedModules
from crossfold_workers.versions import check_versions

LEAK_BYTES = 512 * 2**20


class _LeakDetector:
    """Tells when the process has grown so much since its first fit that it should be replaced."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._baseline: int | None = None
        self._next_look = 0.0
        self._leaked = False

    def leaked(self) -> bool:
        if time.monotonic() > self._next_look:
            self._next_look = time.monotonic() + 0.02
            info = psutil.Process().memory_info()
            used = info.rss - getattr(info, "shared", 0) - self._workspace.cache.size
            self._baseline = self._baseline or used
            self._leaked = used - self._baseline > max(LEAK_BYTES, self._baseline)
        return self._leaked


class FitProcess:
    """Evaluates the batches that arrive on its control pipe, and reports to its journal."""

    def __init__(self, control: int, journal: int, job_file: int) -> None:
        self._control = Connection(control)
        self._journal = JournalWriter(journal)
        self._job_file = job_file
        self._modules = ShippedModules()
        self._inherited: dict[str, Stage] = {}

    def serve(self) -> None:
        spans, sources, environment = self._control.recv()
        _adopt(environment)
        untimed.listeners.append(self._journal.untimed)
        spare_cores.available = self._journal.cores
        workspace = memory = None
        while True:
            packed_batch, keep_stages = self._control.recv()
            stages = self._control.recv_bytes()
            self._journal.rewind()
            try:
                check_versions(packed_batch.versions)
                self._modules.add({**sources, **packed_batch.sources})
                sources = {}
                workspace = workspace or Workspace(
                    load_job(self._job_file, spans), packed_batch.cache_bytes
                )
                batch = pickle.loads(packed_batch.batch)
            except Exception as error:
                self._journal.report(Refused(_loading_failure(error)))
                self._control.send(False)
                return
            if not keep_stages:
                self._inherit(stages)
            del stages
            memory = memory or _LeakDetector(workspace)
            self._run(workspace, packed_batch, batch, memory)
            self._control.send(not memory.leaked())

    def _inherit(self, stages: bytes) -> None:
        self._inherited = {}
        with suppress(Exception):  # Stages that do not travel are fitted again.
            self._inherited = pickle.loads(stages) if stages else {}

    def _run(
        self, workspace: Workspace, packed_batch: PackedBatch, batch: Batch, memory: _LeakDetector
    ) -> None:
        if packed_batch.threads != workspace.threads:
            workspace.threads = packed_batch.threads
            limit_threads(packed_batch.threads)
        report = self._journal.report
        ended, result = workspace.evaluate(batch, report, self._inherited, memory.leaked)
        if result is not None:
            try:
                self._journal.write(Kind.RESULT, cloudpickle.dumps(result, protocol=5))
            except Exception as error:
                if batch.keep_model:
                    report(Refused(f"the fitted model cannot be pickled ({error})"))
        sys.stdout.flush()
        report(ended)


def _loading_failure(error: Exception) -> str:
    if isinstance(error, Mismatch):
        return str(error).rstrip(".")
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    module = frame.f_globals.get("__name__")
    where = "" if module == __name__ or isinstance(error, ImportError) else f" (in module {module})"
    return f"{type(error).__name__}: {error}{where}"


def _adopt(drivers: ProcessEnvironment | None) -> None:
    if drivers:
        os.chdir(drivers.directory)
        sys.path[:] = drivers.import_path
        os.environ.clear()
        os.environ.update(drivers.variables)
    os.environ["CROSSFOLD_FIT_PROCESS"] = "1"  # A search inside a fit then stays in this process.
    limit_threads(1, libraries=False)
