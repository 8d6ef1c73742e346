import json
import warnings
from dataclasses import asdict
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from sklearn.dummy import DummyClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, StratifiedKFold

import crossfold
from crossfold.cli import cli
from crossfold.data.memory import require_memory
from crossfold.errors import InputError
from crossfold.search.statistics.correction import corrected_estimate
from crossfold_workers.job import Fold, Metric
from support.commands import summary_of, write_spec
from support.streams import FEATURES, MODELS, SGD, looped, looped_scores, scaled_sgd, spec_for


def test_the_command_line_equals_a_plain_loop_and_resumes(table, tmp_path):
    cv = {"n_splits": 3, "shuffle": False}
    spec = spec_for(table, tmp_path, {"weights": "weight"}, cv=cv, scoring="roc_auc")
    path = write_spec(tmp_path, **spec)
    summary = summary_of(tmp_path, "run", path)
    X, y, weights = table[FEATURES], table.label, table.weight.to_numpy()
    splits, model = StratifiedKFold(3).split(X, y), scaled_sgd(alpha=0.1)
    expected = looped_scores(model, X, y, splits, 150, "roc_auc", weights)
    assert_allclose(summary["candidates"][0]["scores"]["roc_auc"], expected)
    assert summary["data"]["rows"] == 600
    warnings.resetwarnings()  # As in the command's process. Filters that raise prevent reuse.
    again = crossfold.run(path, out=tmp_path / "crossfold-runs")
    assert again.summary["pairs"] == {"total": 3, "computed": 0, "reused": 3, "failed": 0}
    winner = looped(model, X, y, np.arange(600), 150, weights)
    assert_allclose(again.model.predict_proba(X), winner.predict_proba(X))
    spec_for(table.assign(a=-table.a), tmp_path)
    changed = crossfold.run(path, out=tmp_path / "crossfold-runs", n_jobs=1)
    assert changed.summary["pairs"]["reused"] == 0


def test_folders_by_key_groups_and_a_class_that_the_first_file_lacks(table, tmp_path):
    table = table.assign(label=table.label.where(table.index > 5), year=table.index % 2 + 2020)
    table.loc[(table.year == 2021) & (table.shop < 10), "label"] = "maybe"
    table.to_parquet(tmp_path / "table", partition_cols=["year"])
    data = {"path": str(tmp_path / "table"), "stream": True, "target": "label", "groups": "shop"}
    run = crossfold.run({"data": data, "models": MODELS, "cv": 2}, out=tmp_path / "out", n_jobs=1)
    assert run.summary["data"]["rows"] == table.label.count()
    assert run.summary["scheme"].startswith("2-fold by group")
    assert list(run.model.classes_) == ["maybe", "no", "yes"]
    assert "year" in run.model.feature_names_in_
    assert len(run.predict(table)) == 600


def test_quantities_that_begin_with_one_value(table, tmp_path):
    table = table.assign(label=table.amount.where(table.index >= 300, 0.0), b=0.0, c=0.0)
    spec = spec_for(table, tmp_path, models={"sgd": "sklearn.linear_model.SGDRegressor"}, cv=2)
    assert crossfold.run(spec, out=tmp_path / "out", n_jobs=1).summary["metric"] == "r2"


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"models": ["forest"]}, "RandomForestClassifier cannot stream"),
        ({"models": {}}, "default models cannot stream"),
        ({"models": {"sgd": SGD | {"scale": True}}}, "Nor can the encoding"),
        ({"cv": "leave-one-out"}, "leave-one-out cannot stream"),
        ({"cv": "kfold", "data": {"groups": "shop"}}, "group"),
        ({"search": "race"}, "race search cannot stream"),
        ({"search": "halving"}, "halving search cannot stream"),
        ({"search": "tpe"}, "tpe search cannot stream"),
        ({"nested": 3}, "`nested` does not work"),
        ({"cv": {"column": "shop"}}, "`column` does not work"),
        ({"models": {"sgd": SGD | {"threads": 2}}}, "`threads` of its own"),
        ({"models": {"sgd": SGD | {"params": {}}}, "scoring": "neg_log_loss"}, "predict_proba"),
        ({"test": {"size": 598}}, "the test set leaves 2"),
        (
            {"test": {"path": "absent.parquet"}},
            r"\(FileNotFoundError: .*test set is Parquet",
        ),
        ({"data": {"time": "amount"}}, "`time` does not work"),
        ({"data": {"path": "sklearn:iris"}}, "Only Parquet"),
    ],
)
def test_refusals(table, tmp_path, entries, message):
    with pytest.raises(InputError, match=message):
        crossfold.run(spec_for(table, tmp_path, **entries), out=tmp_path / "out", n_jobs=1)
    assert not (tmp_path / "out").exists()


def test_a_sentinel_stops_a_stream_unless_it_is_kept(table, tmp_path):
    table = table.assign(b=table.b.mask(table.index < 2, -999))
    with pytest.raises(InputError, match="-999 seems to stand for a gap in 'b'"):
        crossfold.run(spec_for(table, tmp_path), out=tmp_path / "out", n_jobs=1)
    spec = spec_for(table, tmp_path, {"types": {"b": "number"}}, cv=2)
    run = crossfold.run(spec, out=tmp_path / "out", n_jobs=1)
    assert run.summary["data"]["spelling"]["sentinels"] == {}


def test_a_damaged_file_is_named(table, tmp_path):
    spec = spec_for(table, tmp_path)
    (tmp_path / "table" / "part-10.parquet").write_bytes(b"cut short")
    with pytest.raises(InputError, match="cannot be streamed"):
        crossfold.run(spec, out=tmp_path / "out", n_jobs=1)


def test_a_file_too_large_for_memory_points_to_streaming():
    with pytest.raises(InputError, match="`stream: true`"):
        require_memory(1e18)


def test_a_test_file_and_the_baseline_with_weights(table, tmp_path):
    X, y, weights = table[FEATURES], table.label, table.weight.to_numpy()
    test = table[::3].assign(a=lambda rows: rows.a + 1)
    test.to_parquet(tmp_path / "test.parquet", row_group_size=70)
    entries = {"cv": {"n_splits": 3, "shuffle": False}, "scoring": ["neg_log_loss", "accuracy"]}
    entries["test"] = {"path": str(tmp_path / "test.parquet")}
    spec = spec_for(table, tmp_path, {"weights": "weight"}, **entries)
    summary = crossfold.run(spec, out=tmp_path / "out", n_jobs=1).summary
    winner = looped(scaled_sgd(alpha=0.1), X, y, np.arange(600), 150, weights)
    for name in entries["scoring"]:
        scorer = get_scorer(name)
        expected = scorer(winner, test[FEATURES], test.label, sample_weight=test.weight)
        assert summary["test"][name] == pytest.approx(expected)
        baseline = [
            scorer(DummyClassifier().fit(a, y[a], weights[a]), b, y[b], sample_weight=weights[b])
            for a, b in StratifiedKFold(3).split(X, y)
        ]
        assert summary["baseline"][name] == pytest.approx(np.mean(baseline))
    assert summary["estimate"] is None
    assert "needs 5 or more folds" in " ".join(summary["warnings"])
    test[:50].to_parquet(tmp_path / "test.parquet")
    again = crossfold.run(spec, out=tmp_path / "out", n_jobs=1).summary
    assert (again["pairs"]["reused"], again["test"] == summary["test"]) == (3, False)
    test.assign(label="oui").to_parquet(tmp_path / "test.parquet")
    with pytest.raises(InputError, match="none of the training labels"):
        crossfold.run(spec, out=tmp_path / "out", n_jobs=1)
    spec["test"] = {"path": str(tmp_path / "table" / "part-2.parquet")}
    with pytest.raises(InputError, match="part of the training data"):
        crossfold.run(spec, out=tmp_path / "out", n_jobs=1)


def test_the_estimate_is_that_of_the_fold_scores_and_select_applies(table, tmp_path):
    model = SGD | {"grid": {"alpha": [0.01, 0.02, 0.05, 0.1]}}
    spec = spec_for(table.assign(b=table.b / 10, c=table.c / 100), tmp_path, models={"m": model})
    summary = crossfold.run(spec | {"scoring": "accuracy"}, out=tmp_path / "o", n_jobs=1).summary
    scores = np.array([each["scores"]["accuracy"] for each in summary["candidates"]])
    folds = [Fold.of(*sides, 600) for sides in KFold(5).split(table)]
    metric, y = Metric("accuracy", None, "accuracy"), table.label.to_numpy()
    expected = asdict(
        corrected_estimate(scores, None, metric=metric, y=y, classes=None, folds=folds)
    )
    assert summary["estimate"] == pytest.approx(expected, abs=0.01)
    assert summary["estimate"]["value"] < summary["best"]["mean"]
    spec |= {"scoring": "accuracy", "select": "one-standard-error", "simplest": "-alpha"}
    simpler = crossfold.run(spec, out=tmp_path / "o", n_jobs=1).summary["best"]
    assert simpler["params"]["alpha"] > summary["best"]["params"]["alpha"]


def test_a_negative_weight_past_the_first_rows(table, tmp_path):
    table.loc[599, "weight"] = -1
    with pytest.raises(InputError, match="negative"):
        crossfold.run(spec_for(table, tmp_path, {"weights": "weight"}), out=tmp_path, n_jobs=1)


def test_the_other_commands(table, tmp_path, monkeypatch):
    def printed(*arguments, exit_code=0):
        result = CliRunner().invoke(cli, arguments)
        assert result.exit_code == exit_code, result.output
        return result.stdout if not exit_code else result.output

    monkeypatch.chdir(tmp_path)
    spec = spec_for(table, tmp_path, test={"size": 100}, search={"kind": "random", "n_iter": 2})
    arguments = [str(write_spec(tmp_path, **spec)), "--param", "alpha=0.1,1,10"]
    plan = json.loads(printed("plan", *arguments, "--json"))
    assert (plan["passes"], plan["partitions"], plan["pairs"], "tasks" in plan) == (3, 4, 10, False)
    assert "3 or more over 4 partitions" in printed("plan", *arguments)
    assert "fit timeout" in printed("run", *arguments, "--fit-timeout", "9s", exit_code=2)
    unshared = json.loads(printed("run", *arguments, "--no-share", "--json"))
    run = json.loads(printed("run", *arguments, "--time-limit", "1h", "--json"))
    assert run["savings"] == plan["savings"] != unshared["savings"]
    assert (run["best"], run["test"]) == (unshared["best"], unshared["test"])
    page = Path(printed("report").strip()).read_text("utf-8")
    assert "worker slot" not in page
    for figure in (run["estimate"]["low"], *run["test"].values(), *run["baseline"].values()):
        assert f"{figure:.4f}" in printed("show")
        assert f"{figure:.4f}" in page
    assert f"{run['best']['mean']:.4f}" in printed("runs")
    printed("predict", run["run_dir"], "table", "-o", "predicted.csv")
    model = joblib.load(Path(run["run_dir"], "model.joblib"))
    assert (
        pd.read_csv("predicted.csv").prediction.tolist() == model.predict(table[FEATURES]).tolist()
    )
