"""What the defaults do about leaks, from the command line to predictions."""

import gc
import json
import pickle
import shlex
import weakref

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.model_selection import GroupKFold, KFold
from sklearn.tree import DecisionTreeRegressor

import crossfold
from crossfold.cli import cli
from crossfold.errors import InputError
from crossfold.runs.preparation import split_data
from crossfold.spec.reading import read_spec

N = 200
rng = np.random.default_rng(0)
ROWS, WHO = np.arange(N), np.arange(N) // 5
PLAIN = pd.DataFrame(rng.normal(size=(N, 3)).round(3), columns=["a", "b", "y"])
PEOPLE = (PLAIN / 50 + rng.normal(size=(N, 3))[WHO]).assign(who=WHO)
TABLES = {
    "groups": (PEOPLE, "who"),
    "time": (PLAIN.assign(y=PLAIN.y.cumsum(), day=pd.date_range("2020", periods=N)), "day"),
    "copies": (PLAIN.iloc[ROWS % 70], None),
    "id": (PLAIN.sort_values("y").assign(number=ROWS + 5000), "number"),
    "giveaway": (PLAIN.assign(**{"it's: 1": PLAIN.y * 2}), "it's: 1"),
}
DATA = {"path": "t.csv", "target": "y"}
FILE = ["t.csv", "--target", "y", "--model", "DecisionTreeRegressor"]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*arguments):
    result = CliRunner().invoke(cli, arguments)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def splits_of(table, data=(), **entries):
    table.to_csv("t.csv", index=False)
    return split_data(read_spec({"data": DATA | dict(data), **entries}).spec)


@pytest.mark.parametrize("case", TABLES)
def test_the_default_is_safe_and_undo_reverses_it(case, tmp_path):
    table, column = TABLES[case]
    table.to_csv("t.csv", index=False)
    safe = crossfold.run({"data": DATA, "only": FILE[-1]}, out="crossfold-runs", n_jobs=1).summary
    [safeguard] = safe["safeguards"]
    assert safeguard["kind"] == ("left-out" if case in ("id", "giveaway") else case)
    assert (safeguard["column"], safe["doubts"]) == (column, [])
    assert safe["best"]["mean"] < 0.1

    assert len(crossfold.load("crossfold-runs").model.predict(table.drop(columns="y"))) == N
    table[["a", "b"]].to_csv("new.csv", index=False)
    assert len(command("predict", "crossfold-runs", "new.csv").splitlines()) == N + 1

    (tmp_path / "search.yaml").write_text(command("init", *FILE))
    assert safeguard["undo"] in " ".join((tmp_path / "search.yaml").read_text().split("\n# "))
    for other in (["plan", *FILE], ["folds", *FILE], ["plan", "search.yaml"]):
        # The printed spec names the id as such.
        if case != "id" or other[1] != "search.yaml":
            assert command(*other, "--json")["safeguards"] == [safeguard]

    (tmp_path / "undone.yaml").write_text(command("init", *FILE, *shlex.split(safeguard["undo"])))
    undone = crossfold.run("undone.yaml", n_jobs=1).summary
    assert (undone["safeguards"], len(undone["doubts"])) == ([], 1)
    assert undone["best"]["mean"] > 0.6


@pytest.mark.parametrize("case", ["groups", "time", "copies"])
def test_the_test_set_and_nested_folds_obey(case):
    table, column = TABLES[case]
    splits = splits_of(table, test={"size": 0.2}, nested=3, cv=3, seed=7)
    key = table[column or "a"].to_numpy()
    inner = [fold for outer in splits.outer for fold in (outer.fold, *outer.inner)]
    rows = splits.train.rows
    pairs = [(rows[fold.train], rows[fold.test]) for fold in [*splits.folds, *inner]]
    for train, test in [*pairs, (rows, splits.test.rows)]:
        assert set(key[train]).isdisjoint(key[test])
        assert case != "time" or key[train].max() < key[test].min()
    assert list(splits.train.X) == list(splits.test.X) == ["a", "b"]


@pytest.mark.parametrize("data", [{"drop": "who"}, {"features": ["a", "b"]}, {"id": "who"}])
def test_dropping_the_column_does_not_hide_the_groups(data):
    assert [each["column"] for each in splits_of(PEOPLE, data).safeguards] == ["who"]


def test_chosen_folds_that_do_not_leak_raise_no_doubt():
    for splits in (
        splits_of(PEOPLE.assign(pair=WHO % 20), {"groups": "who"}),
        splits_of(TABLES["time"][0], {"time": "day"}),
        splits_of(TABLES["time"][0], cv="time-series"),
    ):
        assert splits.safeguards == splits.doubts == ()


def test_folds_that_a_safeguard_makes_impossible_say_why():
    with pytest.raises(InputError, match=r"same 'who'.*--cv kfold"):
        splits_of(PEOPLE, cv=50)


@pytest.mark.parametrize(
    ("columns", "stays"), [(["a", "leak"], True), ([0, 2], True), (["a"], False)]
)
def test_a_column_that_the_pipeline_needs_stays_and_is_doubted(columns, stays):
    pick = {"transformers": [["leak", "passthrough", columns]]}
    steps = {"pick": {"estimator": "ColumnTransformer", "params": pick}, "model": "Ridge"}
    PLAIN.assign(leak=PLAIN.y * 2).to_csv("t.csv", index=False)
    summary = crossfold.run({"data": DATA, "models": {"m": {"steps": steps}}}, n_jobs=1).summary
    assert (len(summary["doubts"]), len(summary["safeguards"])) == (stays, not stays)
    assert (summary["best"]["mean"] > 0.9) == stays


def test_the_last_feature_stays_and_is_doubted():
    splits = splits_of(PLAIN[["y"]].assign(leak=PLAIN.y * 2))
    assert (splits.safeguards, len(splits.doubts)) == ((), 1)


def test_a_test_file_gets_the_same_columns_and_its_copies_are_doubted():
    table = TABLES["giveaway"][0]
    table[150:].to_csv("test.csv", index=False)
    splits = splits_of(table[:150], test={"path": "test.csv"})
    assert (list(splits.test.X), splits.doubts) == (["a", "b"], ())
    [doubt] = splits_of(table, test={"path": "test.csv"}).doubts
    assert "100% of the test file's rows" in doubt


def test_a_column_of_an_array_is_left_out_and_can_be_kept():
    np.savez("t.npz", X=PLAIN[["a", "y", "b"]].to_numpy(), y=PLAIN.y.to_numpy())
    plan = ("plan", "t.npz", "--model", "Ridge", "--json")
    planned = command(*plan)
    assert list(planned["data"]["dtypes"]) == ["column_0", "column_2"]
    assert command(*plan, *shlex.split(planned["safeguards"][0]["undo"]))["data"]["features"] == 3


@pytest.mark.parametrize(("options", "label"), [([], "Safeguard"), (["--cv", "kfold"], "Doubt")])
def test_a_run_tells_of_a_leak_before_any_score(options, label):
    PEOPLE.to_csv("t.csv", index=False)
    result = CliRunner().invoke(cli, ["run", *FILE, "--workers", "1", *options])
    for told in (result.stderr, result.stdout):
        assert told.splitlines()[1].startswith(f"{label}: Rows with the same 'who'")


@pytest.mark.parametrize("role", ["groups", "time"])
def test_boosting_takes_a_column_that_one_training_fold_lacks(role):
    key = np.random.default_rng(0).permutation(np.minimum(WHO, 15))
    table = PLAIN.assign(key=key, late=PLAIN.a.where(key == 15))
    table.assign(key=key if role == "groups" else ROWS + 1000 * key).to_csv("t.csv", index=False)
    boosting = {"grid": {"max_iter": [2]}}
    spec = {"data": DATA | {role: "key"}, "cv": 3, "models": {"boosting": boosting}}
    assert crossfold.run(spec, n_jobs=1).summary["pairs"]["failed"] == 0


def test_a_search_class_holds_no_large_data_and_outlasts_changes_to_small(monkeypatch):
    def fitted(X):
        cv = KFold(3, shuffle=True, random_state=0)
        search = crossfold.GridSearchCV(DecisionTreeRegressor(), {}, cv=cv, n_jobs=1)
        return search.fit(X, PEOPLE.y)

    search = fitted(table := PEOPLE.drop(columns="y"))
    del table["who"]
    assert "Doubt" in search._repr_html_()

    monkeypatch.setattr("crossfold.api.searches._MOST_VALUES_HELD", 100)
    search = fitted(array := PEOPLE.drop(columns="y").to_numpy().copy())
    held = weakref.ref(array)
    del array
    gc.collect()
    assert held() is None
    assert "Doubt" in pickle.loads(pickle.dumps(search))._repr_html_()


def test_a_search_class_keeps_its_folds_and_shows_the_doubt():
    def fitted(cv, groups=None, **options):
        tree, X = DecisionTreeRegressor(random_state=0), PEOPLE.drop(columns="y")
        search = crossfold.GridSearchCV(tree, {"max_depth": [None]}, cv=cv, n_jobs=1, **options)
        return search.fit(X, PEOPLE.y, groups=groups)

    search = fitted(shuffled := KFold(shuffle=True, random_state=0))
    assert search.best_score_ > 0.8
    assert PEOPLE.a.to_numpy().tobytes() not in pickle.dumps(search)
    assert 0 < search._repr_html_().find("Doubt") < search._repr_html_().find("<table")
    assert "Doubt" not in fitted(GroupKFold(), WHO)._repr_html_()
    fitted(shuffled, out="searches")
    assert "'who'" in command("show", "searches", "--json")["doubts"][0]
