import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as sk
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDRegressor
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from crossfold import GridSearchCV, RacingSearchCV
from crossfold.cluster.backend import Backend
from crossfold.cluster.streaming.cluster_scheduler import scheduler_for
from crossfold.cluster.streaming.folds import count_partitions, make_stream, partitions
from crossfold.errors import InputError
from crossfold_workers.streaming.partitions import HELD_OUT
from support.streams import FEATURES, looped, looped_scores, scaled_sgd, split_scores

ALPHAS = [0.001, 0.1]


@pytest.mark.parametrize(("n_jobs", "share"), [(1, True), (2, False)])
def test_scores_are_those_of_whole_folds_in_a_plain_loop(table, n_jobs, share):
    frame, X, y = dd.from_pandas(table, chunksize=150), table[FEATURES], table.label
    metrics = ["roc_auc", "neg_log_loss", "f1_macro"]
    options = {"scoring": metrics, "refit": "roc_auc", "cv": 3, "n_jobs": n_jobs, "share": share}
    search = GridSearchCV(scaled_sgd(), {"model__alpha": ALPHAS}, **options)
    search.fit(frame[FEATURES], frame.label)
    splits = list(sk.StratifiedKFold(3).split(X, y))
    for at, alpha in enumerate(ALPHAS):
        for metric in metrics:
            expected = looped_scores(scaled_sgd(alpha=alpha), X, y, splits, 150, metric)
            assert_allclose(split_scores(search, at, metric), expected)
    winner = looped(scaled_sgd(alpha=ALPHAS[search.best_index_]), X, y, np.arange(600), 150)
    assert_allclose(search.predict_proba(X), winner.predict_proba(X))


def test_a_stateless_step_and_a_target_in_memory(table):
    X, y = table[FEATURES], table.amount
    model = make_pipeline(Normalizer(), StandardScaler(), SGDRegressor(random_state=0))
    search = GridSearchCV(model, {}, cv=3, n_jobs=1).fit(dd.from_pandas(X, chunksize=250), y)
    expected = looped_scores(model, X, y, sk.KFold(3).split(X), 250, "r2")
    assert_allclose(split_scores(search, 0), expected)


def test_text_through_a_hashing_vectorizer(table):
    X, y = table.label + " shop" + table.shop.astype(str), table.a > 0
    model = make_pipeline(HashingVectorizer(n_features=64), MultinomialNB())
    model.set_params(hashingvectorizer__alternate_sign=False)
    search = GridSearchCV(model, {}, cv=2, n_jobs=1).fit(dd.from_pandas(X, chunksize=250), y)
    assert_allclose(split_scores(search, 0), sk.cross_val_score(model, X, y, cv=2))


def test_weights_and_arrays_that_are_chunked_otherwise(table):
    X, y, weights = table[FEATURES].to_numpy(), table.amount.to_numpy(), table.weight.to_numpy()
    X, model = X / X.std(axis=0), SGDRegressor(random_state=0)
    search = GridSearchCV(model, {}, cv=3, n_jobs=1)
    search.fit(da.from_array(X, (250, 2)), da.from_array(y, 70), sample_weight=weights)
    expected = looped_scores(model, X, y, sk.KFold(3).split(X), 250, "r2", weights)
    assert_allclose(split_scores(search, 0), expected)


def test_reads_do_not_grow_with_candidates_or_folds(table):
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    X = da.from_array(table[FEATURES].to_numpy(), (300, -1))
    X = X.map_blocks(read, meta=np.empty((0, 5)))
    grid = {"model__alpha": np.logspace(-4, 0, 6)}
    GridSearchCV(scaled_sgd(), grid, cv=4, n_jobs=2, refit=False).fit(X, table.label)
    assert reads == [300] * 2 * len(["survey", "scaler", "model", "scores"])


def folds_of(table, splitter, test_size=0):
    frame = dd.from_pandas(table, chunksize=97)
    with scheduler_for(Backend(this_process=True)) as scheduler:
        parts = partitions(frame[FEATURES], {"y": frame.label, "groups": frame.shop}, scheduler)
        stream = make_stream(
            parts, count_partitions(parts, True, scheduler), splitter, test_size=test_size
        )
    return np.concatenate([part.folds for [part] in dask.compute(*stream.parts)])


def test_shuffled_folds_are_balanced_and_follow_the_seed(table):
    first, again, other = (
        folds_of(table, sk.StratifiedKFold(7, shuffle=True, random_state=seed))
        for seed in (0, 0, 1)
    )
    assert_array_equal(first, again)
    assert (first != other).mean() > 0.7
    for rows in (table.label == "yes", table.label == "no", slice(None)):
        assert np.ptp(np.bincount(first[rows])) <= 1


def test_a_test_set_is_stratified_and_leaves_scikit_learns_folds(table):
    folds = folds_of(table, sk.StratifiedKFold(4), test_size=0.2)
    held, rest = table[folds == HELD_OUT], table[folds != HELD_OUT]
    assert len(held) == len(sk.train_test_split(table, test_size=0.2)[1])
    assert (held.label == "yes").sum() == pytest.approx(0.2 * (table.label == "yes").sum(), abs=1)
    for fold, (_, scored) in enumerate(sk.StratifiedKFold(4).split(rest, rest.label)):
        assert_array_equal(np.flatnonzero(folds == fold), rest.index[scored])


@pytest.mark.parametrize("options", [{}, {"shuffle": True, "random_state": 0}])
def test_a_group_stays_in_one_fold(table, options):
    folds = folds_of(table, sk.GroupKFold(4, **options))
    assert table.assign(fold=folds).groupby("shop").fold.nunique().max() == 1
    assert np.ptp(np.bincount(folds, minlength=4)) <= table.shop.value_counts().max()


def test_a_failing_candidate_costs_only_itself(table):
    X, y = table[FEATURES].to_numpy(), table.label
    search = GridSearchCV(scaled_sgd(), {"model__alpha": [-1, 0.1]}, cv=2, n_jobs=1)
    with pytest.warns(UserWarning, match="non-finite"), pytest.warns(FitFailedWarning, match="2 f"):
        search.fit(da.from_array(X, (200, -1)), y)
    splits = sk.StratifiedKFold(2).split(X, y)
    expected = looped_scores(scaled_sgd(alpha=0.1), X, y, splits, 200, "accuracy")
    assert_allclose([split_scores(search, 0), split_scores(search, 1)], [[np.nan] * 2, expected])


def test_dask_ml_estimators_are_candidates(table):
    from dask_ml.linear_model import LogisticRegression
    from dask_ml.wrappers import Incremental
    from sklearn.metrics import roc_auc_score

    X, y = table[FEATURES].to_numpy(), (table.label == "yes").to_numpy(int)
    native = LogisticRegression(solver="newton", max_iter=3)
    grid = {"model": [native, Incremental(GaussianNB())]}
    search = GridSearchCV(scaled_sgd(), grid, scoring="roc_auc", cv=2, n_jobs=1)
    search.fit(da.from_array(X, (300, -1)), da.from_array(y, 300))
    splits = list(sk.StratifiedKFold(2).split(X, y))
    train, test = splits[0]
    scaled = StandardScaler().fit(X[train]).transform(X)
    with warnings.catch_warnings(action="ignore"):
        native.fit(da.from_array(scaled[train]), da.from_array(y[train]))
    expected = roc_auc_score(y[test], native.decision_function(scaled[test]))
    assert split_scores(search, 0)[0] == pytest.approx(expected)
    with pytest.raises(ValueError, match="needs the classes 0 and 1"):
        GridSearchCV(native, {}, n_jobs=1).fit(da.from_array(X), y + 1)
    bayes = make_pipeline(StandardScaler(), GaussianNB())
    assert_allclose(split_scores(search, 1), looped_scores(bayes, X, y, splits, 300, "roc_auc"))


CANNOT_STREAM = [
    (GridSearchCV, DecisionTreeClassifier(random_state=0), {}, "has no partial_fit"),
    (GridSearchCV, GaussianNB(), {"cv": sk.TimeSeriesSplit(2)}, "TimeSeriesSplit cannot"),
    (GridSearchCV, GaussianNB(), {"scoring": lambda m, X, y: m.score(X, y)}, "whole fold"),
    (GridSearchCV, GaussianNB(), {"return_train_score": True}, "return_train_score"),
    (RacingSearchCV, GaussianNB(), {}, "RacingSearchCV cannot"),
]


@pytest.mark.parametrize(("kind", "estimator", "options", "reason"), CANNOT_STREAM)
def test_what_cannot_stream_is_scikit_learns_if_small_and_else_refused(
    table, monkeypatch, kind, estimator, options, reason
):
    frame, search = dd.from_pandas(table, chunksize=300), kind(estimator, {}, n_jobs=1, **options)
    search.fit(frame[FEATURES], frame.label)
    plain = sk.GridSearchCV(estimator, {}, **options).fit(table[FEATURES], table.label)
    assert_allclose(split_scores(search, 0), split_scores(plain, 0))
    monkeypatch.setattr("crossfold.api.streaming.available_memory", lambda: 50_000)
    for X in (frame[FEATURES], da.zeros((10**6, 5))):
        with pytest.raises(InputError, match=f"does not fit in memory.*{reason}"):
            search.fit(X, frame.label)


def test_partitions_that_do_not_line_up_are_refused(table):
    X, search = dd.from_pandas(table[FEATURES], chunksize=300), GridSearchCV(GaussianNB(), {})
    for size in (200, 400):
        with pytest.raises(InputError, match="Partition them alike"):
            search.fit(X, dd.from_pandas(table.label, chunksize=size))


def test_the_store_goes_by_content(table, tmp_path):
    def fit_times(rows):
        frame = dd.from_pandas(rows, chunksize=300)
        search = GridSearchCV(
            GaussianNB(), {}, cv=sk.KFold(2, shuffle=True), n_jobs=1, out=tmp_path
        )
        return search.fit(frame[FEATURES], frame.label).cv_results_["mean_fit_time"]

    assert fit_times(table) == fit_times(table.copy()) != fit_times(table.assign(a=-table.a))
