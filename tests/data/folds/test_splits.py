import numpy as np
import pytest
from pydantic import ValidationError
from sklearn import model_selection as sk
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression

from crossfold.data.folds.schemes import choose_scheme
from crossfold.errors import InputError
from crossfold.spec.options import TestOptions
from support.folds import dataset, split

rng = np.random.default_rng(0)
Y = rng.choice(np.array(["c", "a", "b"], dtype=object), 120)
GROUPS = rng.choice(np.array([f"g{i}" for i in range(15)], dtype=object), 120)
LABELS = rng.choice([-1, 7, 2, 10], 120)
SEEDED = {"random_state": 3}
SHUFFLED = {"shuffle": True, **SEEDED}


def assert_same(folds, pairs):
    for fold, (train, test) in zip(folds, pairs, strict=True):
        np.testing.assert_array_equal(fold.train, train)
        np.testing.assert_array_equal(fold.test, test)


@pytest.mark.parametrize(
    ("cv", "splitter", "groups"),
    [
        (None, sk.StratifiedKFold(**SHUFFLED), None),
        (3, sk.StratifiedKFold(3, **SHUFFLED), None),
        (None, sk.StratifiedGroupKFold(**SHUFFLED), GROUPS),
        ("holdout", sk.StratifiedShuffleSplit(1, test_size=0.25, **SEEDED), None),
        ("kfold", sk.KFold(**SHUFFLED), None),
        ({"kind": "kfold", "shuffle": False}, sk.KFold(), None),
        ("repeated-kfold", sk.RepeatedKFold(**SEEDED), None),
        ("repeated-stratified-kfold", sk.RepeatedStratifiedKFold(**SEEDED), None),
        ("shuffle-split", sk.ShuffleSplit(**SEEDED), None),
        ("stratified-shuffle-split", sk.StratifiedShuffleSplit(**SEEDED), None),
        ("leave-one-out", sk.LeaveOneOut(), None),
        ("group-kfold", sk.GroupKFold(**SHUFFLED), GROUPS),
        ("group-shuffle-split", sk.GroupShuffleSplit(**SEEDED), GROUPS),
        ("leave-one-group-out", sk.LeaveOneGroupOut(), GROUPS),
        (
            {"kind": "time-series", "gap": 2, "max_train_size": 30},
            sk.TimeSeriesSplit(gap=2, max_train_size=30),
            None,
        ),
        ({"kind": "predefined", "column": "fold"}, sk.PredefinedSplit(LABELS), None),
        ("sklearn.model_selection:ShuffleSplit", sk.ShuffleSplit(**SEEDED), None),
        ("sklearn.model_selection:GroupKFold", sk.GroupKFold(), GROUPS),
    ],
)
def test_folds_equal_scikit_learns(cv, splitter, groups):
    splits = split(dataset(Y, groups=groups, fold_labels=LABELS), cv, seed=3)
    assert_same(splits.folds, splitter.split(Y, Y, groups))
    assert splits.single_rows == (cv == "leave-one-out")
    assert not splits.warnings


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("cv", "mean"),
    [
        ({"kind": "holdout", "test_size": 0.3, "stratify": False}, 0.925926),
        ({"kind": "stratified-kfold", "n_splits": 3, "shuffle": False}, 0.955179),
        ({"kind": "kfold", "n_splits": 3, "shuffle": False}, 0.316290),
        ({"kind": "shuffle-split", "n_splits": 3, "test_size": 0.3}, 0.950617),
        ("leave-one-out", 0.955056),
    ],
)
def test_published_wine_figures(cv, mean):
    X, y = load_wine(return_X_y=True)
    pairs = [(fold.train, fold.test) for fold in split(dataset(y, X), cv, seed=8).folds]
    # 178 fits take a minute with the default solver. Newton's method minimises the same loss.
    solver = "newton-cholesky" if cv == "leave-one-out" else "lbfgs"
    model = LogisticRegression(max_iter=10000, solver=solver)
    assert sk.cross_val_score(model, X, y, cv=pairs).mean() == pytest.approx(mean, abs=1e-6)


@pytest.mark.parametrize(
    ("cv", "inner"),
    [("group-kfold", sk.GroupKFold(**SHUFFLED)), ("leave-one-group-out", sk.LeaveOneGroupOut())],
)
def test_nested_folds_use_groups_at_both_levels(cv, inner):
    splits = split(dataset(Y, groups=GROUPS), cv, nested="group-shuffle-split", seed=3)
    pairs = list(sk.GroupShuffleSplit(**SEEDED).split(Y, Y, GROUPS))
    assert_same([outer.fold for outer in splits.outer], pairs)
    for outer, (rows, _) in zip(splits.outer, pairs, strict=True):
        expected = inner.split(rows, Y[rows], GROUPS[rows])
        assert_same(outer.inner, [(rows[train], rows[test]) for train, test in expected])


def test_leave_one_out_stores_one_row_a_fold():
    folds = split(dataset(np.arange(20_000) / 2), "leave-one-out").folds
    assert len(folds) == 20_000
    assert all(fold._train is None for fold in folds)


@pytest.mark.parametrize("options", [{}, {"gap": 1}, {"gap": 7, "max_train_size": 25}])
def test_equal_times_stay_together(options):
    time = np.datetime64("2020-01-01") + np.random.default_rng(1).integers(0, 30, 120)
    splits = split(dataset(Y, time=time), options, nested=2, test=0.2)
    time = splits.train.time
    assert (time[:-1] <= time[1:]).all()
    assert time.max() < splits.test.time.min()
    assert all(len(set(splits.blocks[time == moment])) == 1 for moment in time)
    for fold in splits.folds + splits.outer[1].inner:
        assert time[fold.train].max() < time[fold.test].min()
        assert fold.test[0] - fold.train[-1] > options.get("gap", 0)
        assert len(fold.train) <= options.get("max_train_size", 120)
        for side in (fold.train, fold.test):
            assert np.isin(time, time[side]).sum() == len(side)


def test_groups_are_stratified_unless_every_class_has_plenty():
    groups = np.arange(10_000)
    plenty = dataset(groups % 2, groups=groups)
    expected = sk.GroupKFold(**SHUFFLED).split(groups, groups=groups)
    assert_same(split(plenty, None, seed=3).folds, expected)
    few = np.where(groups % 2, groups, groups % 100)
    scheme = choose_scheme(None, dataset(groups % 2, groups=few), "cv", 3)
    assert scheme.kind == "stratified-group-kfold"


def test_test_set_is_stratified_or_takes_whole_groups():
    splits = split(dataset(Y), test=0.25, seed=3)
    _, held = sk.train_test_split(np.arange(120), test_size=0.25, stratify=Y, **SEEDED)
    assert list(splits.test.rows) == sorted(held)
    assert sorted([*splits.train.rows, *held]) == list(range(120))
    grouped = split(dataset(Y, groups=GROUPS), test=0.25)
    assert set(grouped.train.groups).isdisjoint(grouped.test.groups)


@pytest.mark.parametrize("cv", ["kfold", "leave-one-out"])
def test_copies_train_with_their_originals_and_are_never_scored(cv):
    sources = np.array([None] * 60 + list(range(60)), dtype=object)
    data = dataset(np.tile(Y[:60], 2), ids=np.arange(120), augmented_from=sources)
    splits = split(data, cv, nested=2, test=0.2)
    assert (len(splits.train), len(splits.test)) == (96, 12)
    assert splits.test.ids.max() < 60
    ids = splits.train.ids
    for fold in splits.folds + splits.outer[0].inner:
        trained = ids[fold.train]
        assert ids[fold.test].max() < 60
        assert set(trained[trained >= 60] - 60) == set(trained[trained < 60])
        assert set(trained % 60).isdisjoint([*ids[fold.test], *splits.test.ids])


@pytest.mark.parametrize(
    ("cv", "columns", "message"),
    [
        ("stratifed-kfold", {}, "Did you mean 'stratified-kfold'"),
        ({"n_split": 3}, {}, "Did you mean 'n_splits'"),
        ({"knid": "kfold"}, {}, "Did you mean 'kind'"),
        ({"shuffle": "no"}, {}, "true or false"),
        ({"kind": "time-series", "gap": -1}, {}, "0 or more"),
        (1, {}, "at least one train/test split"),
        (500, {}, "Cannot split 120 rows"),
        ({"kind": "repeated-kfold", "n_repeats": 10**9}, {}, "too many"),
        ("predefined", {}, "needs `column`"),
        ("group-kfold", {}, "needs groups"),
        ("kfold", {"groups": GROUPS}, "ignores data.groups"),
        ("sklearn.model_selection:KFold", {"groups": GROUPS}, "both sides"),
        ({"column": "fold"}, {"groups": GROUPS, "fold_labels": LABELS}, "both sides"),
        ("kfold", {"time": np.arange(120)}, "train on the future"),
        (None, {"time": np.zeros(120)}, "too few distinct times"),
        (None, {"ids": np.arange(120), "augmented_from": np.full(120, 999)}, "no original"),
    ],
)
def test_bad_schemes_are_explained(cv, columns, message):
    with pytest.raises(InputError, match=message):
        split(dataset(Y, **columns), cv)


def test_warnings_are_collected():
    splits = split(dataset(np.array([0] * 20 + [1] * 2)))
    assert splits.description == "stratified 5-fold, shuffled"
    assert not splits.warnings  # The rare class is for `find_hazards` to name.
    unshuffled = split(dataset(Y, time=np.arange(120)), {"kind": "kfold", "shuffle": False})
    assert "later rows" in unshuffled.warnings[0]


@pytest.mark.parametrize(
    "entry", [{}, {"size": 1.5}, {"size": 0}, {"size": True}, {"size": 0.2, "path": "a.csv"}]
)
def test_bad_test_options(entry):
    with pytest.raises(ValidationError):
        TestOptions(**entry)
