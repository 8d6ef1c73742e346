"""Folds, test sets, augmentation and estimates from spec to summary, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn import config_context
from sklearn import model_selection as sk
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, get_scorer, r2_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import crossfold
from crossfold.cli import cli
from crossfold.errors import InputError
from support import spies

N = 120
SPY = ["support.spies:Spy"]
TREES = {"tree": {"estimator": "DecisionTreeClassifier", "grid": {"max_depth": [1, 2, 4]}}}
FOLDS = sk.StratifiedKFold(5, shuffle=True, random_state=0)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, N)).round(3)
    columns = {"n": np.arange(N), "a": a, "b": b, "y": (a + b + noise > 0).astype(int)}
    extras = {"g": np.arange(N) % 15, "w": rng.integers(1, 9, N), "t": rng.permutation(N) // 7}
    return pd.DataFrame(columns | extras)


@pytest.fixture
def run(tmp_path):
    def run(frame, data=(), **spec):
        spies.FITS.clear()
        frame.to_csv(path := tmp_path / "rows.csv", index=False)
        data = {"path": str(path), "target": "y", "features": ["a", "b"], **dict(data)}
        return crossfold.run({"data": data, **spec}, out=tmp_path / "runs", n_jobs=1)

    return run


def spy_on(run, frame, data=(), **spec):
    """The rows trained on and scored in each fold, and those of the refit."""
    run(frame, {"features": ["n"], **dict(data)}, models=SPY, **spec)
    *folds, refit = ([rows.astype(int) for rows in fit] for fit in spies.FITS)
    return folds, refit


def scores(result):
    return result.summary["candidates"][0]["scores"][result.summary["metric"]]


def test_equal_times_never_straddle_a_split_and_the_test_set_is_latest(run, table):
    folds, (train, test) = spy_on(run, table, {"time": "t"}, test={"size": 0.2})
    assert len(folds) == 5
    for earlier, later in [*folds, (train, test)]:
        assert table.t[earlier].max() < table.t[later].min()
    assert len(train) + len(test) == N


@pytest.mark.parametrize("role", [{"time": "t"}, {"groups": "g"}])
def test_a_scheme_that_would_leak_is_refused(run, table, role):
    with pytest.raises(InputError, match=r"shuffles|ignores"):
        run(table, role, cv="kfold", models=SPY)


def test_people_are_recognised_in_known_groups_and_never_in_new_ones(tmp_path):
    rng, person = np.random.default_rng(0), np.repeat(np.arange(10), 10)
    faces = rng.normal(size=(10, 64))[person] + rng.normal(0, 0.3, (100, 64))
    np.savez(path := tmp_path / "faces.npz", X=faces, y=person)
    plain, grouped = (
        crossfold.run({"data": data, "cv": cv, "models": ["SVC"]}, out=tmp_path, n_jobs=1)
        for data, cv in [
            ({"path": path}, "holdout"),
            ({"path": path, "groups": "y"}, "group-kfold"),
        ]
    )
    assert (scores(plain), scores(grouped)) == ([1], [0] * 5)


def test_predefined_folds(run, table):
    table["fold"] = np.arange(N) % 4 - 1
    result = run(table, cv={"kind": "predefined", "column": "fold"}, models=["LogisticRegression"])
    cv = sk.PredefinedSplit(table.fold)
    expected = sk.cross_val_score(LogisticRegression(), table[["a", "b"]], table.y, cv=cv)
    assert scores(result) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "target", "metric", "formula", "method"),
    [
        (LogisticRegression(), "y", "roc_auc", roc_auc_score, "decision_function"),
        (Ridge(), "b", "r2", r2_score, "predict"),
    ],
)
def test_leave_one_out_is_pooled(run, table, model, target, metric, formula, method):
    X, y, data = table[["a"]][:30], table[target][:30], {"target": target, "features": ["a"]}
    models = [type(model).__name__]
    result = run(table[:30], data, cv="leave-one-out", scoring=metric, models=models)
    pooled = sk.cross_val_predict(model, X, y, cv=sk.LeaveOneOut(), method=method)
    assert result.best["mean"] == pytest.approx(formula(y, pooled))
    assert any("pooled" in note for note in result.summary["notes"])


def test_no_fold_sees_the_test_set_which_takes_whole_groups(run, table):
    folds, (train, test) = spy_on(run, table, {"groups": "g"}, test={"size": 0.2})
    assert all(sorted([*a, *b]) == sorted(train) for a, b in folds)
    assert all(set(table.g[a]).isdisjoint(table.g[b]) for a, b in [*folds, (train, test)])
    assert (len(train), len(test)) == (96, 24)


@pytest.mark.parametrize("from_file", [False, True])
def test_the_test_score_is_the_refitted_winners(run, table, tmp_path, from_file):
    train, test = sk.train_test_split(table, test_size=0.25, stratify=table.y, random_state=0)
    test[["y", "b", "a"]].to_csv(path := tmp_path / "test.csv", index=False)
    given = {"path": str(path)} if from_file else {"size": 0.25}
    result = run(train.sort_index() if from_file else table, test=given, models=TREES)
    search = sk.GridSearchCV(
        DecisionTreeClassifier(random_state=0), TREES["tree"]["grid"], cv=FOLDS
    )
    search.fit(train.sort_index()[["a", "b"]], train.sort_index().y)
    assert result.best["mean"] == pytest.approx(search.best_score_)
    assert result.summary["test"] == {"accuracy": search.score(test[["a", "b"]], test.y)}


@pytest.mark.parametrize(
    "doubler",
    [
        "support.spies:Doubler",
        {
            "estimator": "imblearn.FunctionSampler",
            "params": {"func": {"import": "support.spies:double"}},
        },
    ],
    ids=["plain", "imbalanced-learn"],
)
def test_a_doubling_step_fits_on_240_rows_and_scores_30(doubler, tmp_path):
    spies.FITS.clear()
    models = {"m": {"steps": {"double": doubler, "model": SPY[0]}}}
    crossfold.run({"data": {"path": "sklearn:iris"}, "models": models}, out=tmp_path, n_jobs=1)
    assert [list(map(len, fit)) for fit in spies.FITS] == [[240, 30]] * 5 + [[300]]


def test_a_copy_trains_only_with_its_original_and_is_never_scored(run, table):
    both = pd.concat([table, table.assign(source=table.n, n=table.n + N)])
    data = {"id": "key", "augmented_from": "source"}
    folds, refit = spy_on(run, both.assign(key=both.n), data, test={"size": 0.2})
    for train, test in [*folds, refit]:
        assert test.max() < N
        assert set(train[train >= N] - N) == set(train[train < N])
        assert set(train % N).isdisjoint(test)


@pytest.mark.parametrize("data", [{}, {"groups": "g", "weights": "w"}], ids=["rows", "groups"])
@pytest.mark.parametrize("booster", ["XGBClassifier", "LGBMClassifier"])
def test_early_stopping_after_transforms_with_text_labels(run, table, booster, data):
    params = {"n_estimators": 500, "early_stopping_rounds": 3, "learning_rate": 0.5}
    params |= {"verbosity": -1 if booster == "LGBMClassifier" else 0}
    steps = {"scale": "StandardScaler", "model": {"estimator": booster, "params": params}}
    table["y"] = table.y.map({0: "no", 1: "yes"})
    result = run(table, data, cv=3, scoring="f1", models={"m": {"steps": steps}})
    fitted = result.model[-1].estimator_
    fitted = getattr(fitted, "estimator_", fitted)
    stopped = fitted.best_iteration if booster == "XGBClassifier" else fitted.best_iteration_
    assert stopped < 100
    assert result.best["mean"] > 0.6
    assert set(result.predict(table).prediction) == {"no", "yes"}


def test_text_labels_with_f1_and_xgboost(run, table):
    from xgboost import XGBClassifier

    model = {"estimator": "XGBClassifier", "params": {"n_estimators": 5}}
    result = run(
        table.assign(y=table.y.map({0: "no", 1: "yes"})), scoring="f1", models={"m": model}
    )
    plain = XGBClassifier(n_estimators=5)
    expected = sk.cross_val_score(plain, table[["a", "b"]], table.y, cv=FOLDS, scoring="f1")
    assert scores(result) == pytest.approx(expected)
    assert any("'yes'" in note for note in result.summary["notes"])
    folds = result.predictions.groupby("fold")
    again = [f1_score(fold.actual, fold.prediction, pos_label="yes") for _, fold in folds]
    assert again == pytest.approx(expected)


def test_nested_with_groups_and_weights_equals_scikit_learns(run, table):
    inner, outer = ({"kind": "group-kfold", "n_splits": n, "shuffle": False} for n in (3, 4))
    result = run(table, {"groups": "g", "weights": "w"}, cv=inner, nested=outer, models=TREES)
    with config_context(enable_metadata_routing=True):
        tree = DecisionTreeClassifier(random_state=0).set_fit_request(sample_weight=True)
        scoring = get_scorer("accuracy").set_score_request(sample_weight=True)
        search = sk.GridSearchCV(tree, TREES["tree"]["grid"], cv=sk.GroupKFold(3), scoring=scoring)
        X, params = table[["a", "b"]], {"groups": table.g, "sample_weight": table.w}
        expected = sk.cross_val_score(
            search, X, table.y, cv=sk.GroupKFold(4), scoring=scoring, params=params
        )
        search.fit(X, table.y, **params)
    assert result.summary["nested"]["scores"]["accuracy"] == pytest.approx(expected)
    assert result.summary["estimate"]["value"] == pytest.approx(expected.mean())
    assert result.best["mean"] == pytest.approx(search.best_score_)


def test_one_standard_error_takes_the_simplest_good_candidate(run, table):
    name = "var_smoothing"
    grid = {name: [100, 10, 1, 0.1, 0.001]}
    models = {"m": {"estimator": "GaussianNB", "grid": grid}}
    spec = {"scoring": "neg_log_loss", "select": "one-standard-error", "simplest": [f"-{name}"]}
    result = run(table, models=models, **spec)
    search = sk.GridSearchCV(GaussianNB(), grid, cv=FOLDS, scoring="neg_log_loss")
    found = search.fit(table[["a", "b"]], table.y).cv_results_
    bar = search.best_score_ - found["std_test_score"][search.best_index_] / 2
    simplest = max(found[f"param_{name}"][found["mean_test_score"] >= bar])
    assert result.best["params"][name] == result.model.var_smoothing == simplest
    assert simplest > search.best_params_[name]


def test_out_of_fold_predictions_have_rows_and_folds(run, table):
    result = run(table, {"id": "n"}, scoring="neg_log_loss", models=["LogisticRegression"])
    X, saved = table[["a", "b"]], result.predictions
    shares = sk.cross_val_predict(
        LogisticRegression(), X, table.y, cv=FOLDS, method="predict_proba"
    )
    assert list(saved.row) == list(saved.id) == list(range(N))
    np.testing.assert_allclose(saved.probability_1, shares[:, 1])
    assert all(set(saved.fold[test]) == {k} for k, (_, test) in enumerate(FOLDS.split(X, table.y)))


@pytest.mark.parametrize(
    ("spoil", "phrase"),
    [
        (lambda table: table, None),
        (lambda table: table.assign(y=table.y.where(table.n > 1, 2)), "fewer rows than"),
    ],
    ids=["none", "rare class"],
)
def test_each_hazard_is_reported_once(run, table, spoil, phrase):
    warnings = run(spoil(table), models=["GaussianNB"]).summary["warnings"]
    assert [phrase in warning.lower() for warning in warnings] == ([True] if phrase else [])


@pytest.mark.parametrize("cv", ["3", {"n_splits": "3"}])
def test_a_quoted_number_is_a_number(run, table, cv):
    assert len(scores(run(table, cv=cv, models=SPY))) == 3


def test_what_init_prints_runs_as_the_default_does(table, tmp_path):
    table.assign(town=table.g.map("town {}".format)).to_csv(path := tmp_path / "t.csv", index=False)
    printed = CliRunner().invoke(cli, ["init", str(path), "--target", "y", "--model", "linear,svm"])
    (spec := tmp_path / "search.yaml").write_text(printed.stdout)
    default = {"data": {"path": str(path), "target": "y"}, "only": ["linear", "svm"]}
    edited, direct = (
        crossfold.run(each, out=tmp_path / "runs", n_jobs=1)
        for each in (spec, default | {"test": {"size": 0.2}})
    )
    assert (edited.best, edited.summary["test"]) == (direct.best, direct.summary["test"])
