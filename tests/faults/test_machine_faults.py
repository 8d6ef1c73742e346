"""A fault of the machine is never held against a candidate."""

import errno
import time
from pathlib import Path

import psutil
import pytest

from crossfold_workers.messages import Failure
from support.commands import summary_of, write_spec
from support.probes import Probe, fits_in
from support.searches_on_probes import reference, searched
from support.waiting import descendants, ending, running, until


class Starved(Probe):
    """Lacks memory in the method that `fault` names, for as many fits as the file `lack` says."""

    def fit(self, X, y):
        super().fit(X, y)
        self._starve("fit")
        return self

    def predict(self, X):
        self._starve("predict")
        return super().predict(X)

    def _starve(self, method):
        if self.fault == method and len(fits_in(self.log)) <= int(Path("lack").read_text()):
            raise MemoryError


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", ["fit", "predict"])
def test_a_lack_of_memory_is_tried_again_now_and_in_the_next_run(tmp_path, monkeypatch, method):
    monkeypatch.chdir(tmp_path)

    def scores(failing_fits, out):
        Path("lack").write_text(str(failing_fits))
        Path("log").write_text("")
        model = Starved(log="log", fault=method)
        return searched(model, {"value": [2]}, n_jobs=1, out=out, error_score=-1), len(
            fits_in("log")
        )

    assert scores(1, "brief") == ([reference(Probe(2))], 4)
    assert scores(4, "long") == ([[-1, *reference(Probe(2))[1:]]], 6)
    assert scores(0, "long") == ([reference(Probe(2))], 1)
    assert scores(0, "long") == ([reference(Probe(2))], 0)


def _wrapped(cause):
    error = ValueError("could not fit")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "transient"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), True),
        (ConnectionResetError(), True),
        (ModuleNotFoundError("lightgbm"), True),
        (RuntimeError("std::bad_alloc"), True),
        (RuntimeError("CUDA out of memory"), True),
        (_wrapped(MemoryError()), True),
        (_wrapped(KeyError("a")), False),
        (ValueError("C must be positive"), False),
    ],
)
def test_which_errors_are_the_machines(error, transient):
    assert Failure.of(error).transient is transient


@pytest.mark.parametrize("everything", [True, False], ids=["machine", "fit process"])
def test_time_spent_suspended_does_not_count_against_a_fit(tmp_path, everything):
    log = tmp_path / "log"
    model = {"estimator": "support.probes:Probe", "params": {"log": log, "fault": "wait"}}
    spec = write_spec(tmp_path, cv={"kind": "stratified-kfold", "n_splits": 2}, models={"m": model})
    with running(tmp_path, "run", spec, "--workers", 1, "--fit-timeout", "2s") as driver:
        [(*_, pid)] = until(lambda: fits_in(log))
        time.sleep(0.3)  # The supervisor has now seen the fit begin.
        stopped = [psutil.Process(int(pid))]
        if everything:
            stopped = [psutil.Process(driver.pid), *descendants(driver)]
        for process in stopped:
            process.suspend()
        try:
            time.sleep(2.2)
        finally:
            for process in reversed(stopped):
                process.resume()
        time.sleep(0.3)
        Path(f"{log}-go").touch()
        ending(driver, 0)
    assert summary_of(tmp_path, "show")["pairs"]["failed"] == 0
    assert len(fits_in(log)) == 3
