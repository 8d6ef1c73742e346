import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, ParameterGrid
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.random_projection import GaussianRandomProjection

from crossfold_workers.shortcuts.cache import Cache
from crossfold_workers.shortcuts.transformers.branches import UnchangedBranches

NUMBERS = np.random.default_rng(0).normal(size=(60, 6))


@pytest.fixture
def table(documents):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": np.where(rng.random(60) < 0.2, np.nan, rng.normal(size=60)),
            "visits": rng.poisson(3, 60),
            "town": rng.choice(list("abcd"), 60),
            "title": documents[::-1],
            "body": documents,
        }
    )


def candidates(composite, **grid):
    return [clone(composite).set_params(**params) for params in ParameterGrid(grid)]


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("budget", [0, 10**6])
def test_mixed_columns(served, table, labels, output, budget):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    composite = ColumnTransformer(
        [
            ("num", numbers, make_column_selector(dtype_include="number")),
            ("target", TargetEncoder(cv=KFold(3)), ["town"]),
            ("nameless", FunctionTransformer(np.sqrt), ["visits"]),
            ("kept", "passthrough", ["visits"]),
            ("empty", StandardScaler(), []),
        ]
    ).set_output(transform=output)
    group = candidates(
        composite,
        num__simpleimputer__strategy=["mean", "median"],
        transformer_weights=[None, {"target": 2}],
    )
    assert served(UnchangedBranches(), group, table, labels, cache=Cache(budget)) == [0, 1, 2, 3]


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize(("output", "threshold"), [("default", 1), ("default", 0), ("pandas", 0)])
def test_text_columns(served, table, labels, first, output, threshold):
    composite = ColumnTransformer(
        [
            ("title", TfidfVectorizer(), "title"),
            ("body", TfidfVectorizer(), "body"),
            ("town", OneHotEncoder(sparse_output=output == "default"), ["town"]),
        ],
        sparse_threshold=threshold,
    )
    group = candidates(composite, body__min_df=[1, 3])
    with config_context(transform_output=output):
        assert served(UnchangedBranches(), group, table, labels, first=first) == [0, 1]


def test_names_columns_of_an_array_by_their_place_in_it(served, labels):
    composite = ColumnTransformer([("a", PCA(), [0, 1, 2]), ("b", StandardScaler(), slice(3, 5))])
    group = candidates(composite.set_output(transform="pandas"), a__n_components=[1, 2])
    assert served(UnchangedBranches(), group, NUMBERS, labels) == [0, 1]


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_union(served, labels, output):
    union = FeatureUnion([("pca", PCA()), ("scaled", StandardScaler())])
    group = candidates(union.set_output(transform=output), pca=[PCA(1), PCA(2), "drop"])
    assert served(UnchangedBranches(), group, NUMBERS, labels) == [0, 1, 2]


def test_a_lone_union_of_vectorizers(served, documents, labels):
    union = FeatureUnion([("w", CountVectorizer()), ("c", TfidfVectorizer(analyzer="char"))])
    assert served(UnchangedBranches(), [union], documents, labels) == [0]


def test_fits_an_unchanged_branch_once(splits, labels, monkeypatch):
    fits, fit = [], StandardScaler.fit
    monkeypatch.setattr(StandardScaler, "fit", lambda *args: fits.append(1) or fit(*args))
    union = FeatureUnion([("pca", PCA()), ("scaled", StandardScaler())])
    group = candidates(union, pca__n_components=[1, 2, 3])
    assert len(list(UnchangedBranches().fit(group, next(splits(NUMBERS, labels))))) == 3
    assert len(fits) == 1


def test_unseeded_twins_stay_independent(splits, labels):
    union = FeatureUnion([(name, GaussianRandomProjection(1)) for name in "ab"])
    group = candidates(union, transformer_weights=[None, {"a": 2}])
    _, product = next(UnchangedBranches().fit(group, next(splits(NUMBERS, labels))))
    assert not np.allclose(*product.train.T)


def test_declines_with_nothing_to_share(served, labels):
    group = candidates(FeatureUnion([("pca", PCA())]), pca__n_components=[1, 2])
    assert served(UnchangedBranches(), group, NUMBERS, labels) == []


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_shares_a_function_that_leaves_its_input_alone(served, labels, form):
    union = FeatureUnion([("own", FunctionTransformer(lambda X: X**2)), ("pca", PCA())])
    group = candidates(union, pca__n_components=[1, 2])
    assert served(UnchangedBranches(), group, form(NUMBERS), labels) == [0, 1]
