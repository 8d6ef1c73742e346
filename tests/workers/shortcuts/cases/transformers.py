"""Contract cases for the shortcuts of the steps before the last."""

from dataclasses import replace

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, SelectPercentile
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder

from workers.shortcuts.cases.case import ROWS, Case, Data, table

ONE_PCA = "one PCA for all sizes"
ONE_SCORING = "one scoring of features"
TEXT = "text tokenised once"
BRANCHES = "unchanged branches fitted once"


def case(shortcut, label, step, grid, data="plain", before=(), output=None, **options):
    """A search over `step`, ahead of an iterative model that would amplify any rounding."""
    steps = [*before, ("step", step), ("model", LogisticRegression())]
    pipeline = Pipeline(steps).set_output(transform=output) if output else Pipeline(steps)
    grid = {f"step__{name}": values for name, values in grid.items()}
    return Case(shortcut, label, pipeline, grid, data, weights_to="model__sample_weight", **options)


def texts():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=ROWS)
    words = [(rng.zipf(1.4, rng.integers(30)) + topic) % 200 for topic in y]
    return Data([" ".join(f"w{word}" for word in row) for row in words], y)


def mixed():
    data = table("frame", True)
    X = data.X.mask(data.X > 1.5)
    return replace(data, X=X.assign(town=np.resize(list("abcde"), ROWS), text=texts().X))


def tall():
    return table("plain", True, rows=1100, columns=60)


def pca():
    sizes = {"n_components": [1, 3, 0.8, None]}
    for variant in ("plain", "weights", "float32", "frame", "classes", "rare class", "ties"):
        yield case(ONE_PCA, variant, PCA(), sizes, variant)
    for solver in ("full", "covariance_eigh"):
        step = PCA(svd_solver=solver, whiten=True)
        yield case(ONE_PCA, f"{solver}, whitened", step, sizes, "frame", output="pandas")
    yield case(ONE_PCA, "too many", PCA(), {"n_components": [2, 3, 7, -1]}, served=2)
    few, seeded = {"n_components": [2, 3]}, PCA(random_state=0)
    yield case(ONE_PCA, "sparse", seeded, few, "sparse", fits=0)
    yield case(ONE_PCA, "auto picks randomized", seeded, few, tall, fits=0)


def selection():
    for variant in ("plain", "weights", "sparse", "float32", "frame", "rare class", "ties"):
        yield case(ONE_SCORING, variant, SelectKBest(), {"k": [1, 4, "all"]}, variant)
    yield case(ONE_SCORING, "invalid k", SelectKBest(), {"k": [2, 9, -1]}, served=2)
    shares = {"percentile": [20, 50]}
    yield case(ONE_SCORING, "percentile", SelectPercentile(), shares, "frame", output="pandas")


def text():
    pruning = {"min_df": [1, 2], "max_df": [0.3, 1.0], "max_features": [None, 15]}
    weighing = {"binary": [False, True], "norm": ["l1", "l2"], "sublinear_tf": [False, True]}
    yield case(TEXT, "counts", CountVectorizer(), pruning, texts)
    yield case(TEXT, "tf-idf", TfidfVectorizer(), pruning, texts)
    yield case(TEXT, "float32", TfidfVectorizer(dtype=np.float32), weighing, texts)
    ngrams = {"ngram_range": [(1, 1), (1, 2)], "use_idf": [False, True]}
    yield case(TEXT, "n-grams", TfidfVectorizer(), ngrams, texts, fits=2)
    pick = [("pick", FunctionTransformer(lambda X: X["text"]))]
    yield case(TEXT, "second step", TfidfVectorizer(), pruning, mixed, before=pick)
    yield case(TEXT, "no term left", CountVectorizer(), {"min_df": [1, 2, 999]}, texts, served=2)
    fixed = CountVectorizer(vocabulary=["w1", "w2"])
    yield case(TEXT, "fixed vocabulary", fixed, {"binary": [False, True]}, texts, fits=0)


def branches():
    numbers = ("numbers", SimpleImputer(), ["x0", "x1", "x2"])
    town = ("town", TargetEncoder(cv=KFold(3)), ["town"])
    strategies = {"numbers__strategy": ["mean", "median"]}
    for output in ("default", "pandas"):
        step = ColumnTransformer([numbers, town])
        yield case(BRANCHES, f"columns, {output}", step, strategies, mixed, output=output)
    step = ColumnTransformer([numbers, ("text", TfidfVectorizer(), "text")])
    yield case(BRANCHES, "text column", step, strategies | {"text__min_df": [1, 3]}, mixed)
    union = FeatureUnion([("pca", PCA(random_state=0)), ("best", SelectKBest(k=2))])
    for variant in ("plain", "weights", "sparse", "float32", "frame"):
        yield case(BRANCHES, f"union, {variant}", union, {"pca__n_components": [1, 2]}, variant)
    sizes = {"pca__n_components": [1, 2, 99]}
    yield case(BRANCHES, "a failing branch", union, sizes, served=2)
    in_place = FeatureUnion([("scale", StandardScaler(copy=False)), ("pca", PCA())])
    # One prediction only: scikit-learn would make any other from rows that it has overwritten.
    once = {"train_scores": False, "scoring": "neg_log_loss"}
    yield case(BRANCHES, "in place", in_place, sizes, fits=0, **once)


CASES = [*pca(), *selection(), *text(), *branches()]
