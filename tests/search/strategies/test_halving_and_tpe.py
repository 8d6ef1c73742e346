import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import crossfold
from crossfold.errors import InputError
from crossfold.runs.preparation import prepare
from crossfold.spec.reading import read_spec
from support.probes import fits_in
from support.strategies import TREES, having, search, write_table


def test_smaller_training_sets_are_nested_and_keep_a_rare_class(tmp_path):
    data = write_table(tmp_path, 2500, weights=[0.999])
    prepared = prepare(read_spec({"data": data, "search": "halving", "models": TREES}))
    folds, y = prepared.problem.job.folds, prepared.data.y
    ninth, third = (folds[at] for at in prepared.problem.start().extra_folds)
    assert set(ninth.train) < set(third.train) < set(folds[0].train)
    assert len(ninth.train) == pytest.approx(2000 / 9, abs=12)
    assert y[ninth.train].sum() == min(10, y[folds[0].train].sum())


def test_losers_never_see_all_rows(tmp_path):
    log = tmp_path / "fits"
    probe = {"estimator": "support.probes:Probe", "params": {"log": str(log)}}
    search(tmp_path, "halving", models={"probe": probe | {"grid": {"value": [1, 5, 6]}}})
    assert [int(rows) < 300 for _, value, rows, _ in fits_in(log) if value == "1"] == [True]


def test_failing_on_few_rows_is_no_failure(tmp_path):
    near = {"estimator": "KNeighborsClassifier", "grid": {"n_neighbors": [5, 400]}}
    found = search(tmp_path, "halving", models={"near": near})
    assert not having(found, "error")
    assert all(each["scores"]["accuracy"][0] for each in found["candidates"])
    [failure] = found["failures"]
    assert failure["params"] == {"n_neighbors": 400}
    assert failure["pairs"] == 1


class FailsOnManyRows(DecisionTreeClassifier):
    def fit(self, X, y):
        if self.max_depth > 5 and len(y) > 500:
            raise ValueError("asked to fail")
        return super().fit(X, y)


def test_losers_of_a_heat_return_when_its_leader_fails_at_full_size(tmp_path):
    # The neighbours fail in the rung, so they go on, and finish with a poor score.
    near = {"estimator": "KNeighborsClassifier", "grid": {"n_neighbors": [700]}}
    trees = {"estimator": f"{__name__}:FailsOnManyRows", "grid": {"max_depth": [1, 7]}}
    found = search(tmp_path, "halving", models={"near": near, "trees": trees})
    assert found["best"]["params"] == {"max_depth": 1}


@pytest.mark.parametrize("resource", ["rows", "max_leaf_nodes"])
def test_show_counts_the_heats_and_lists_every_candidate(tmp_path, resource):
    models = {"tree": {**TREES["tree"], "params": {"max_leaf_nodes": 60}}}
    kind = {"kind": "halving", "resource": resource}
    final = search(tmp_path, kind, models=models)
    Path(final["run_dir"], "summary.json").unlink()
    stored = crossfold.load(tmp_path / "runs").summary
    assert stored["pairs"] == final["pairs"]
    assert len(having(stored, "dropped")) == len(having(final, "dropped")) > 6


def test_epochs_as_the_resource(tmp_path):
    sgd = {"estimator": "SGDClassifier", "params": {"max_iter": 90, "tol": None}}
    steps = {"scale": "StandardScaler", "model": sgd | {"grid": {"alpha": [0.01, 1e3, 1e4]}}}
    kind = {"kind": "halving", "resource": "max_iter"}
    found = search(tmp_path, kind, models={"sgd": {"steps": steps}})
    assert found["best"]["params"] == {"model__alpha": 0.01}
    assert [None] * 5 in [each["scores"]["accuracy"] for each in having(found, "dropped")]


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ({"kind": "halving", "resource": "max_dept"}, "Did you mean 'max_depth'"),
        ({"kind": "race", "resource": "max_depth"}, "set kind: halving"),
        ({"kind": "race", "batch": 3}, "set kind: tpe"),
        ("tpe", "pip install optuna"),
    ],
)
def test_refusals(tmp_path, monkeypatch, kind, message):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(InputError, match=message):
        search(tmp_path, kind)


def test_tpe_homes_in_on_the_better_model_and_range(tmp_path):
    models = {
        "dummy": {"estimator": "DummyClassifier", "grid": {"random_state": {"integer": [0, 999]}}},
        "tree": {
            "estimator": "DecisionTreeClassifier",
            "grid": {"ccp_alpha": {"log": [1e-3, 1e3]}},
        },
    }
    found = search(tmp_path, {"kind": "tpe", "n_iter": 40, "batch": 4}, models=models)
    alphas = np.array([each["params"].get("ccp_alpha", np.inf) for each in found["candidates"]])
    assert len({str(each["params"]) for each in found["candidates"]}) == 40
    assert (alphas < 0.1).sum() > 15  # At random, about 7.
    assert found["estimate"] is None


@pytest.mark.parametrize("depths", [[1, 1, 5], list(range(1, 25))])
def test_tpe_tries_each_point_of_a_small_grid_once(tmp_path, depths):
    models = {"DecisionTreeClassifier": {"grid": {"max_depth": depths}}}
    found = search(tmp_path, {"kind": "tpe", "batch": 24}, models=models)
    assert sorted(each["params"]["max_depth"] for each in found["candidates"]) == sorted({*depths})
