"""The earlier steps of a pipeline, and estimators that write to their input."""

import numpy as np
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from sklearn import feature_selection, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.pipeline import FeatureUnion, Pipeline

from differential.space import Space, draw_space
from differential.user_code import Scribbler, centring_scores, coarse_scores, doubled_in_place

BOTH = [True, False]


def scaler(chance, data):
    if data.has("sparse") or chance.maybe(0.2):
        return Space(chance.one(preprocessing.MaxAbsScaler, preprocessing.Normalizer)())
    if chance.maybe(0.3):
        return Space(preprocessing.MinMaxScaler(clip=chance.maybe(0.5)))
    return draw_space(chance, preprocessing.StandardScaler(), {}, {"with_std": BOTH})


def imputer(chance, data):
    settings = {"strategy": ["mean", "constant"], "add_indicator": BOTH}
    return draw_space(chance, SimpleImputer(), {}, settings)


def components(chance, data):
    if data.has("sparse") and chance.maybe(0.5):
        return draw_space(chance, TruncatedSVD(n_iter=1), {"n_components": [1, 2]}, {})
    settings = {"whiten": BOTH, "svd_solver": ["full", "covariance_eigh", "randomized", "arpack"]}
    return draw_space(chance, PCA(), {"n_components": [1, 2, 3, 5, 0.6, 0.95, None]}, settings)


def selector(chance, data):
    usual = feature_selection.f_classif if data.classify else feature_selection.f_regression
    kind = chance.one(feature_selection.SelectKBest, feature_selection.SelectPercentile)
    shared = {"k": [1, 2, 3, 9, "all"], "percentile": [10, 34, 50, 75, 100]}
    return draw_space(chance, kind(chance.one(usual, usual, coarse_scores)), shared, {})


def vectorizer(chance, data):
    shared = {
        "min_df": [1, 2, 5, 0.2],
        "max_df": [1.0, 0.4, 8],
        "max_features": [3, 6, 12, None],
        "binary": BOTH,
        "use_idf": BOTH,
        "smooth_idf": BOTH,
        "sublinear_tf": BOTH,
        "norm": ["l1", "l2", None],
    }
    settings = {
        "ngram_range": [(1, 2), (2, 2)],
        "analyzer": ["word", "char_wb"],
        "lowercase": BOTH,
        "strip_accents": ["unicode", None],
        "stop_words": [["the", "and"], None],
        "dtype": [np.float32, np.float64],
    }
    return draw_space(chance, chance.one(CountVectorizer, TfidfVectorizer)(), shared, settings)


def resampler(chance, data):
    kind = chance.one(RandomOverSampler, RandomUnderSampler, SMOTE)
    estimator = SMOTE(k_neighbors=1) if kind is SMOTE else kind()
    return draw_space(chance, estimator, {}, {"sampling_strategy": ["auto", "all"]})


def branches(chance, data, first=None):
    """A union or column transformer, of which one branch or the weights vary."""
    one = first or chance.one(components, selector, scaler)(chance, data)
    other = chance.one(scaler(chance, data).estimator, "passthrough", preprocessing.MaxAbsScaler())
    if chance.maybe(0.5):
        parts = [("one", one.estimator), ("other", other)]
        estimator = FeatureUnion(chance.some(parts, 2))
    else:
        columns = chance.one([0, 1, 2], slice(0, 3))
        parts = [("one", one.estimator, columns), ("other", other, chance.one([0], slice(1, None)))]
        remainder = chance.one("drop", "passthrough")
        estimator = ColumnTransformer(chance.some(parts, 2), remainder=remainder)
    grid = one.under("one")
    if not grid or chance.maybe(0.2):
        grid["transformer_weights"] = [None, {"one": 0.5}]
    return Space(estimator, grid)


def nested(chance, data, kind=Pipeline):
    first, second = scaler(chance, data), chance.one(components, selector)(chance, data)
    steps = [("first", first.estimator), ("second", second.estimator)]
    return Space(kind(steps), first.under("first") | second.under("second"))


def transformer(chance, data):
    return chance.one(scaler, components, components, selector, branches, nested)(chance, data)


def writing_step(chance, data):
    ridge = (RidgeClassifier if data.classify else Ridge)(copy_X=False)
    space = chance.one(
        Space(feature_selection.SelectKBest(centring_scores, k=2), {"k": [1, 2]}),
        Space(feature_selection.SelectFromModel(ridge)),
        Space(preprocessing.FunctionTransformer(np.nan_to_num, kw_args={"copy": False})),
        Space(preprocessing.FunctionTransformer(doubled_in_place)),
        Space(preprocessing.StandardScaler(copy=False)),
        Space(SimpleImputer(copy=False)),
        Space(PCA(copy=False, random_state=0), {"n_components": [1, 2]}),
        Space(Scribbler(chance.one("X", "y"))),
    )
    return branches(chance, data, space) if chance.maybe(0.3) else space


def writing_model(chance, data):
    ridge = (RidgeClassifier if data.classify else Ridge)(copy_X=False)
    if chance.maybe(0.5):
        return Space(ridge, {"alpha": [0.1, 1, 10]})
    kind = AdaBoostClassifier if data.classify else AdaBoostRegressor
    return Space(kind(ridge, random_state=chance.random_state()), {"n_estimators": [1, 2]})
