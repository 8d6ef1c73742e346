"""A complete run never changes, appears whole or not at all, and is what an output folder means."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_iris

import crossfold
from crossfold.cli import cli
from crossfold.cluster.backend import Backend
from crossfold.errors import CrossfoldError, IncompleteError, InputError
from crossfold.runs.attempts import RunOptions
from crossfold.runs.preparation import prepare
from crossfold.runs.report import page
from crossfold.runs.running import run_prepared
from crossfold.spec.reading import read_spec
from support.commands import environment
from support.waiting import until

IRIS = load_iris(as_frame=True).frame
FILES = {"model.joblib", "model.json", "predictions.csv", "report.html", "results.csv"}
FILES |= {"store.sqlite", "summary.json"}


def spec(*values, data=None, **entries):
    model = {"estimator": "support.fickle:Fickle", "grid": {"value": list(values or (1, 3))}}
    cv = {"kind": "stratified-kfold", "n_splits": 2}
    return {"data": data or {"path": "sklearn:iris"}, "cv": cv, "models": {"m": model}, **entries}


def run(search=None, **options):
    return crossfold.run(search or spec(), out="out", n_jobs=1, **options)


def gated(search, min_score):
    backend = Backend(this_process=True)
    options = RunOptions(Path("out"), backend, min_score=min_score)
    return run_prepared(prepare(read_spec(search)), options, lambda *_: None)


def state(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


def folders():
    return sorted(store.parent.name for store in Path("out").glob("*-*/store.sqlite"))


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def published():
    """A run that the stump won, since the better candidate failed. That one would now succeed."""
    Path("fail-3").touch()
    first = run()
    Path("fail-3").unlink()
    assert first.best["params"] == {"value": 1}
    before = state(first.path)
    yield first
    assert state(first.path) == before


def test_a_rerun_with_nothing_to_do_writes_no_run(published):
    again = run()
    assert (again.path, again.summary["pairs"]["computed"]) == (published.path, 0)
    assert gated(spec(), min_score=1).rejection
    assert CliRunner().invoke(cli, ["report", "out"]).exit_code == 0
    assert folders() == [published.path.name]


def test_a_retry_continues_in_another_folder_and_a_failed_refit_publishes_nothing(published):
    Path("fail-refit").touch()
    with pytest.raises(CrossfoldError, match="Refitting the winner failed"):
        run(retry_failed=True)
    current = crossfold.load("out")
    assert (current.summary, current.model.value) == (published.summary, 1)
    Path("fail-refit").unlink()
    retried = run(retry_failed=True)
    assert (retried.summary["pairs"]["computed"], crossfold.load("out").model.value) == (0, 3)
    assert run(retry_failed=True).path == retried.path
    assert folders() == [published.path.name, f"{published.path.name}.2"]
    assert current.path == published.path


def test_a_run_under_its_gate_is_shown_but_never_predicts_for_the_output_folder():
    rejected = Path(gated(spec(1), min_score=0.8).summary.run_dir)
    refused = CliRunner().invoke(cli, ["predict", "out", "sklearn:iris"])
    assert refused.exit_code == 2
    with pytest.raises(InputError, match=f"No run is published in out.*folder: {rejected}$"):
        crossfold.load("out").predict(IRIS)
    assert crossfold.load(rejected).model.value == 1

    assert not gated(spec(3), min_score=0.8).rejection
    assert gated(spec(1), min_score=0.8).rejection
    assert crossfold.load("out").model.value == 3
    predicted = CliRunner().invoke(cli, ["predict", "out", "sklearn:iris"]).stdout
    assert {line[-1] for line in predicted.splitlines()[1:]} == set("012")  # A stump gives two.
    shown = json.loads(CliRunner().invoke(cli, ["show", "out", "--json"]).stdout)
    assert Path(shown["run_dir"]) == rejected

    assert not gated(spec(1), min_score=0.5).rejection
    assert crossfold.load("out").path == rejected


def test_an_unfinished_summary_never_gets_the_model_that_came_later():
    stopped = run(time_limit=1e-6)
    assert (stopped.status, run().path) == ("incomplete", stopped.path)
    for name in ("model", "predictions"):
        with pytest.raises(InputError, match=f"has no {name}. It is not finished"):
            getattr(stopped, name)


def test_a_continuing_run_is_held_while_the_published_one_serves(published):
    Path("wait").touch()
    with ThreadPoolExecutor(1) as thread:
        retry = thread.submit(run, retry_failed=True)
        try:
            until(Path("waiting").exists)
            with pytest.raises(IncompleteError, match=rf"\.2 is held by process {os.getpid()}"):
                run()
            assert crossfold.load("out").model.value == 1
        finally:
            Path("wait").unlink()
    assert retry.result().summary["pairs"] == {"total": 4, "computed": 2, "reused": 2, "failed": 0}


def test_a_report_begun_before_the_end_does_not_replace_the_final_one(monkeypatch):
    folder, read, has_read = run(time_limit=1e-6).path, page.read_summary, Event()

    def slowly(folder):
        summary = read(folder)
        has_read.set()
        until((folder / "model.joblib").exists)
        Event().wait(0.5)  # Time for the run to end, if nothing held it back.
        return summary

    monkeypatch.setattr(page, "read_summary", slowly)
    with ThreadPoolExecutor(1) as thread:
        report = thread.submit(page.current_report, folder)
        assert has_read.wait(60)
        run()
        complete = state(folder)
    assert state(report.result().parent) == complete


KILLED_AT_EACH_RENAME = """
import itertools, json, os, shutil, signal, sys
import crossfold

def run(out):
    crossfold.run(json.loads(sys.argv[1]), out=out, n_jobs=1, retry_failed=True)

run(shutil.copytree("out", "imports", symlinks=True))
for moment in itertools.count():
    out, renames = shutil.copytree("out", f"killed-{moment}", symlinks=True), itertools.count()
    if not os.fork():
        def kill(event, arguments):
            if event == "os.rename" and next(renames) == moment:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(kill)
        run(out)
        os._exit(0)
    ending = os.waitstatus_to_exitcode(os.wait()[1])
    print(ending)
    if ending != -signal.SIGKILL:
        break
"""


def test_a_kill_before_any_file_appears_leaves_a_whole_run_or_one_to_resume():
    grid = {"fault": [None, "raise"]}
    search = spec(models={"m": {"estimator": "support.probes:Probe", "grid": grid}})
    first = run(search).path.name
    before = state(Path("out", first))
    command = [sys.executable, "-c", KILLED_AT_EACH_RENAME, json.dumps(search)]
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    *kills, last = map(int, subprocess.check_output(command, env=environment(**threads)).split())
    assert (set(kills), last) == ({-signal.SIGKILL}, 0)
    assert len(kills) >= len(FILES)
    for out in (Path(f"killed-{moment}") for moment in range(len(kills))):
        assert crossfold.load(out).path == out / first
        second = out / f"{first}.2"
        complete = (second / "summary.json").exists() and state(second)
        begun = second.exists()
        resumed = crossfold.run(search, out=out, n_jobs=1)
        assert resumed.path == crossfold.load(out).path == (second if begun else out / first)
        assert resumed.summary["pairs"]["computed"] == 0
        assert {name for name in state(resumed.path) if not name.endswith(".lock")} == FILES
        assert "not finished" not in (resumed.path / "report.html").read_text("utf-8")
        assert not complete or state(second) == complete
        assert state(out / first) == before


TABLE = IRIS.assign(key=[f"a{row}" for row in range(len(IRIS))])
DATA = {"path": "rows.csv", "target": -2, "id": -1}


@pytest.mark.parametrize(
    ("table", "written", "expected"),
    [
        (TABLE.assign(key="b" + TABLE.key), lambda run: run.predictions.id[0], "ba0"),
        (TABLE.rename(columns={"key": "k"}), lambda run: run.predict("rows.csv").columns[0], "k"),
        (TABLE.rename(columns={"target": "t"}), lambda run: run.summary["data"]["target"], "t"),
    ],
    ids=["ids", "id's name", "target's name"],
)
def test_what_changes_the_files_but_no_fit_makes_a_new_run_of_reused_fits(table, written, expected):
    TABLE.to_csv("rows.csv", index=False)
    first = run(spec(data=DATA))
    before = state(first.path)
    table.to_csv("rows.csv", index=False)
    assert run(spec(data=DATA)).summary["pairs"]["computed"] == 0
    assert written(crossfold.load("out")) == expected
    assert state(first.path) == before


def test_row_numbers_follow_the_file_where_the_features_are_a_matrix():
    def rows(unlabelled):
        X, y = IRIS.iloc[:, :4].to_numpy(), IRIS.target.to_numpy(float)
        at = len(y) if unlabelled == "last" else 0
        np.savez("rows.npz", X=np.insert(X, at, 0, axis=0), y=np.insert(y, at, np.nan))
        return list(run(spec(data={"path": "rows.npz"})).predictions.row)

    assert [rows("last"), rows("first")] == [list(range(150)), list(range(1, 151))]


def test_a_copy_that_made_latest_a_folder_still_predicts(published):
    assert crossfold.load(shutil.copytree("out", "copy")).model.value == 1


def test_a_folder_of_the_first_release_gives_no_scores():
    (run(spec(1)).path / ".holder").touch()
    assert run(spec(1, 3)).summary["pairs"]["reused"] == 0
