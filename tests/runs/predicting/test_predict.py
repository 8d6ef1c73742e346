import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import crossfold
from crossfold.errors import CrossfoldError, InputError
from crossfold.runs import predicting
from support.commands import crossfold as command


def people(n, seed):
    rng = np.random.default_rng(seed)
    age, town = rng.normal(40, 10, n).round(1), rng.choice(["Oslo", "Lima", "Pune"], n)
    bought = np.where(age + rng.normal(0, 5, n) + 9 * (town == "Lima") > 43, "yes", "=no")
    ids = [f"{i:04}" for i in rng.permutation(n)]
    return pd.DataFrame({"person_id": ids, "age": age, "town": town, "bought": bought})


def search(folder, path, **entries):
    data = {"path": str(path), **entries.pop("data", {})}
    return crossfold.run({"data": data, "cv": 2, **entries}, out=folder / "runs", n_jobs=1)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    people(80, 0).to_csv(folder / "people.csv", index=False)
    return search(folder, folder / "people.csv", data={"target": "bought"}, only=["linear"])


@pytest.fixture
def copied(run, tmp_path):
    return shutil.copytree(run.path, tmp_path / "copy")


@pytest.fixture
def new(tmp_path):
    frame = people(30, 1).drop(columns="bought")
    frame.loc[3, "town"] = "Nuuk"
    frame[["town", "person_id", "age"]].to_csv(tmp_path / "new.csv", index=False, sep=";")
    return frame


def test_command_matches_columns_by_name_and_keeps_ids_and_labels(run, new, tmp_path):
    printed = command(tmp_path, "predict", run.path, "new.csv", "--probabilities").stdout
    table = pd.read_csv(io.StringIO(printed), dtype={"person_id": str})
    assert list(table) == ["person_id", "prediction", "probability_=no", "probability_yes"]
    assert list(table.person_id) == list(new.person_id)
    assert list(table.prediction) == [p.replace("=", "'=") for p in run.model.predict(new)]
    np.testing.assert_allclose(table.iloc[:, 2:], run.model.predict_proba(new))


def test_parquet_output_and_a_failure_that_leaves_it_alone(run, new, tmp_path):
    command(tmp_path, "predict", run.path.parent, "new.csv", "-o", "out.parquet")
    new.drop(columns="age").to_csv(tmp_path / "bad.csv", index=False)
    failed = command(tmp_path, "predict", run.path, "bad.csv", "-o", "out.parquet", exit_code=2)
    assert "'age'" in failed.stderr
    written = pd.read_parquet(tmp_path / "out.parquet")
    assert list(written.prediction) == list(run.model.predict(new))


def test_the_input_is_never_overwritten(run, new, tmp_path):
    failed = command(tmp_path, "predict", run.path, "new.csv", "-o", "./new.csv", exit_code=2)
    assert "would replace" in failed.stderr


def test_a_frame_keeps_its_index_and_needs_no_id(run, new):
    frame = new[["age", "town"]].iloc[::-1]
    table = run.predict(frame)
    assert list(table) == ["row", "prediction"]
    assert table.index.equals(frame.index)
    assert list(table.prediction) == list(run.model.predict(frame))
    with pytest.raises(InputError, match=r"The DataFrame.*'town'"):
        run.predict(new[["age"]])


def test_large_inputs_give_the_same_through_dask_ml(run, new, tmp_path, monkeypatch):
    expected = run.predict(tmp_path / "new.csv", probabilities=True)
    monkeypatch.setattr(predicting, "PARTITION_ROWS", 4)
    monkeypatch.setattr(predicting, "SMALL_INPUT_ROWS", 4)
    pd.testing.assert_frame_equal(run.predict(tmp_path / "new.csv", probabilities=True), expected)
    assert "dask_ml" in sys.modules


def test_a_named_id_and_a_regressor(new, tmp_path):
    data = {"target": "age", "id": "PERSON_ID"}
    run = search(tmp_path, tmp_path / "new.csv", data=data, models=["Ridge"])
    assert list(run.predict(tmp_path / "new.csv").person_id) == list(new.person_id)
    with pytest.raises(InputError, match="gives no probabilities"):
        run.predict(new, probabilities=True)


@pytest.mark.parametrize("zipped", [False, True])
def test_a_model_trained_on_sparse_rows_is_given_sparse_rows(tmp_path, zipped):
    X = np.random.default_rng(0).normal(size=(60, 4)).round()
    dump_svmlight_file(X, X[:, 0] == X[:, 1], path := str(tmp_path / "rows.svm"))
    model = {"estimator": "XGBClassifier", "params": {"n_estimators": 5}}
    archive = shutil.make_archive(str(tmp_path / "rows"), "zip", tmp_path, "rows.svm")
    run = search(tmp_path, archive if zipped else path, models={"xgb": model})
    expected = run.model.predict_proba(load_svmlight_file(path)[0])
    np.testing.assert_allclose(run.predict(path, probabilities=True).iloc[:, 2:], expected)
    versions = json.loads((run.path / "model.json").read_text())["versions"]
    assert versions["xgboost"] == sys.modules["xgboost"].__version__


def test_the_model_predicts_without_crossfold(run, new, tmp_path):
    script = (
        "import sys, joblib, pandas; sys.modules.update(crossfold=None, crossfold_workers=None);"
        "print(*joblib.load(sys.argv[1]).predict(pandas.read_csv('new.csv', sep=';')))"
    )
    arguments = [sys.executable, "-c", script, run.path / "model.joblib"]
    printed = subprocess.check_output(arguments, cwd=tmp_path, text=True)
    assert printed.split() == list(run.model.predict(new))


def test_the_model_takes_iso_dates_as_text_and_guesses_no_others(tmp_path):
    days = pd.date_range("2021-01-01", periods=40)
    pd.DataFrame({"day": days, "y": days.day * 1.5}).to_csv(path := tmp_path / "a.csv", index=False)
    run = search(tmp_path, path, data={"target": "y"}, models=["Ridge"])
    np.testing.assert_allclose(run.model.predict(pd.read_csv(path)), run.predict(path).prediction)
    with pytest.raises(ValueError, match="03/04/2021"):
        run.model.predict(pd.DataFrame({"day": ["03/04/2021"]}))


def test_advice_names_no_option_of_a_spec(run, tmp_path):
    (tmp_path / "new.csv").write_text("age,town\n30,Oslo\nold,Lima\n")
    with pytest.raises(InputError, match=r"'old' on line 3\. Correct the cell, or empty it\.$"):
        run.predict(tmp_path / "new.csv")


def test_a_row_with_no_value_gets_no_prediction(run, new):
    table = run.predict(new.reindex([0, -1, 1]), probabilities=True)
    assert list(table.isna().all(axis=1)) == [False, True, False]
    assert run.predict(new.reindex([-1])).prediction.isna().all()


def test_other_versions_are_named(run, copied, new):
    needs = json.loads((copied / "model.json").read_text())
    needs["versions"]["sklearn"] = "0.1"
    (copied / "model.json").write_text(json.dumps(needs))
    with pytest.warns(UserWarning, match=r"saved with sklearn 0\.1 \(now "):
        crossfold.load(copied).predict(new)
    (copied / "model.joblib").write_bytes(b"\x80\x05broken")
    with pytest.raises(CrossfoldError, match=r"Cannot load.*sklearn 0\.1"):
        crossfold.load(copied).predict(new)


def test_a_run_with_no_model_says_so(copied, new):
    (copied / "model.joblib").unlink()
    with pytest.raises(InputError, match=r"has no model.*crossfold run"):
        crossfold.load(copied).predict(new)


def test_the_users_module_is_found_again_or_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (project := tmp_path / "project").mkdir()
    (project / "own_tree.py").write_text(
        "from sklearn.tree import DecisionTreeClassifier\nclass Own(DecisionTreeClassifier): pass\n"
    )
    (project / "s.yaml").write_text("data: {path: 'sklearn:iris'}\nmodels: ['own_tree:Own']\n")
    crossfold.run(project / "s.yaml", out=project / "runs", n_jobs=1)
    moved = project.rename(tmp_path / "moved")
    with (moved / "own_tree.py").open("a") as file:
        file.write("# Edited.\n")
    done = command(tmp_path, "predict", moved / "runs", "sklearn:iris")
    assert len(done.stdout.splitlines()) == 151
    assert "Warning: The model was saved with another text of the module 'own_tree'" in done.stderr
    (moved / "own_tree.py").unlink()
    failed = command(tmp_path, "predict", moved / "runs", "sklearn:iris", exit_code=1)
    assert "needs the module 'own_tree'" in failed.stderr
