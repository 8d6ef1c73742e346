"""Workers and schedulers that come, go, freeze or differ."""

import json
import signal

import pytest
from distributed import Client

from crossfold.errors import CrossfoldError
from support.clusters import Cluster
from support.commands import crossfold
from support.probes import Probe
from support.searches_on_probes import GatedSearch, searched, stored
from support.waiting import SHORT_WAIT, descendants, ending, running, until_gone


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path) as cluster:
        yield cluster.start_scheduler()


def until_logged(driver, text):
    assert any(text in line for line in iter(driver.stderr.readline, ""))


def test_a_run_outlives_all_its_workers_and_then_its_scheduler(cluster, tmp_path):
    search, first = GatedSearch(tmp_path, allowed=5), cluster.start_worker()
    with running(tmp_path, "run", search.spec, "--scheduler", cluster.address, "--json") as driver:
        search.until_stalled(1)
        family = descendants(first)
        first.kill()
        until_gone(family)
        until_logged(driver, "No workers: waiting up to 60 s")

        search.gate.write_text("10")
        second = cluster.start_worker()
        assert search.until_stalled(2) == 10
        family = descendants(second)
        cluster.scheduler.kill()
        until_logged(driver, "No scheduler: waiting up to 60 s")
        until_gone(family)

        search.gate.unlink()
        cluster.start_scheduler(port=cluster.address.rpartition(":")[2])
        cluster.start_worker()
        summary = json.loads(ending(driver, 0)[0])
    search.check(summary)
    assert search.fits() == search.pairs


def test_a_newcomer_takes_over_from_a_frozen_worker(cluster, tmp_path):
    search, first = GatedSearch(tmp_path), cluster.start_worker()
    with running(tmp_path, "run", search.spec, "--scheduler", cluster.address, "--json") as driver:
        search.until_stalled(1)
        cluster.start_worker()
        search.until_stalled(2)
        for process in [first, *descendants(first)]:
            process.suspend()
        search.gate.unlink()
        search.check(json.loads(ending(driver, 0)[0]))


def test_a_frozen_scheduler_holds_up_neither_a_signal_nor_the_stated_wait(cluster, tmp_path):
    cluster.start_worker("--nthreads", 2)
    (a := tmp_path / "a").mkdir()
    (b := tmp_path / "b").mkdir()
    # The first stalls on its last pair, which leaves a thread for the second.
    searches = [GatedSearch(a, allowed=23), GatedSearch(b)]
    where = ("--scheduler", cluster.address)
    with running(a, "run", searches[0].spec, *where) as stopped:
        searches[0].until_stalled()
        with running(
            b, "run", searches[1].spec, *where, "--worker-wait", f"{SHORT_WAIT}s"
        ) as waiting:
            finished = searches[1].until_stalled()
            cluster.scheduler.suspend()
            stopped.send_signal(signal.SIGTERM)
            stopped.wait(20)
            ending(stopped, 143)
            assert f"No scheduler for {SHORT_WAIT} s" in ending(waiting, 3)[1]
    assert stored(searches[1].out) >= finished


def test_no_workers_then_one_of_another_version(cluster, tmp_path):
    run = ("run", GatedSearch(tmp_path).spec, "--scheduler", cluster.address)
    waited = crossfold(tmp_path, *run, "--worker-wait", f"{SHORT_WAIT}s", exit_code=3)
    assert f"No workers for {SHORT_WAIT} s" in waited.stderr

    (other := tmp_path / "other" / "scikit_learn-0.1.dist-info").mkdir(parents=True)
    (other / "METADATA").write_text("Name: scikit-learn\nVersion: 0.1\n")
    cluster.start_worker(PYTHONPATH=str(other.parent))
    refusal = crossfold(tmp_path, *run, exit_code=1).stderr
    assert "Worker tcp://127.0.0.1:" in refusal
    assert "scikit-learn 0.1 (driver: " in refusal
    assert not (tmp_path / "log").exists()


def test_a_scheduler_without_crossfold(tmp_path):
    (tmp_path / "without").mkdir()
    (tmp_path / "without" / "crossfold_workers.py").touch()
    with Cluster(tmp_path, PYTHONPATH=str(tmp_path / "without")) as cluster:
        cluster.start_scheduler().start_worker(PYTHONPATH="")
        with (
            Client(cluster.address) as client,
            pytest.raises(CrossfoldError, match="The scheduler"),
        ):
            searched(Probe(), {"value": [1]}, client=client)
