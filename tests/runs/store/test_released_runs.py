"""Runs that 0.1.0 stored open whole and predict, and none of their scores is reused."""

import json
import pickle
import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest

import crossfold
from support.commands import crossfold as command
from support.commands import summary_of

RUN = Path("runs/loans-af657bf7bd")

# Whatever a saved model can name must stay at its import path.
SAVED_CLASSES = [
    "crossfold_workers.wrappers.EarlyStopping",
    "crossfold_workers.wrappers.EncodedLabels",
    "crossfold_workers.wrappers.Resampler",
    "crossfold_workers.wrappers.ResamplingPipeline",
    # A spec may name a search as its estimator, and users pickle fitted searches.
    "crossfold.api.racing.RacingSearchCV",
    "crossfold.api.searches.GridSearchCV",
    "crossfold.api.searches.RandomizedSearchCV",
]


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / "released-0.1.0", tmp_path / "it", symlinks=True)
    monkeypatch.chdir(tmp_path / "it")


@pytest.mark.parametrize("path", SAVED_CLASSES)
def test_a_pickle_finds_the_class(path):
    module, _, name = path.rpartition(".")
    assert hasattr(pickle.loads(f"c{module}\n{name}\n.".encode()), "get_params")


def test_a_run_of_the_command_line_opens_whole():
    stored = json.loads((RUN / "summary.json").read_text())
    run = crossfold.load("runs")
    assert stored["versions"]["crossfold"] == "0.1.0"
    del stored["run_dir"]
    for summary in (run.summary, summary_of(".", "show", "runs")):
        assert {key: summary[key] for key in stored} == stored
    results = pd.read_csv(RUN / "results.csv")
    pd.testing.assert_frame_equal(run.results[results.columns], results, check_dtype=False)
    pd.testing.assert_frame_equal(run.predictions, pd.read_csv(RUN / "predictions.csv"))
    assert "0.7778" in command(".", "runs", "runs").stdout
    (RUN / "report.html").unlink()
    command(".", "report", "runs")
    assert "0.7778" in (RUN / "report.html").read_text()


def test_its_model_predicts_what_it_did():
    assert b"crossfold_workers.wrappers" in (RUN / "model.joblib").read_bytes()
    command(".", "predict", "runs", "table.csv", "-o", "again.csv")
    then = pd.read_csv("predicted.csv")
    assert set(then["prediction"]) == {"yes", "no"}
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), then)


def test_a_search_opens_whole_and_lends_no_score():
    [old] = Path("searches").glob("*/store.sqlite")
    content, run = old.read_bytes(), crossfold.load("searches")
    assert run.summary["versions"]["crossfold"] == "0.1.0"
    assert "max_depth=3" in command(".", "show", "searches").stdout
    search = runpy.run_path("search.py")["search"]
    assert run.best["params"] == search.best_params_
    assert run.best["mean"] == pytest.approx(search.best_score_)
    assert old.read_bytes() == content
    [new] = set(Path("searches").glob("*/store.sqlite")) - {old}
    # Copied pairs would keep their times.
    assert set(run.results["fit_time"]).isdisjoint(crossfold.load(new.parent).results["fit_time"])
