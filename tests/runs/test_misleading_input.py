"""Specs and files that would give a wrong score or a late failure, from spec to summary."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import crossfold
from crossfold.cli import cli
from crossfold.errors import InputError
from crossfold.runs.preparation import prepare
from crossfold.spec.reading import overrides_from_options, read_spec

N = 120
ROWS = np.arange(N)
YES_NO = np.where(ROWS % 2, "yes", "no")
TREE = ["DecisionTreeClassifier"]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(y, name="table.csv", **columns):
    a = np.random.default_rng(0).normal(size=len(y))
    pd.DataFrame({"a": a, "y": y, **columns}).to_csv(name, index=False)
    return {"path": name, "target": "y"}


def planned(data, **entries):
    return prepare(read_spec({"data": data, "models": TREE, **entries}))


def run(data, **entries):
    return crossfold.run({"data": data, "models": TREE, **entries}, n_jobs=1)


def command(*arguments, exit_code=0):
    result = CliRunner().invoke(cli, arguments)
    assert result.exit_code == exit_code, result.output
    return result


@pytest.mark.parametrize(("ordered", "other"), [("cv", "nested"), ("nested", "cv")])
def test_time_series_at_one_level_binds_the_other_and_the_test_set(ordered, other):
    data = saved(YES_NO)
    splits = planned(data, test={"size": 20}, **{ordered: "time-series", other: 3}).splits
    inner = [fold for each in splits.outer for fold in (each.fold, *each.inner)]
    assert all(fold.train.max() < fold.test.min() for fold in [*splits.folds, *inner])
    assert splits.test.rows.tolist() == list(range(100, N))
    with pytest.raises(InputError, match="train on the future"):
        planned(data, **{ordered: "time-series", other: "kfold"})


@pytest.mark.parametrize(("kind", "roles"), [("holdout", {}), ("group-kfold", {"groups": "g"})])
def test_a_shuffling_scheme_with_time_offers_what_works(kind, roles):
    data = saved(YES_NO, t=ROWS, g=ROWS // 10) | {"time": "t", **roles}
    with pytest.raises(InputError, match="shuffle: false"):
        planned(data, cv=kind)
    assert "unshuffled" in planned(data, cv={"kind": kind, "shuffle": False}).splits.description


@pytest.mark.parametrize(
    ("rare", "common", "positive"), [("fraud", "ok", "fraud"), ("No", "Yes", "Yes"), (2, 4, 4)]
)
def test_the_positive_class_is_the_affirmative_or_else_the_rarer(rare, common, positive):
    data = saved(np.where(ROWS % 6, common, rare))
    assert planned(data, scoring="f1").problem.metric.positive == positive


def test_a_test_file_unlike_the_training_rows():
    data, test = saved(YES_NO, t=ROWS) | {"time": "t"}, {"path": "test.csv"}
    saved(["yes.", "no."], "test.csv", t=[200, 201])
    with pytest.raises(InputError, match="none of the training labels"):
        planned(data, test=test)
    saved(["yes.", "no"], "test.csv", t=[5, 201])
    labels, time = planned(data, test=test).warnings
    assert "'yes.'" in labels
    assert "1 of 2 test rows lie before" in time
    saved(["yes", "no"], "test.csv", t=[200, 201])
    assert not planned(data, test=test).warnings


@pytest.mark.parametrize(
    ("y", "problem"),
    [
        (["yes"] * N, "nothing to learn"),
        ([2.5] * N, "nothing to learn"),
        ([f"person {row}" for row in ROWS], "nearly every label is unique"),
    ],
)
def test_a_target_that_cannot_be_learnt_is_refused(y, problem):
    with pytest.raises(InputError, match=problem):
        planned(saved(y))


def test_padded_labels_and_ids_keep_their_zeros():
    y, ids = np.where(ROWS % 2, "01234", "90210").tolist(), [f"{row:04}" for row in ROWS]
    data = saved(y, key=ids) | {"id": "key"}
    done = run(data)
    for table, key in ((done.predictions, "id"), (done.predict("table.csv"), "key")):
        assert table[key].tolist() == ids
        assert set(table["prediction"]) == set(y)
    assert done.predictions["actual"].tolist() == y
    amounts = planned(data | {"task": "regression"}, models=["Ridge"]).data.y
    assert set(amounts) == {1234, 90210}


def test_the_nested_interval_stays_in_the_metrics_range():
    estimate = run(saved(YES_NO[:30]), cv=2, nested=2, seed=1).summary["estimate"]
    assert (estimate["low"], estimate["high"]) == (0, 1)


def test_no_metric_ranks_that_a_fold_cannot_give():
    data = saved((ROWS < 3).astype(int))
    assert planned(data).problem.metric.name == "balanced_accuracy"
    assert planned(data, cv=3).problem.metric.name == "roc_auc"
    assert "balanced_accuracy" in command("init", "table.csv", "--target", "y").stdout
    with pytest.raises(InputError, match=r"lacks the class '1'.*fewer folds"):
        planned(data, scoring="roc_auc")
    data = saved(np.where(ROWS < 4, "rare", YES_NO))
    with pytest.raises(InputError, match="lacks the class 'rare'"):
        planned(data, scoring="neg_log_loss")
    assert run(data, scoring="neg_log_loss", cv=4).status == "complete"


def test_a_model_that_cannot_give_the_metric_is_named():
    data, entries = saved(YES_NO), {"scoring": "neg_log_loss"}
    with pytest.raises(InputError, match=r"predict_proba.*'svm'"):
        planned(data, models=["svm"], **entries)
    some = {"SGDClassifier": {"grid": {"loss": ["hinge", "log_loss"]}}}
    assert len(planned(data, models=some, **entries).problem.candidates) == 2


@pytest.mark.parametrize(
    ("name", "entry", "values"),
    [
        ("max_depth", {"linear": [1, 10], "n": 3}, [1, 6, 10]),
        ("min_samples_leaf", {"log": [1, 30], "n": 4}, [1, 3, 10, 30]),
        ("max_depth", {"log": [1, 3], "n": 9}, [1, 2, 3]),
        ("max_depth", {"log": [1, 4]}, [1, 2, 3, 4]),
        ("max_depth", {"uniform": [1, 4]}, [1, 2, 3, 4]),
        ("max_features", {"linear": [0.5, 1], "n": 2}, [0.5, 1.0]),
        ("ccp_alpha", {"linear": [1, 2], "n": 3}, [1.0, 1.5, 2.0]),
    ],
)
def test_ranges_over_counts_are_whole_and_distinct(name, entry, values):
    candidates = planned(saved(YES_NO), grid={name: entry}, search="random").problem.candidates
    assert repr(sorted(candidate.shown[name] for candidate in candidates)) == repr(values)


def test_set_gives_any_key_and_errors_say_so(tmp_path):
    saved(YES_NO, b=[*range(N - 1), "oops"])
    plan = ("plan", "table.csv", "--target", "y", "--json")
    assert "--set data.KEY=VALUE" in command(*plan, exit_code=2).stderr
    shown = command("init", *plan[1:4], "--set", "data.skip_rows=[121]", "--set", "positive=no")
    (tmp_path / "search.yaml").write_text(shown.stdout)
    spec = read_spec(tmp_path / "search.yaml").spec
    assert (spec.data.skip_rows, spec.positive) == ((121,), "no")
    assert "--set" not in command("plan", "search.yaml", "--target", "z", exit_code=2).stderr
    assert "KEY=VALUE" in command(*plan, "--set", "seed", exit_code=2).stderr


def test_set_adds_to_a_specs_entries():
    settings = ["data.decimal=,", "data.drop=name", "search.n_iter=3", "nested.n_splits=4"]
    written = {"data": {"path": "t.csv", "drop": "leak"}, "search": "tpe", "nested": "kfold"}
    spec = read_spec(written, overrides_from_options(settings=settings)).spec
    assert (spec.data.decimal, spec.data.drop) == (",", ("leak", "name"))
    assert (spec.search.kind, spec.search.n_iter) == ("tpe", 3)
    assert (spec.nested.kind, spec.nested.arguments) == ("kfold", {"n_splits": 4})


def test_predictions_are_written_as_the_ending_says(tmp_path):
    done = run(saved(YES_NO))
    predict = ("predict", str(done.path), "table.csv", "-o")
    for name, separator in (("p.csv.gz", ","), ("p.tsv", "\t"), ("p.tsv.xz", "\t")):
        command(*predict, name)
        assert pd.read_csv(name, sep=separator)["prediction"].tolist() == YES_NO.tolist()
    assert ".parquet" in command(*predict, "p.xlsx", exit_code=2).stderr
    assert not (tmp_path / "p.xlsx").exists()


@pytest.mark.parametrize("test", [None, {"size": 0.2}])
def test_a_test_set_is_only_advised_where_there_is_none(test):
    done = run(saved(YES_NO), search={"kind": "tpe", "n_iter": 2}, test=test)
    [warning] = [each for each in done.summary["warnings"] if "no corrected estimate" in each]
    assert ("Add `nested` or `test`" in warning) == (test is None)


@pytest.mark.parametrize(
    ("grid", "warns"),
    [
        ({"alpha": [1, 10, 100]}, True),
        ({"alpha": {"log": [1, 100]}}, False),
        ({"tol": [0.1, 0.2, 0.3]}, False),
    ],
)
def test_only_a_grid_that_makes_a_difference_has_an_edge(grid, warns):
    data = saved(ROWS / 7, b=ROWS)
    done = run(data, models=["Ridge"], grid=grid, search={"kind": "random", "n_iter": 3})
    assert ("edge of its grid" in json.dumps(done.summary["warnings"])) == warns


def test_min_score_must_be_a_number():
    assert "finite" in command("run", "sklearn:iris", "--min-score", "nan", exit_code=2).stderr
