"""However a run is stopped, the same command does only what is missing."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from crossfold.cluster.settings import cores
from support.commands import crossfold, summary_of
from support.searches_on_probes import GatedSearch
from support.waiting import descendants, ending, running, until_gone

WORKERS = min(2, cores())


def resume(search, finished):
    search.gate.unlink()
    summary = summary_of(search.folder, "run", search.spec)
    search.check(summary)
    assert summary["pairs"]["reused"] == finished
    assert search.fits() == search.pairs


def test_a_live_run_can_be_read_but_not_entered_and_survives_sigkill(tmp_path):
    search = GatedSearch(tmp_path)
    with running(tmp_path, "run", search.spec, "--workers", WORKERS) as driver:
        finished = search.until_stalled(WORKERS)
        family = descendants(driver)
        for process in [psutil.Process(driver.pid), *family]:
            assert process.net_connections("inet") == []
            assert [c for c in process.net_connections("unix") if c.laddr] == []
        shown = summary_of(tmp_path, "show")
        assert (shown["status"], shown["pairs"]["computed"]) == ("incomplete", finished)
        second = crossfold(tmp_path, "run", search.spec, exit_code=3)
        assert f"held by process {driver.pid}" in second.stderr
        driver.kill()
        until_gone(family)
    resume(search, finished)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_gives_a_partial_ranking(tmp_path, number):
    search = GatedSearch(tmp_path)
    arguments = ("run", search.spec, "--workers", WORKERS, "--json")
    with running(tmp_path, *arguments, process_group=0) as driver:
        finished = search.until_stalled(WORKERS)
        family = descendants(driver)
        os.killpg(driver.pid, number)  # As a terminal does.
        driver.wait(20)
        summary = json.loads(ending(driver, 128 + number)[0])
    until_gone(family)
    assert (summary["status"], summary["pairs"]["computed"]) == ("incomplete", finished)
    assert summary["best"]["mean"] > 0.5
    resume(search, finished)


def test_the_time_limit_stops_fits_that_never_end(tmp_path):
    search = GatedSearch(tmp_path)
    summary = summary_of(tmp_path, "run", search.spec, "--time-limit", "4s", exit_code=3)
    assert summary["status"] == "incomplete"
    search.gate.unlink()
    resumed = summary_of(tmp_path, "run", search.spec)
    search.check(resumed)
    assert resumed["pairs"]["reused"] == summary["pairs"]["computed"]


@pytest.mark.parametrize("victim", ["template", "fit process"])
def test_a_stray_kill_is_charged_to_no_candidate(tmp_path, victim):
    search = GatedSearch(tmp_path)
    with running(tmp_path, "run", search.spec, "--workers", 1, "--json") as driver:
        search.until_stalled()
        process = psutil.Process(search.stalled()[0])
        (process.parent() if victim == "template" else process).kill()
        until_gone([process])
        search.gate.unlink()
        search.check(json.loads(ending(driver, 0)[0]))
    assert search.fits() == search.pairs


def test_a_signal_that_lands_in_a_finaliser_still_stops_the_run():
    script = """
import os, signal, time
from crossfold.cli import Signalled, stopping_gently
class Unlucky:
    def __del__(self):
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(30)
try:
    with stopping_gently():
        Unlucky()
        time.sleep(30)
except Signalled as stop:
    raise SystemExit(stop.exit_code)
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=90).returncode == 143
