import numpy as np
import pytest
from sklearn import model_selection
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import crossfold
from crossfold import RacingSearchCV
from crossfold.runs.info import plan_spec
from crossfold.runs.preparation import prepare
from crossfold.spec.reading import read_spec
from support.strategies import having, search

X, Y = make_classification(1000, 6, n_informative=4, random_state=0)
TREE = DecisionTreeClassifier(random_state=0)
DEPTHS = {"max_depth": [1, 2, 6, 7]}
SHUFFLED = model_selection.StratifiedKFold(5, shuffle=True, random_state=0)


def folds_run(fitted, metric="score"):
    columns = [fitted.cv_results_[f"split{k}_test_{metric}"] for k in range(fitted.n_splits_)]
    return np.isfinite(columns).sum(axis=0).tolist()


@pytest.mark.parametrize("scoring", [None, "roc_auc", "f1"])
def test_scikit_learns_winner_with_losers_dropped_after_one_fold(scoring):
    pipeline = make_pipeline(StandardScaler(), TREE)
    grid = {"decisiontreeclassifier__min_samples_leaf": [400, 300, 10]}
    options = {"scoring": scoring, "cv": SHUFFLED, "return_train_score": True}
    ours = RacingSearchCV(pipeline, grid, n_jobs=1, **options)
    ours = clone(ours).fit(X, Y)
    theirs = model_selection.GridSearchCV(pipeline, grid, **options).fit(X, Y)
    assert folds_run(ours) == [1, 1, 5]
    assert ours.cv_results_["dropped"].tolist() == [True, True, False]
    assert ours.cv_results_["rank_test_score"].tolist() == [2, 2, 1]
    assert np.isfinite(ours.cv_results_["mean_fit_time"]).all()
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    assert (ours.predict(X) == theirs.predict(X)).all()


def test_a_scorer_of_ones_own_races_on_fold_scores():
    def scorer(model, X, y):
        return {"right": accuracy_score(y, model.predict(X)), "small": -model.get_depth()}

    fitted = RacingSearchCV(TREE, DEPTHS, scoring=scorer, refit="right", n_jobs=1).fit(X, Y)
    assert folds_run(fitted, "right")[0] == 3
    assert fitted.best_params_["max_depth"] >= 6


def test_two_groups_in_a_fold_are_too_few_to_drop_on():
    fitted = RacingSearchCV(TREE, DEPTHS, cv=model_selection.GroupKFold(5), n_jobs=1)
    assert min(folds_run(fitted.fit(X, Y, groups=np.arange(1000) % 10))) > 1
    assert min(folds_run(fitted.fit(X, Y, groups=np.arange(1000) % 200))) == 1


def test_time_series_start_with_the_last_fold_and_the_first():
    cv, tree = model_selection.TimeSeriesSplit(5), DecisionTreeRegressor(random_state=0)
    fitted = RacingSearchCV(tree, {"min_samples_leaf": [2000, 5]}, cv=cv, n_jobs=1)
    results = fitted.fit(*make_friedman1(2000, random_state=0)).cv_results_
    assert [k for k in range(5) if np.isfinite(results[f"split{k}_test_score"][0])] == [0, 4]


@pytest.mark.parametrize(
    ("order", "folds"), [(np.arange(1000), [0]), (X[:, 5].argsort(), [0, 4]), (Y.argsort(), [0, 4])]
)
def test_a_plain_cv_drops_after_one_fold_only_if_the_rows_are_shuffled(order, folds):
    fitted = RacingSearchCV(TREE, {"min_samples_leaf": [500, 5]}, n_jobs=1).fit(X[order], Y[order])
    results = fitted.cv_results_
    assert [k for k in range(5) if np.isfinite(results[f"split{k}_test_score"][0])] == folds


LEAVES = {"min_samples_leaf": [20, 30, 40, 50, *range(3000, 3006)]}


def test_three_large_folds_begin_on_a_part_of_the_rows(tmp_path, capsys):
    X, y = make_classification(8200, 4, random_state=0)
    ours = RacingSearchCV(TREE, LEAVES, cv=3, n_jobs=1, out=tmp_path, verbose=3).fit(X, y)
    theirs = model_selection.GridSearchCV(TREE, LEAVES, cv=3).fit(X, y)
    assert capsys.readouterr().out.count("on part of the rows") == 10
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    assert ours.cv_results_.keys() == {*theirs.cv_results_, "dropped"}
    unscored = np.array(folds_run(ours)) == 0
    assert unscored.any()
    assert ours.cv_results_["dropped"][unscored].all()
    assert np.isnan(ours.cv_results_["mean_fit_time"]).tolist() == unscored.tolist()
    run = crossfold.load(tmp_path)
    assert (run.status, run.best["params"]) == ("complete", ours.best_params_)


@pytest.mark.parametrize(
    ("rows", "sort", "options"),
    [
        (8000, False, {}),
        (8200, True, {}),
        (8200, False, {"cv": 4}),
        (8200, False, {"error_score": "raise"}),
    ],
)
def test_other_races_score_everyone_on_a_whole_fold(rows, sort, options):
    X, y = make_classification(rows, 4, random_state=0)
    order = X[:, 0].argsort() if sort else np.arange(rows)
    fitted = RacingSearchCV(TREE, LEAVES, n_jobs=1, **{"cv": 3, **options}).fit(X[order], y[order])
    assert min(folds_run(fitted)) >= 1


def test_refit_may_not_choose_a_dropped_candidate():
    def racing(choose):
        return RacingSearchCV(TREE, DEPTHS, refit=lambda r: choose(r["mean_test_score"]), n_jobs=1)

    with pytest.raises(ValueError, match=r"np\.nanargmax"):
        racing(np.argmax).fit(X, Y)
    assert racing(np.nanargmax).fit(X, Y).best_params_["max_depth"] >= 6


class NeedsMiddleRow(DecisionTreeClassifier):
    def fit(self, X, y):
        if self.max_depth > 5 and not (globals()["X"][500] == X).all(axis=1).any():
            raise ValueError("asked to fail")
        return super().fit(X, y)


def test_the_dropped_return_when_their_leader_fails():
    fitted = RacingSearchCV(NeedsMiddleRow(random_state=0), {"max_depth": [1, 7]}, n_jobs=1)
    with pytest.warns(FitFailedWarning):
        fitted.fit(X, Y)
    assert fitted.best_params_ == {"max_depth": 1}
    assert folds_run(fitted) == [5, 2]


def test_a_stored_race_reads_back_as_complete(tmp_path):
    fitted = RacingSearchCV(TREE, DEPTHS, n_jobs=1, out=tmp_path).fit(X, Y)
    run = crossfold.load(tmp_path)
    assert (run.status, run.best["params"]) == ("complete", fitted.best_params_)
    assert len(having(run.summary, "dropped")) == fitted.cv_results_["dropped"].sum() > 0


def test_the_simplest_good_candidate_survives(tmp_path):
    rule = {"select": "one-standard-error", "simplest": ["max_depth", "-min_samples_leaf"]}
    assert search(tmp_path, "race", **rule)["best"] == search(tmp_path, "grid", **rule)["best"]


@pytest.mark.parametrize(
    ("points", "cv", "advised"), [(40, None, True), (5, None, False), (40, "holdout", False)]
)
def test_a_plan_says_when_a_race_would_pay(points, cv, advised):
    models = {"SVC": {"grid": {"C": {"log": [0.1, 10], "n": points}}}}
    spec = read_spec({"data": {"path": "sklearn:wine"}, "cv": cv, "models": models})
    notes = plan_spec(prepare(spec), share=True)["notes"]
    assert any("a race would pay" in note for note in notes) == advised
