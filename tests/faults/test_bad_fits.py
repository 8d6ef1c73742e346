"""One fault costs one pair, on the local cluster."""

import os
from collections import Counter

import psutil
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import Pipeline

import crossfold
from crossfold.cluster.settings import cores
from crossfold.errors import CrossfoldError
from support import commands
from support.probes import Probe, ProbeStep, fits_in
from support.searches_on_probes import FOLDS, IRIS, reference, searched
from support.troublemakers import Compiles, Greedy, HoldsTheGil, Homesick, Leaky

ONE_FOLD = [next(FOLDS.split(*IRIS))]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("segfault", "SIGSEGV"), ("exit", "exit code 7"), ("kill", "SIGKILL.*memory")],
)
def test_a_crash_spares_the_pairs_fused_and_shared_with_it(tmp_path, fault, cause):
    log = str(tmp_path / "log")
    pipeline = Pipeline([("step", ProbeStep()), ("model", Probe(log=log))])
    grid = [
        {"model__value": [1, 2]},
        {"model__value": [9], "model__fault": [fault]},
        {"model__value": [3, 4]},
    ]
    with pytest.warns(FitFailedWarning, match=f"(?s)3 fits failed.*{cause}"):
        scores = searched(pipeline, grid, error_score=-1, out=tmp_path)
    assert scores.pop(2) == [-1] * 3
    assert scores == [reference(Probe(value)) for value in (1, 2, 3, 4)]
    assert Counter(fit[1] for fit in fits_in(log)) == {"1": 3, "2": 3, "3": 3, "4": 3, "9": 6}
    assert crossfold.load(tmp_path).summary["candidates"][-1]["status"] == "crashed"


def test_a_timeout_ends_a_fit_that_holds_the_gil(tmp_path):
    log = str(tmp_path / "log")
    grid = {"fault": ["hang", None]}
    with pytest.warns(FitFailedWarning, match="timeout of 1.5 s"):
        scores = searched(Probe(log=log), grid, cv=ONE_FOLD, fit_timeout=1.5, error_score=-1)
    assert scores == [[-1], reference(Probe())[:1]]
    assert len(fits_in(log)) == 2
    assert not any(psutil.pid_exists(int(fit[3])) for fit in fits_in(log))


def test_a_step_that_times_out_is_not_tried_again_for_each_model(tmp_path):
    log = str(tmp_path / "log")
    pipeline = Pipeline([("step", ProbeStep(log=log, fault="hang")), ("model", Probe())])
    with pytest.raises(ValueError, match="All the 3 fits failed"):
        searched(pipeline, {"model__value": [1, 2, 3]}, cv=ONE_FOLD, fit_timeout=1)
    assert len(fits_in(log)) == 1


def test_a_shared_fit_that_times_out_spares_the_smaller_candidates():
    forest, grid = RandomForestClassifier(random_state=0), {"n_estimators": [2, 3, 500_000]}
    with pytest.warns(FitFailedWarning, match="1 fits failed"):
        scores = searched(forest, grid, cv=ONE_FOLD, fit_timeout=1.5, n_jobs=1, error_score=-1)
    assert scores == [*(reference(forest.set_params(n_estimators=n))[:1] for n in (2, 3)), [-1]]


def test_the_time_to_compile_does_not_count_towards_the_timeout():
    grid = {"seconds": [0, 60]}
    with pytest.warns(FitFailedWarning, match="1 fits failed"):
        scores = searched(Compiles(), grid, cv=ONE_FOLD, fit_timeout=1, error_score=-1)
    assert scores == [reference(Probe())[:1], [-1]]


def test_a_fit_that_holds_the_gil_finishes_once(tmp_path):
    log = str(tmp_path / "log")
    assert searched(HoldsTheGil(log=log), {"value": [2]}, cv=ONE_FOLD) == [reference(Probe(2))[:1]]
    assert len(fits_in(log)) == 1


def test_leaking_fits_get_a_fresh_process(tmp_path):
    log = str(tmp_path / "log")
    values = range(1, 8)
    scores = searched(Leaky(log=log), {"value": values}, cv=ONE_FOLD, n_jobs=1, fit_timeout=60)
    assert scores == [reference(Probe(value))[:1] for value in values]
    assert 1 < len({fit[3] for fit in fits_in(log)}) < len(values)


@pytest.mark.parametrize("n_jobs", [-1, 64])
def test_threads_times_workers_stay_within_the_cores(tmp_path, n_jobs):
    log = str(tmp_path / "log")
    threads = searched(Greedy(log=log), {"value": [1, 2]}, n_jobs=n_jobs)
    assert max(map(max, threads)) * len({fit[3] for fit in fits_in(log)}) <= cores()


def test_what_cannot_be_unpickled_fails_at_once():
    with pytest.raises(CrossfoldError, match=r"not at home \(in module support.troublemakers\)"):
        searched(Homesick(os.getpid()), {"seconds": [0]})


def test_when_every_pair_fails_alike_the_run_stops_early(tmp_path):
    params = {"log": tmp_path / "log", "fault": "segfault"}
    model = {"estimator": "support.probes:Probe", "params": params, "grid": {"value": [1, 2]}}
    spec = commands.write_spec(tmp_path, cv={"kind": "kfold", "n_splits": 50}, models={"m": model})
    assert "SIGSEGV" in commands.crossfold(tmp_path, "run", spec, exit_code=1).stderr
    assert len(fits_in(tmp_path / "log")) < 100
