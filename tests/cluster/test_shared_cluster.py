"""On somebody else's cluster, whose workers have no copy of the user's modules."""

import json
import math
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from distributed import Client, default_client
from sklearn.exceptions import FitFailedWarning

from crossfold.cluster import dask_runner
from crossfold.errors import CrossfoldError
from support.clusters import Cluster
from support.probes import Probe, fits_in
from support.searches_on_probes import FOLDS, IRIS, GatedSearch, reference, searched
from support.troublemakers import HoldsTheGilUntilTold, Homesick
from support.waiting import descendants, ending, running, until, until_gone

GRID = {"value": [1, 2, 3]}
EXPECTED = [reference(Probe(value)) for value in GRID["value"]]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    # An eager memory manager drops every replica that it may.
    eager = {"DASK_DISTRIBUTED__SCHEDULER__ACTIVE_MEMORY_MANAGER__INTERVAL": "10ms"}
    with Cluster(tmp_path_factory.mktemp("cluster"), **eager) as cluster:
        cluster.start_scheduler()
        cluster.start_worker()
        cluster.start_worker(nanny=True)
        yield cluster


@pytest.fixture
def client(cluster):
    """After each test the same workers are there, with nothing of the search on them."""
    with Client(cluster.address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=90)
        workers = client.run(os.getpid)
        yield client
        assert client.run(os.getpid) == workers
        until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
        until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.data)).values()))
        until(lambda: not any(psutil.Process(pid).children() for pid in workers.values()))
        until(lambda: not messages(client))


@pytest.fixture
def no_second_copies(monkeypatch):
    """A worker that is slow to start its fit process is silent, and another would fit too."""
    monkeypatch.setattr(dask_runner, "SILENCE_SECONDS", math.inf)


def messages(client):
    """Those from searches' tasks that the scheduler still has."""
    topics = client.get_events().items()
    events = (event for topic, events in topics if "crossfold" in topic for event in events)
    return [message for _, message in events if message]


@pytest.mark.usefixtures("no_second_copies")
def test_two_searches_at_once_on_a_given_and_on_the_current_client(cluster, client):
    with Client(cluster.address) as current, ThreadPoolExecutor() as threads:
        given = threads.submit(searched, Probe(seconds=0.1), GRID, client=client)
        found = searched(Probe(seconds=0.1, log=(log := cluster.file.with_name("log"))), GRID)
        assert found == given.result() == EXPECTED
        assert default_client() is current
        assert current.submit(abs, -1).result() == 1
    assert any("crossfold" in topic for topic in client.get_events())
    assert len(fits_in(log)) == 9


def test_data_reaches_each_worker_once(client):
    X, y = IRIS
    wide = np.hstack([X, np.zeros((len(X), 2000))])

    def fetched(dask_worker):
        return sum(entry["total"] > wide.nbytes for entry in dask_worker.transfer_incoming_log)

    before = sum(client.run(fetched).values())
    searched(Probe(seconds=0.1), {"value": range(1, 7)}, (wide, y), client=client, share=False)
    # The driver sends it to one, from which the other fetches it.
    assert sum(client.run(fetched).values()) - before == 1


def test_crashes_and_timeouts_cost_their_pairs_and_no_worker(client):
    grid = {"fault": ["segfault", "hang", None]}
    options = {"client": client, "cv": [next(FOLDS.split(*IRIS))], "error_score": -1}
    with pytest.warns(FitFailedWarning, match="2 fits failed"):
        scores = searched(Probe(), grid, fit_timeout=1.5, **options)
    assert scores == [[-1], [-1], EXPECTED[0][:1]]


def test_a_class_that_cannot_be_unpickled_names_module_and_worker(client):
    with pytest.raises(CrossfoldError, match=r"Worker tcp://127.0.0.1.*support.troublemakers"):
        searched(Homesick(os.getpid()), {"seconds": [0]}, client=client)


def test_a_library_that_workers_lack_names_module_and_worker(client, tmp_path, monkeypatch):
    (library := tmp_path / "site-packages").mkdir()
    (library / "only_here.py").write_text("def score(model, X, y): return 0")
    monkeypatch.syspath_prepend(library)
    with pytest.raises(CrossfoldError, match=r"Worker tcp://127.0.0.1.*only_here"):
        searched(Probe(), GRID, client=client, scoring=__import__("only_here").score)


def test_work_is_taken_from_a_worker_that_is_busy_with_other_things(client, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_runner, "SILENCE_SECONDS", 2)

    def hog(done):
        while not done.exists():
            time.sleep(0.05)

    hogging = client.submit(hog, tmp_path / "done")
    try:
        assert searched(Probe(), GRID, client=client) == EXPECTED
    finally:
        (tmp_path / "done").touch()
        hogging.result()
        hogging.release()


@pytest.mark.usefixtures("no_second_copies")
def test_a_fit_that_holds_the_gil_does_not_silence_its_worker(client, tmp_path):
    options = {"cv": [next(FOLDS.split(*IRIS))], "client": client}
    os.mkfifo(gate := tmp_path / "gate")
    holder = HoldsTheGilUntilTold(log=tmp_path / "log", gate=gate)

    def signs_of_life():
        return sum(not reports for *_, reports in messages(client))

    with ThreadPoolExecutor() as threads:
        search = threads.submit(searched, holder, {"value": [3]}, **options)
        until(lambda: fits_in(tmp_path / "log"))
        try:
            before = signs_of_life()
            until(lambda: signs_of_life() >= before + 2)
        finally:
            gate.write_bytes(b"")
        assert search.result() == [EXPECTED[2][:1]]
    assert len(fits_in(tmp_path / "log")) == 1


def test_a_killed_driver_leaves_nothing_behind_and_resumes(cluster, client, tmp_path):
    search = GatedSearch(tmp_path)
    with running(tmp_path, "run", search.spec, "--scheduler-file", cluster.file) as driver:
        finished = search.until_stalled(2)
        assert messages(client)
        assert descendants(driver) == []
        fit_processes = list(map(psutil.Process, search.stalled()))
        driver.kill()
    until_gone(fit_processes)
    until(lambda: not messages(client))
    search.gate.unlink()
    address = cluster.address.replace("://", "://someone:hunter2@")
    with running(tmp_path, "run", search.spec, "--scheduler", address, "--json") as driver:
        stdout, stderr = ending(driver, 0)
    search.check(summary := json.loads(stdout))
    assert (summary["pairs"]["reused"], search.fits()) == (finished, search.pairs)
    written = b"".join(path.read_bytes() for path in search.out.glob("*/*"))
    assert b"hunter2" not in written + stdout.encode() + stderr.encode()
