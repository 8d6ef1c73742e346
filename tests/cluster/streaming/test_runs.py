"""Streamed specs on a real cluster: what they hold out and hold, and how they stop."""

import json
import signal
import time
import warnings
from collections import Counter

import numpy as np
import pytest
from dask import delayed
from distributed import Client
from sklearn.metrics import mean_absolute_error

import crossfold
from crossfold.cluster.backend import Backend
from crossfold.cluster.streaming.cluster_scheduler import scheduler_for
from crossfold.errors import IncompleteError, InputError
from support.clusters import SCHEDULER_LOG_ONLY, Cluster
from support.commands import crossfold as command
from support.commands import write_spec
from support.streams import spec_for
from support.waiting import SHORT_WAIT, ending, running, until
from support.witnesses import Witness, seen, witness

MAE = "neg_mean_absolute_error"
GPU = {"resources": {"GPU": 1}}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")).start_scheduler() as cluster:
        cluster.start_worker()
        cluster.gpu_worker = cluster.start_worker("--resources", "GPU=1")
        with Client(cluster.address, set_as_default=False) as cluster.client:
            cluster.client.wait_for_workers(2, timeout=60)
            yield cluster


@pytest.fixture
def numbered(table, tmp_path):
    """Makes a spec whose only feature is the row's number."""

    def make(models, data=(), **entries):
        data = {"target": "amount", "features": ["row"], **dict(data)}
        rows = table.assign(row=table.index.astype(float))
        return spec_for(rows, tmp_path, data, models=models, cv=2, scoring=MAE, **entries)

    return make


def rows_in(log, method):
    return Counter(int(row) for _, rows in seen(log, method) for row in rows)


@pytest.mark.parametrize("data", [{}, {"groups": "shop"}])
def test_the_test_set_is_unseen_and_scored_once(cluster, numbered, table, tmp_path, data):
    spec = numbered({"m": witness(log := tmp_path / "log")}, data, test={"size": 0.25})
    run = crossfold.run(spec, out=tmp_path / "out", client=cluster.client)
    trained = rows_in(log, "partial_fit")
    train, test = table.loc[sorted(trained)], table.drop(index=list(trained))
    assert set(trained.values()) == {2}  # By the other fold, and by the refit.
    assert run.model.rows_ == train.index.tolist()
    assert rows_in(log, "predict") == dict.fromkeys(range(600), 1)
    if data:
        assert (test.shop.nunique(), set(test.shop) & set(train.shop)) == (10, set())
    else:
        assert len(test) == 150
    error = mean_absolute_error(test.amount, np.full(len(test), train.amount.mean()))
    assert run.summary["test"] == {MAE: pytest.approx(-error)}
    assert run.summary["data"]["rows"] == len(train)
    assert f"test set has {len(test)} rows" in " ".join(run.summary["notes"])
    # The witness is a baseline itself.
    assert run.summary["baseline"][MAE] == pytest.approx(run.summary["best"]["mean"])


def test_a_model_runs_only_where_its_resources_are(cluster, numbered, tmp_path):
    log = tmp_path / "log"
    spec = numbered({"m": witness(log, **GPU)})
    crossfold.run(spec, out=tmp_path / "out", client=cluster.client)
    calls = [*seen(log, "partial_fit"), *seen(log, "predict")]
    assert {pid for pid, _ in calls} == {cluster.gpu_worker.pid}
    with pytest.raises(InputError, match="`resources` on a cluster"):
        crossfold.run(spec, out=tmp_path / "local", n_jobs=1)


def test_resources_that_no_worker_has_end_the_run(cluster, numbered, tmp_path):
    path = write_spec(tmp_path, **numbered({"m": witness("log", resources={"TPU": 1})}))
    options = ["--scheduler", cluster.address, "--worker-wait", f"{SHORT_WAIT}s"]
    log = command(tmp_path, "run", path, *options, exit_code=3).stderr
    assert f"asks for (TPU: 1): waiting up to {SHORT_WAIT} s" in log


@pytest.mark.parametrize(
    ("stop", "exit_code"), [(signal.SIGKILL, -9), (signal.SIGTERM, 143), (None, 3)]
)
def test_a_stop_within_a_pass_keeps_those_before(cluster, numbered, tmp_path, stop, exit_code):
    first, second, gate = (tmp_path / name for name in ("first", "second", "gate"))
    warnings.resetwarnings()  # As in the command's process. Filters that raise prevent reuse.
    # Other resources make another pass. The time limit only needs one.
    models = {"slow": witness(second, gate, **GPU)} | ({"quick": witness(first)} if stop else {})
    path, out = write_spec(tmp_path, **numbered(models)), tmp_path / "crossfold-runs"
    options = ["--scheduler", cluster.address, *([] if stop else ["--time-limit", "6s"])]
    try:
        if stop:
            crossfold.run(numbered(models, only="quick"), out=out, client=cluster.client)
        with running(tmp_path, "run", path, *options) as driver:
            if stop:
                until(lambda: seen(second, "partial_fit"))
                driver.send_signal(stop)
            ending(driver, exit_code)
    finally:
        gate.touch()
    run = crossfold.run(path, out=out, client=cluster.client)
    assert (run.summary["pairs"]["computed"], run.summary["attempt"]) == (2, 2)
    assert run.summary["best"]["mean"] == pytest.approx(run.summary["baseline"][MAE])
    until(lambda: not cluster.client.who_has())


def test_a_search_leaves_the_users_classes_as_they_were(numbered, tmp_path):
    spec, method = numbered({"m": witness(tmp_path / "log")}), Witness.partial_fit
    first, again = (crossfold.run(spec, out=tmp_path / "out", n_jobs=1) for _ in range(2))
    assert Witness.partial_fit is method
    assert (again.path, again.summary["pairs"]["computed"]) == (first.path, 0)


def test_a_pass_outlives_a_broken_connection(cluster, numbered, tmp_path):
    log, gate = tmp_path / "log", tmp_path / "gate"
    path = write_spec(tmp_path, **numbered({"m": witness(log, gate)}))

    def cut_others_off(dask_scheduler, spared):
        for client, connection in list(dask_scheduler.client_comms.items()):
            if client != spared:
                connection.comm.abort()

    with running(tmp_path, "run", path, "--scheduler", cluster.address, "--json") as driver:
        try:
            until(lambda: seen(log, "partial_fit"))
            cluster.client.run_on_scheduler(cut_others_off, spared=cluster.client.id)
        finally:
            gate.touch()
        summary = json.loads(ending(driver, 0)[0])
    assert summary["best"]["mean"] == pytest.approx(summary["baseline"][MAE])
    assert max(rows_in(log, "partial_fit").values()) > 2  # The pass was made again.


def pause(client):
    """Has Dask's own monitor find the only worker over its limit."""

    def lower_limit(dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = 1e-6
        return dask_worker.status.name

    until(lambda: "paused" in client.run(lower_limit).values())


@pytest.mark.parametrize("lost", [False, True])
def test_a_stall_is_shown_and_ends_the_run(numbered, tmp_path, lost):
    log, gate = tmp_path / "log", tmp_path / "gate"
    path = write_spec(tmp_path, **numbered({"m": witness(log, gate)}))
    with Cluster(tmp_path).start_scheduler() as own:
        worker = own.start_worker("--memory-limit", "2GB")
        with Client(own.address, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=60)
            options = ["--scheduler", own.address, "--worker-wait", f"{SHORT_WAIT}s", "--json"]
            with running(tmp_path, "run", path, *options) as driver:
                until(lambda: seen(log, "partial_fit"))
                if lost:
                    worker.kill()
                else:
                    pause(client)
                    gate.touch()
                summary, shown = ending(driver, 3)
    problem = "No workers" if lost else "has paused for lack of memory"
    assert f"{problem}: waiting up to {SHORT_WAIT} s" in shown
    assert problem in json.loads(summary)["error"]
    assert json.loads(summary)["pairs"]["failed"] == 0


def test_an_adaptive_cluster_grows_within_a_pass(numbered, tmp_path):
    log, gate = tmp_path / "log", tmp_path / "gate"
    params = {"threads_per_worker": 1, "silence_logs": 20}
    section = {"kind": "distributed.LocalCluster", "workers": {"max": 2}, "params": params}
    path = write_spec(tmp_path, **numbered({"m": witness(log, gate)}, cluster=section))
    with running(tmp_path, "run", path, "--json", env=SCHEDULER_LOG_ONLY) as driver:
        joined = (line for line in driver.stderr if "Starting worker compute stream" in line)
        assert next(joined) != next(joined)
        gate.touch()
        summary = json.loads(ending(driver, 0)[0])
    assert summary["best"]["mean"] == pytest.approx(summary["baseline"][MAE])
    assert set(rows_in(log, "partial_fit").values()) == {2}


def test_one_paused_worker_of_two_is_a_stall_only_if_it_holds_tasks(cluster, tmp_path):
    client, gate = cluster.client, tmp_path / "gate"
    worker = next(iter(client.nthreads()))

    def set_status(dask_worker, name):
        dask_worker.status = type(dask_worker.status)[name]

    def wait_for(path):
        while not path.exists():
            time.sleep(0.02)

    def reported_tasks():
        """As of the worker's last heartbeat."""
        return client.scheduler_info()["workers"][worker]["metrics"]["task_counts"]

    with scheduler_for(Backend(client=client, worker_wait=0.5)) as scheduler:
        held = [client.submit(wait_for, gate, workers=[worker], pure=False) for _ in range(2)]
        until(lambda: len(client.processing()[worker]) == 2 and client.call_stack())
        client.run(set_status, name="paused", workers=[worker])
        try:
            gate.touch()
            with pytest.raises(IncompleteError, match=f"{worker} has paused"):
                until(scheduler.tend, seconds=30)
            client.cancel(held)
            until(lambda: not client.processing()[worker])
            until(lambda: not reported_tasks().get("ready"))
            with scheduler_for(Backend(client=client, worker_wait=0.5)) as other:
                assert list(other.results([delayed(time.sleep)(3)])) == [None]
        finally:
            client.run(set_status, name="running", workers=[worker])
