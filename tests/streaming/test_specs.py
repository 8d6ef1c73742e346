import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import StratifiedKFold

import crossfold
from crossfold.data.memory import require_memory
from crossfold.errors import InputError
from support.commands import summary_of, write_spec
from support.streams import FEATURES, looped, looped_scores, scaled_sgd

SGD = {
    "estimator": "sklearn.linear_model.SGDClassifier",
    "params": {"loss": "log_loss"},
    "grid": {"alpha": [0.1]},
}
MODELS = {"sgd": {"steps": {"scale": "sklearn.preprocessing.StandardScaler", "model": SGD}}}


def spec_for(table, folder, data=(), **entries):
    path = folder / "table"
    path.mkdir(exist_ok=True)
    for number, start in ((2, 0), (10, 300)):
        table[start : start + 300].to_parquet(path / f"part-{number}.parquet", row_group_size=150)
    (path / "_SUCCESS").touch()
    given = {"path": str(path), "stream": True, "target": "label", "features": FEATURES}
    return {"data": given | dict(data), "models": MODELS, **entries}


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
        ({"test": {"path": "sklearn:iris"}}, "test set is Parquet"),
        ({"data": {"time": "amount"}}, "`time` does not work"),
        ({"data": {"path": "sklearn:iris"}}, "Only Parquet"),
    ],
)
def test_refusals(table, tmp_path, entries, message):
    with pytest.raises(InputError, match=message):
        crossfold.run(spec_for(table, tmp_path, **entries), out=tmp_path / "out", n_jobs=1)
    assert not (tmp_path / "out").exists()


def test_a_damaged_file_is_named(table, tmp_path):
    spec = spec_for(table, tmp_path)
    (tmp_path / "table" / "part-10.parquet").write_bytes(b"cut short")
    with pytest.raises(InputError, match="cannot be streamed"):
        crossfold.run(spec, out=tmp_path / "out", n_jobs=1)


def test_a_file_too_large_for_memory_points_to_streaming():
    with pytest.raises(InputError, match="`stream: true`"):
        require_memory(1e18)
