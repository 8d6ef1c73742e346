"""Trees grown from ranks are scikit-learn's, node for node and bit for bit."""

import os
import pickle
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from scipy import sparse
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import crossfold
from crossfold_workers.shortcuts.models.ranked import columns, grower, loading
from crossfold_workers.shortcuts.models.tree_rules import NO_SPLIT, Limits

pytestmark = pytest.mark.skipif(
    not (grower.is_proved_for(DecisionTreeClassifier()) and find_spec("numba")),
    reason="Trees are not grown from ranks on this platform",
)
SEEDS = int(os.environ.get("RANKED_TREE_SEEDS", "300"))


@pytest.fixture(autouse=True)
def forced(monkeypatch):
    monkeypatch.setenv(loading.SETTING, "always")


@pytest.fixture
def grown(monkeypatch):
    """For each tree offered to the compiled loops, whether they grew it."""
    loading.load(0)
    results, grow = [], grower.Grower.grow

    def noting(*arguments):
        tightest = grow(*arguments)
        results.append(tightest is not None)
        return tightest

    monkeypatch.setattr(grower.Grower, "grow", noting)
    return results


def one(rng, *options):
    return options[rng.integers(len(options))]


def draw_column(rng, n):
    values = rng.normal(size=n)
    return one(
        rng,
        values,
        values.round(one(rng, 0, 1)),
        values > one(rng, -2, 0, 1, 2),
        values * (rng.random(n) < one(rng, 0.02, 0.2, 0.6)),
        np.full(n, one(rng, 0, -0.0, 3)),
        # Steps on either side of the least that scikit-learn splits at.
        (3 * values).round() * one(rng, 4e-8, 1e-7, 1.2e-7) + one(rng, 0, 0.3, 1),
        (values > 0) * one(rng, 1e-7, 2e-7),
        np.sign(values) * one(rng, 1, 3e38),
    )


def draw_problem(rng):
    n, width = one(rng, 3, 12, 60, 60, 300, 300, 1500), one(rng, 1, 3, 8, 20)
    X = np.column_stack([draw_column(rng, n + 40) for _ in range(width)]).astype(np.float32)
    X[:, -1] = X[:, one(rng, 0, -1, -1)]
    signal = np.sign(X[:n, :3]).sum(axis=1) + one(rng, 0, 1, 1) * rng.normal(size=n)
    if rng.random() < 0.3:
        tree = DecisionTreeRegressor()
        y = (signal * one(rng, 1, 1000)).round() + one(rng, 0, 10**5)
    else:
        tree = DecisionTreeClassifier(criterion=one(rng, "gini", "gini", "entropy", "log_loss"))
        y = np.unique(signal.round() % one(rng, 2, 2, 3, 9), return_inverse=True)[1]
    tree.set_params(
        splitter=one(rng, "best", "best", "random"),
        max_depth=one(rng, None, None, None, 1, 5),
        max_features=one(rng, None, "sqrt", 1, 0.5),
        min_samples_split=one(rng, 2, 2, 7, 0.1),
        min_samples_leaf=one(rng, 1, 1, 1, 3, 0.05),
        min_weight_fraction_leaf=one(rng, 0, 0, 0, 0.05),
        min_impurity_decrease=one(rng, 0, 0, 0, 0.003),
        random_state=int(rng.integers(1000)),
    )
    weights = one(rng, None, rng.poisson(1, n) + (np.arange(n) == 0), rng.integers(1, 50, n) * 1.0)
    form = one(rng, np.asarray, np.asarray, sparse.csc_array)
    return tree, form(X[:n]), y, weights, one(rng, np.asarray, sparse.csr_array)(X[-60:])


def assert_same_tree(found, expected):
    found, expected = found.__getstate__(), expected.__getstate__()
    assert found["max_depth"] == expected["max_depth"]
    np.testing.assert_array_equal(found["nodes"], expected["nodes"])
    np.testing.assert_array_equal(found["values"], expected["values"])


def grow_from_ranks(tree, X, y, weights, query, limits):
    n_classes = y.max() + 1 if is_classifier(tree) else 0
    assert grower.is_proved_on([X, query], y[:, None], n_classes)
    fold = grower.RankedFold.of(X, y[:, None], n_classes, [query])
    growing = grower.Grower(loading.load(0), fold, tree)
    return growing, growing.grow(limits, weights, tree.random_state)


@pytest.mark.filterwarnings("ignore:The number of unique classes", "ignore::RuntimeWarning")
@pytest.mark.parametrize("part", range(3))
def test_random_trees_have_scikit_learns_nodes_and_predictions(part, monkeypatch):
    # Without spare cells, fewer sparse columns are held densely.
    monkeypatch.setattr(columns, "SPARE_CELLS", 0 if part else columns.SPARE_CELLS)
    nodes = 0
    for seed in range(part, SEEDS, 3):
        print("Seed", seed)
        tree, X, y, weights, query = draw_problem(np.random.default_rng(seed))
        growing, tightest = grow_from_ranks(tree, X, y, weights, query, Limits.of(tree, X.shape))
        leaf = clone(tree).set_params(min_samples_split=NO_SPLIT).fit(X, y, weights).tree_
        found = growing.as_tree(leaf)
        assert_same_tree(found, tree.fit(X, y, weights).tree_)
        np.testing.assert_array_equal(growing.answers()[0], tree.tree_.value[tree.apply(query)])
        tree.set_params(max_depth=tightest.depth, min_samples_split=min(tightest.rows, NO_SPLIT))
        assert_same_tree(found, tree.fit(X, y, weights).tree_)
        nodes += found.node_count
    assert nodes > 10 * SEEDS / 3


def test_a_column_with_thousands_of_values():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(9000, 2)).astype(np.float32), rng.integers(2, size=9000)
    tree = DecisionTreeClassifier(random_state=0).fit(X, y)
    growing, _ = grow_from_ranks(tree, X, y, None, -X, Limits.of(tree, X.shape))
    np.testing.assert_array_equal(growing.answers()[0][:, 0], tree.predict_proba(-X))


def table(rows=80):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 5)).round(1)
    return X, np.digitize(X[:, 0] + rng.normal(size=rows), [-0.5, 1])


X, Y = table()
FOREST = RandomForestClassifier(4, random_state=0)
REGRESSOR = RandomForestRegressor(4, random_state=0)
TREE = DecisionTreeClassifier(random_state=0)
FRACTIONS = np.linspace(0.5, 2, len(Y))


def but(estimator, **params):
    return clone(estimator).set_params(**params)


SEARCHES = {
    "forest": (True, FOREST, X, Y, None),
    "sparse forest": (True, FOREST, sparse.csr_array(X * (X > 0)), Y, None),
    "weights as chances": (True, but(FOREST, class_weight="balanced"), X, Y, FRACTIONS),
    "part of the rows": (True, but(FOREST, max_samples=0.5), X, np.array(list("abc"))[Y], None),
    "whole targets": (True, REGRESSOR, X, 1000 * Y, None),
    "whole class weights": (True, but(TREE, class_weight={0: 3, 1: 1, 2: 2}), X, Y, Y + 1),
    "fractional class weights": (False, but(TREE, class_weight="balanced"), X, Y, None),
    "fractional weights": (False, but(FOREST, bootstrap=False), X, Y, FRACTIONS),
    "negative weights": (False, TREE, X, Y, np.resize([-1, *[9] * 39], len(Y))),
    "huge weights": (False, TREE, X, Y, np.full(len(Y), 2**40)),
    "balanced subsamples": (False, but(FOREST, class_weight="balanced_subsample"), X, Y, None),
    "fractional targets": (False, REGRESSOR, X, FRACTIONS, None),
    "targets whose squares round": (False, REGRESSOR, X, Y + 2**25, None),
    "absolute error": (False, but(REGRESSOR, criterion="absolute_error"), X, Y, None),
    "missing values": (False, FOREST, np.where(X > 1, np.nan, X), Y, None),
    "two outputs": (False, REGRESSOR, X, np.c_[Y, -Y], None),
    "pruning": (False, but(FOREST, ccp_alpha=0.02), X, Y, None),
    "a number of leaves": (False, but(FOREST, max_leaf_nodes=5), X, Y, None),
    "constraints": (False, but(REGRESSOR, monotonic_cst=[1, 0, 0, 0, 0]), X, Y, None),
}


@pytest.mark.filterwarnings("ignore:The scoring .* does not support sample_weight")
@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_uses_ranks_only_where_they_are_proved(name, grown):
    proved, estimator, X, y, weights = SEARCHES[name]
    params = {} if weights is None else {"sample_weight": weights}
    grid, cv = {"max_depth": [3, None]}, model_selection.KFold(2)
    expected = model_selection.GridSearchCV(estimator, grid, cv=cv).fit(X, y, **params)
    found = crossfold.GridSearchCV(estimator, grid, cv=cv, n_jobs=1).fit(X, y, **params)
    assert any(grown) == proved
    for key in ("split0_test_score", "split1_test_score"):
        np.testing.assert_allclose(found.cv_results_[key], expected.cv_results_[key], 0, 1e-12)
    np.testing.assert_array_equal(found.predict(X), expected.predict(X))


def test_a_sparse_entry_that_is_given_twice_is_declined():
    for rows, proved in (([1, 0], True), ([1, 1], False)):
        column = sparse.csc_matrix((np.ones(2, np.float32), rows, [0, 2]), (len(Y), 1))
        assert grower.is_proved_on([column], Y[:, None], 3) == proved


def assert_same_attributes(found, expected):
    assert vars(found).keys() == vars(expected).keys()
    for name, value in vars(expected).items():
        if name == "tree_":
            assert_same_tree(found.tree_, value)
        elif name == "estimators_":
            for pair in zip(found.estimators_, value, strict=True):
                assert_same_attributes(*pair)
        else:
            assert repr(getattr(found, name)) == repr(value), name


@pytest.mark.parametrize("threads", [None, 2])
@pytest.mark.parametrize("forest", [but(FOREST, class_weight="balanced"), REGRESSOR])
def test_the_refitted_winner_is_scikit_learns_in_every_attribute(forest, threads, grown):
    model = make_pipeline(StandardScaler(), but(forest, min_samples_split=0.05, n_jobs=threads))
    found = crossfold.GridSearchCV(model, {}, cv=2, n_jobs=1).fit(X, Y).best_estimator_
    assert grown == [True] * 3 * forest.n_estimators
    assert_same_attributes(found[-1], model.fit(X, Y)[-1])
    assert b"crossfold" not in pickle.dumps(found)


def test_share_false_uses_no_ranks(grown):
    crossfold.GridSearchCV(FOREST, {}, cv=2, n_jobs=1, share=False).fit(X, Y)
    assert not grown


def test_the_loops_are_loaded_once_trees_have_taken_as_long(monkeypatch, grown):
    monkeypatch.delenv(loading.SETTING)
    monkeypatch.setattr(loading, "_loaded", False)
    monkeypatch.setattr(loading, "_forgone", 0.0)
    monkeypatch.setattr(loading, "_price", lambda: 0.03)
    monkeypatch.setattr(loading, "LOAD_SECONDS", 0.03)
    crossfold.cross_val_score(FOREST, X, Y, cv=2, n_jobs=1)
    assert not grown
    crossfold.cross_val_score(FOREST, X, Y, cv=model_selection.KFold(20), n_jobs=1)
    assert 0 < len(grown) < 20 * FOREST.n_estimators


PROGRAM = """
import sys
from importlib.util import find_spec
from sklearn import datasets, ensemble
import crossfold
from crossfold_workers.shortcuts.models.ranked import loading
search = crossfold.GridSearchCV(ensemble.RandomForestClassifier(10), {}, n_jobs=1)
search.fit(*datasets.load_iris(return_X_y=True))
assert "numba" not in sys.modules
assert loading._price() == loading.COMPILE_SECONDS
"""


def test_a_small_search_imports_no_numba_and_the_loops_import_without_a_cache(tmp_path):
    (tmp_path / "file").touch()
    environment = os.environ | {
        loading.SETTING: "",
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "below"),
    }
    subprocess.run([sys.executable, "-c", PROGRAM], env=environment, check=True)
