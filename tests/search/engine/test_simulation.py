"""The benchmark that replays recorded fit times."""

from importlib import import_module
from pathlib import Path

import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def test_one_slot_takes_the_recorded_time_of_each_fold_and_the_refit(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")
    monkeypatch.setenv("CROSSFOLD_COMPILED_TREES", "never")
    simulation = import_module("simulation")
    monkeypatch.setattr(simulation, "LATENCY", 0.0)
    model = make_pipeline(StandardScaler(), RandomForestClassifier(random_state=0))
    grid = {"randomforestclassifier__n_estimators": [2, 3]}
    rows = make_classification(40, 4, random_state=0)
    search = import_module("searches.definition").Search(*rows, model, grid, cv=3)
    times = simulation.record(search)
    [fit] = times.fits
    folds, total = simulation.crossfold_seconds(simulation.problem_of(search), times, 1)
    assert folds == pytest.approx(3 * (times.steps[0][0] + sum(fit.seconds)))
    assert total == pytest.approx(folds + times.refit)
    theirs = simulation.scikit_learn_seconds(times, 3, 1)
    assert theirs == pytest.approx(3 * sum(times.plain) + times.plain_refit)
