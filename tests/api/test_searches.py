import os
import pickle
import warnings

import numpy as np
import pytest
import sklearn
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline as SamplingPipeline
from scipy import sparse
from scipy.stats import loguniform
from sklearn import model_selection as reference
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, load_wine
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from crossfold import GridSearchCV, RandomizedSearchCV
from crossfold.search.engine.backlog import Backlog
from support.probes import Probe, ProbeStep, fits_in

FRAME, LABELS = load_wine(return_X_y=True, as_frame=True)
X, Y = load_iris(return_X_y=True)
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, len(Y))
GROUPS = np.arange(len(Y)) % 7
TEXTS = [f"word{label} other{row % 11} more{row % 3}" for row, label in enumerate(Y[::-1] // 2)]
SCALED = Pipeline([("scale", StandardScaler()), ("model", LogisticRegression())])
INTERCEPTS = {"model__fit_intercept": [False, True]}
TREE = DecisionTreeClassifier(random_state=0)


def size_of_coefficients(pipeline, X, y):
    return (
        pipeline.score(X, y) - np.abs(pipeline["model"].coef_).mean() + pipeline["scale"].mean_[0]
    )


def case(estimator, grid, data=(X, Y), fit=None, **options):
    return estimator, grid, data, fit or {}, options


CASES = {
    "frame, several metrics": case(
        SCALED,
        INTERCEPTS,
        (FRAME, LABELS),
        scoring=["f1_macro", "neg_log_loss", "roc_auc_ovo"],
        refit="neg_log_loss",
        return_train_score=True,
    ),
    "steps as values": case(
        SCALED,
        [
            {"scale": [MinMaxScaler(), "passthrough"], "model": [SVC()], "model__C": [0.1, 1]},
            {"scale": [None, make_pipeline(StandardScaler(), PCA(2))], "model": [TREE]},
        ],
    ),
    "nested pipeline": case(
        make_pipeline(make_pipeline(StandardScaler(), PCA()), SVC()),
        {"pipeline__pca__n_components": [1, 2], "svc__C": [0.1, 1]},
    ),
    "scorer that inspects": case(SCALED, INTERCEPTS, scoring=size_of_coefficients),
    "weights": case(TREE, {"max_depth": [1, 2]}, fit={"sample_weight": WEIGHTS}),
    "weights to a step": case(SCALED, INTERCEPTS, fit={"model__sample_weight": WEIGHTS}),
    "groups": case(TREE, {"max_depth": [1, 3]}, fit={"groups": GROUPS}, cv=reference.GroupKFold(3)),
    "sparse": case(SVC(), {"C": [0.1, 1]}, (sparse.coo_array(X), Y)),
    "texts": case(
        make_pipeline(CountVectorizer(), MultinomialNB()),
        {"multinomialnb__alpha": [1, 9]},
        (TEXTS, Y),
    ),
    "precomputed": case(SVC(kernel="precomputed"), {"C": [0.001, 1]}, (X @ X.T, Y)),
    "no y": case(
        make_pipeline(StandardScaler(), KMeans(random_state=0)),
        {"kmeans__n_clusters": [2, 3]},
        (X,),
    ),
    "resampling": case(
        SamplingPipeline([("more", SMOTE(random_state=0)), ("model", TREE)]),
        {"more__k_neighbors": [2, 5], "model__max_depth": [1, 3]},
        (FRAME, LABELS),
        return_train_score=True,
    ),
    "fit_transform differs from transform": case(
        make_pipeline(TargetEncoder(cv=reference.KFold(3), target_type="continuous"), Ridge()),
        {"ridge__alpha": [0.1, 10]},
        (X.round(), Y),
        cv=reference.KFold(3, shuffle=True, random_state=0),
        return_train_score=True,
    ),
    "steps that overwrite their input": case(
        make_pipeline(StandardScaler(), MinMaxScaler(copy=False), SVC(gamma=1)),
        {"minmaxscaler__feature_range": [(0, 1), (0, 9)], "svc__C": [0.1, 1]},
    ),
    "callable refit": case(TREE, {"max_depth": [1, 2, 3]}, refit=lambda results: 0),
}


def assert_same_results(ours, theirs):
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for name, expected in theirs.cv_results_.items():
        if "_test_" in name or "_train_" in name:
            np.testing.assert_allclose(ours.cv_results_[name], expected, atol=1e-9, err_msg=name)
    assert ours.best_index_ == theirs.best_index_


@pytest.mark.parametrize("how", [{}, {"n_jobs": 1}, {"n_jobs": 1, "share": False}], ids=str)
@pytest.mark.parametrize("name", CASES)
def test_same_results_as_scikit_learn(name, how):
    estimator, grid, data, fit, options = CASES[name]
    ours = GridSearchCV(estimator, grid, **options, **how).fit(*data, **fit)
    theirs = reference.GridSearchCV(estimator, grid, **options).fit(*data, **fit)
    assert_same_results(ours, theirs)
    np.testing.assert_array_equal(ours.predict(data[0]), theirs.predict(data[0]))


def test_random_search_draws_the_same_candidates():
    arguments = (SVC(), {"C": loguniform(0.01, 10), "kernel": ["rbf", "linear"]})
    ours = RandomizedSearchCV(*arguments, n_iter=4, random_state=3).fit(X, Y)
    theirs = reference.RandomizedSearchCV(*arguments, n_iter=4, random_state=3).fit(X, Y)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert_same_results(ours, theirs)


def test_validation_rows_reach_a_step_as_the_pipeline_would_pass_them():
    model = HistGradientBoostingClassifier(max_iter=30, early_stopping=True, n_iter_no_change=2)
    pipeline = Pipeline([("scale", StandardScaler()), ("model", model)])
    arguments = (pipeline, {"model__learning_rate": [0.1, 0.3]})
    options = {"scoring": "neg_log_loss", "cv": 2}
    params = {"model__X_val": X[::4], "model__y_val": Y[::4]}
    ours = GridSearchCV(*arguments, n_jobs=1, **options).fit(X, Y, **params)
    assert_same_results(ours, reference.GridSearchCV(*arguments, **options).fit(X, Y, **params))


@sklearn.config_context(enable_metadata_routing=True)
def test_metadata_goes_where_it_is_routed():
    model = LogisticRegression().set_fit_request(sample_weight="for_fit")
    pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), model)
    scoring = {
        "weighted": make_scorer(accuracy_score).set_score_request(sample_weight="for_score"),
        "plain": make_scorer(accuracy_score).set_score_request(sample_weight=False),
    }
    options = {"scoring": scoring, "refit": "plain", "cv": reference.GroupKFold(3)}
    metadata = {"for_fit": WEIGHTS, "for_score": WEIGHTS[::-1], "groups": GROUPS}
    grid = {"logisticregression__fit_intercept": [False, True]}
    ours = GridSearchCV(pipeline, grid, **options).fit(X, Y, **metadata)
    theirs = reference.GridSearchCV(pipeline, grid, **options).fit(X, Y, **metadata)
    assert_same_results(ours, theirs)


def test_it_can_be_cloned_pickled_and_nested():
    def outer_scores(search_class):
        search = search_class(SVC(), {"C": [0.01, 1]}, cv=3)
        return reference.cross_val_score(make_pipeline(StandardScaler(), search), X, Y, cv=3)

    np.testing.assert_allclose(outer_scores(GridSearchCV), outer_scores(reference.GridSearchCV))
    search = clone(GridSearchCV(SVC(), {"C": [0.01, 1]}, share=False, fit_timeout="1m")).fit(X, Y)
    copy = pickle.loads(pickle.dumps(search))
    assert (copy.share, copy.fit_timeout, copy.best_params_) == (False, "1m", {"C": 1})
    np.testing.assert_array_equal(copy.predict(X), search.predict(X))


class Subclassed(Pipeline):
    pass


@pytest.mark.parametrize(
    ("kind", "share", "first", "second"),
    [
        (Pipeline, True, 1, 2),
        (SamplingPipeline, True, 1, 2),
        (Pipeline, False, 6, 6),
        (Subclassed, True, 6, 6),
    ],
)
def test_each_prefix_is_fitted_once_a_fold(tmp_path, kind, share, first, second):
    logs = [tmp_path / name for name in ("first", "second", "model")]
    # Slow enough for tasks to hand their fitted steps over to other processes.
    steps = [ProbeStep(log=logs[0]), ProbeStep(log=logs[1]), Probe(log=logs[2], seconds=0.06)]
    pipeline = kind(list(zip("abc", steps, strict=True)))
    grid = {"b__value": [0, 1], "c__value": [1, 2, 3]}
    ours = GridSearchCV(pipeline, grid, cv=3, refit=False, share=share).fit(X, Y)
    assert [len(fits_in(log)) for log in logs] == [3 * first, 3 * second, 18]
    assert str(os.getpid()) not in {line[-1] for line in fits_in(logs[2])}
    pipeline.set_params(c__seconds=0)
    assert_same_results(ours, reference.GridSearchCV(pipeline, grid, cv=3, refit=False).fit(X, Y))


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs a second core")
def test_one_shared_prefix_does_not_leave_cores_idle(tmp_path):
    pipeline = make_pipeline(
        ProbeStep(log=tmp_path / "log"), Probe(log=tmp_path / "log", seconds=0.2)
    )
    cv = reference.ShuffleSplit(1, random_state=0)
    GridSearchCV(pipeline, {"probe__value": [1, 2, 3, 4]}, cv=cv, refit=False, n_jobs=2).fit(X, Y)
    fits = fits_in(tmp_path / "log")
    assert [kind for kind, *_ in fits] == ["step", *["model"] * 4]
    assert len({process for *_, process in fits}) == 2


def test_equal_candidates_run_once(tmp_path):
    grids = [{"value": [1, 2]}, {"value": [2]}, {}]
    search = GridSearchCV(Probe(log=tmp_path / "log"), grids, cv=3, refit=False).fit(X, Y)
    assert len(fits_in(tmp_path / "log")) == 6
    means = search.cv_results_["mean_test_score"]
    assert means[0] == means[3] != means[1] == means[2]


class CountsPredictions(Probe):
    def predict(self, X):
        with open(self.log, "a") as file:  # noqa: PTH123
            file.write("predict\n")
        return super().predict(X)


def test_one_prediction_serves_all_metrics(tmp_path):
    scoring = ["accuracy", "f1_macro", "jaccard_micro", "adjusted_rand_score"]
    model = CountsPredictions(log=tmp_path / "log")
    GridSearchCV(model, {"value": [3]}, cv=3, scoring=scoring, refit=False).fit(X, Y)
    assert fits_in(tmp_path / "log").count(["predict"]) == 3


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
@pytest.mark.parametrize("error_score", [np.nan, 99])
def test_a_failed_candidate_costs_only_itself_and_never_wins(error_score):
    with pytest.warns(FitFailedWarning, match="5 fits failed out of a total of 10") as caught:
        search = GridSearchCV(Probe(), {"fault": ["raise", None]}, error_score=error_score).fit(
            X, Y
        )
    assert sum("asked to fail" in str(warning.message) for warning in caught) == 1
    assert search.best_params_ == {"fault": None}
    np.testing.assert_equal(search.cv_results_["mean_test_score"][0], error_score)


def test_errors_can_be_raised_with_their_type_and_origin():
    with pytest.raises(ValueError, match="asked to fail") as raised:
        GridSearchCV(Probe(), {"fault": ["raise"]}, error_score="raise").fit(X, Y)
    assert "probes.py" in str(raised.value.__cause__)


def test_a_row_that_cannot_be_transformed_is_a_scoring_failure():
    pipeline = make_pipeline(OneHotEncoder(), TREE)
    grid = {"onehotencoder__handle_unknown": ["error", "ignore"]}
    with warnings.catch_warnings(record=True, action="always") as caught:
        search = GridSearchCV(pipeline, grid).fit(X, Y)
    assert search.best_index_ == 1
    assert any("Scoring failed" in str(warning.message) for warning in caught)
    assert not any(warning.category is FitFailedWarning for warning in caught)


def test_warnings_come_back_once_and_obey_the_callers_filters():
    search = GridSearchCV(Probe(fault="warn"), {"value": [1, 2]}, refit=False)
    with pytest.warns(RuntimeWarning, match="asked to warn") as caught:
        search.fit(X, Y)
    assert len(caught) == 1
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(ValueError, match="All the 10 fits"),
    ):
        search.fit(X, Y)


def test_a_misspelt_parameter_is_refused_with_the_nearest(tmp_path):
    pipeline = make_pipeline(Probe(log=tmp_path / "log"))
    with pytest.raises(ValueError, match=r"Invalid parameter 'valeu'.*Did you mean 'probe__value'"):
        GridSearchCV(pipeline, [{}, {"probe__valeu": [1]}]).fit(X, Y)
    assert not fits_in(tmp_path / "log")


def test_deep_pipelines_keep_their_scores_however_tasks_divide_them(monkeypatch):
    monkeypatch.setattr(Backlog, "time_slice", lambda backlog, slots: 0.0)
    steps = [
        ProbeStep(),
        StandardScaler(),
        ProbeStep(),
        PCA(),
        RandomForestClassifier(random_state=0),
    ]
    pipeline = Pipeline(list(zip("abcde", steps, strict=True)))
    grid = {"a__value": [0, 2], "c__value": [0, 3], "d__n_components": [1, 3]}
    grid |= {"e__n_estimators": [2, 5], "e__max_depth": [1, 2]}
    ours = GridSearchCV(pipeline, grid, cv=2).fit(FRAME, LABELS)
    assert_same_results(ours, reference.GridSearchCV(pipeline, grid, cv=2).fit(FRAME, LABELS))
    assert ours.savings()["forest size"]["fits"] <= 32  # Each serves both sizes.
