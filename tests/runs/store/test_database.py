"""The store's format, and what happens when its disk or its file goes wrong."""

import json
import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import crossfold
from crossfold.errors import CrossfoldError
from crossfold.runs.store.database import Database
from crossfold.runs.store.files import replacing
from support.commands import environment, summary_of
from support.searches_on_probes import GatedSearch, stored
from support.waiting import ending, running

VERSION_1 = Path(__file__).with_name("version-1.sqlite")
SPEC = {"data": {"path": "sklearn:iris"}, "models": {"m": {"estimator": "support.probes:Probe"}}}


def execute(path, statement, *values):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement, values).fetchall()


@pytest.fixture
def store(tmp_path):
    return crossfold.run(SPEC, out=tmp_path, n_jobs=1).path / "store.sqlite"


def test_a_store_of_version_1_can_be_read(tmp_path):
    """It holds trees of depth -1 (an error), 1 and 2 on three folds of iris."""
    path = shutil.copy(VERSION_1, tmp_path / "store.sqlite")
    run = crossfold.load(tmp_path)
    ranking = [(c["params"]["max_depth"], c["status"]) for c in run.summary["candidates"]]
    assert ranking == [(2, "ok"), (1, "ok"), (-1, "error")]
    assert run.summary["candidates"][1]["scores"]["accuracy"] == [0.66, 0.66, 0.66]
    with closing(Database(path)) as opened:
        [predictions] = opened.predictions(opened.candidates()[1].key, [0])
    assert {len(array) for array in predictions.values()} == {50}


def test_there_is_no_write_ahead_log_which_network_file_systems_lack(store):
    assert execute(store, "PRAGMA journal_mode") == [("delete",)]


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: execute(path, "PRAGMA user_version = 2"), "version 2.*Upgrade"),
        (lambda path: path.write_bytes(path.read_bytes()[:6000]), "is damaged"),
        (lambda path: path.write_bytes(b"not a database" * 100), "is damaged"),
    ],
    ids=["newer", "cut short", "overwritten"],
)
def test_a_store_that_cannot_be_used_is_left_as_it_is(store, tmp_path, harm, message):
    harm(store)
    content = store.read_bytes()
    with pytest.raises(CrossfoldError, match=message):
        crossfold.load(tmp_path)
    with pytest.raises(CrossfoldError, match=message):
        crossfold.run(SPEC, out=tmp_path, n_jobs=1)
    assert store.read_bytes() == content


def test_a_store_that_was_killed_at_birth_is_not_called_damaged(store, tmp_path):
    store.write_bytes(b"")
    (store.parent / "summary.json").unlink()
    with pytest.raises(CrossfoldError, match="not stored anything yet"):
        crossfold.load(tmp_path)
    assert crossfold.run(SPEC, out=tmp_path, n_jobs=1).status == "complete"


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_gives_a_message_and_destroys_nothing(tmp_path):
    search = GatedSearch(tmp_path)
    with running(tmp_path, "run", search.spec, "--workers", 1) as driver:
        finished = search.until_stalled()
        resource.prlimit(driver.pid, resource.RLIMIT_FSIZE, (4096, 4096))
        search.gate.unlink()
        assert "free space" in ending(driver, 1)[1]
    assert (kept := stored(search.out)) >= finished
    summary = summary_of(tmp_path, "run", search.spec)
    search.check(summary)
    assert summary["pairs"]["reused"] == kept


def test_a_file_appears_whole_or_not_at_all(tmp_path):
    (path := tmp_path / "file").write_text("old")
    with pytest.raises(CrossfoldError, match="No space"), replacing(path) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("file", "old")]


def test_show_neither_unpickles_nor_imports_what_a_run_names(store):
    (store.parent / "summary.json").unlink()
    script = """
import sys
sys.addaudithook(lambda event, what: event == "pickle.find_class" and sys.exit(f"Loaded {what}"))
from crossfold.cli import cli
cli(["show", "--json", sys.argv[1]], standalone_mode=False)
assert "support" not in sys.modules
"""
    printed = subprocess.check_output(
        [sys.executable, "-c", script, store.parent], env=environment()
    )
    assert json.loads(printed)["pairs"]["computed"] == 5
