"""The estimators that end a pipeline, each with the settings that make its shortcuts hard."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from crossfold_workers.wrappers import EncodedLabels
from differential.space import Space, draw_space

BOTH = [True, False]
DEPTHS = [1, 2, 3, 5, 8, 30]
ROUNDS = [1, 2, 3, 5, 8]
LEAVES = {
    "min_samples_leaf": [2, 5, 0.1],
    "min_weight_fraction_leaf": [0.05, 0.2],
    "min_impurity_decrease": [0.001, 0.05],
    "max_leaf_nodes": [3, 8, 50],
    "ccp_alpha": [0.0, 0.01, 0.1],
}
FEATURES = [1, 2, 3, "sqrt", "log2", 0.5, 1.0, None]
TREE_LIMITS = {"max_depth": [*DEPTHS, None], "min_samples_split": [2, 3, 4, 6, 12, 0.2]}


@dataclass(frozen=True)
class Model:
    """A family of estimators, and the traits of data on which most of them fail."""

    draw: Callable
    refused: tuple = ()


def _class_weights(data):
    return ["balanced", {np.asarray(data.y).ravel()[:1].tolist()[0]: 2.5}, None]


def _tree_settings(data):
    criteria = ["squared_error", "absolute_error", *["poisson"] * data.has("positive targets")]
    return LEAVES | {
        "criterion": ["gini", "entropy", "log_loss"] if data.classify else criteria,
        "class_weight": _class_weights(data),
    }


def forest(chance, data):
    kinds = [ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor]
    if data.classify:
        kinds = [ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier]
    estimator = chance.choice(kinds)(3, bootstrap=chance.maybe(0.6))
    settings = _tree_settings(data)
    settings["class_weight"].append("balanced_subsample")
    if estimator.bootstrap:
        settings |= {"max_samples": [0.5, 10], "oob_score": [True, False, False]}
    shared = TREE_LIMITS | {"n_estimators": [1, 2, 3, 5], "max_features": FEATURES}
    return draw_space(chance, estimator, shared, settings)


def single_tree(chance, data):
    kinds = [tree.DecisionTreeRegressor, tree.ExtraTreeRegressor]
    if data.classify:
        kinds = [tree.DecisionTreeClassifier, tree.ExtraTreeClassifier]
    settings = _tree_settings(data) | {"max_features": FEATURES, "splitter": ["best", "random"]}
    if len(shape := np.shape(data.X)) == 2 and chance.maybe(0.1):
        settings["monotonic_cst"] = [[1] + [0] * (shape[1] - 1)]
    return draw_space(chance, chance.choice(kinds)(), TREE_LIMITS, settings)


def gradient_boosting(chance, data):
    estimator = ensemble.GradientBoostingRegressor(n_estimators=3)
    losses = ["absolute_error", "huber", "quantile"]
    if data.classify:
        estimator = ensemble.GradientBoostingClassifier(n_estimators=3)
        losses = ["log_loss", *["exponential"] * (not data.has("several classes"))]
    settings = LEAVES | {
        "loss": losses,
        "learning_rate": [0.5, 1.0],
        "subsample": [0.5, 0.8],
        "max_features": FEATURES,
        "min_samples_split": [4, 12],
        "n_iter_no_change": [1, 2],
        "validation_fraction": [0.3],
        "tol": [0.05],
        "init": ["zero"],
    }
    return draw_space(chance, estimator, {"n_estimators": ROUNDS, "max_depth": DEPTHS}, settings)


def histogram_boosting(chance, data):
    kind, losses = ensemble.HistGradientBoostingRegressor, ["absolute_error", "quantile"]
    losses += ["poisson"] * data.has("positive targets")
    options = {"quantile": 0.3}
    if data.classify:
        kind, losses, options = ensemble.HistGradientBoostingClassifier, ["log_loss"], {}
    estimator = kind(max_iter=2, min_samples_leaf=chance.one(2, 5, 8), **options)
    if chance.maybe(0.25):
        estimator.set_params(early_stopping=True, n_iter_no_change=chance.one(1, 2))
        estimator.set_params(validation_fraction=chance.one(0.3, None), tol=chance.one(1e-7, 0.05))
    settings = {
        "loss": losses,
        "learning_rate": [0.5, 1.0],
        "l2_regularization": [1.0, 100.0],
        "max_features": [0.5],
        "max_leaf_nodes": [2, 4, None],
        "max_bins": [4, 16],
        "class_weight": ["balanced"],
        "interaction_cst": ["no_interactions"],
    }
    shared = {"max_iter": [1, 2, 3, 5], "max_depth": [*DEPTHS, None]}
    return draw_space(chance, estimator, shared, settings)


def adaboost(chance, data):
    kind = ensemble.AdaBoostClassifier if data.classify else ensemble.AdaBoostRegressor
    ridge = linear_model.RidgeClassifier if data.classify else linear_model.Ridge
    bases = [single_tree(chance, data).estimator, ridge()]
    settings = {"estimator": bases, "learning_rate": [0.1, 2.0], "loss": ["square", "exponential"]}
    return draw_space(chance, kind(n_estimators=2), {"n_estimators": [1, 2, 3, 5]}, settings)


def xgboost(chance, data):
    estimator = (XGBClassifier if data.classify else XGBRegressor)(n_estimators=3, n_jobs=1)
    settings = {
        "learning_rate": [0.05, 1.0],
        "subsample": [0.5, 0.8],
        "colsample_bytree": [0.5],
        "colsample_bylevel": [0.5],
        "colsample_bynode": [0.5],
        "gamma": [0.1, 2],
        "reg_alpha": [0.5, 5],
        "min_child_weight": [0, 0.1, 3],
        "tree_method": ["hist", "exact", "approx"],
        "grow_policy": ["lossguide"],
        "max_leaves": [3, 6],
        "max_bin": [4],
        "num_parallel_tree": [2],
        "booster": ["gbtree", "gbtree", "dart"],
        "scale_pos_weight": [3],
    }
    if not data.classify:
        settings["objective"] = ["reg:absoluteerror", "reg:pseudohubererror"]
    shared = {"n_estimators": ROUNDS, "max_depth": [0, *DEPTHS, None]}
    return draw_space(chance, estimator, shared, settings)


def xgboost_on_any_labels(chance, data):
    inner = xgboost(chance, data)
    inner.grid.setdefault("n_estimators", chance.some(ROUNDS, 2))
    return (
        Space(EncodedLabels(inner.estimator), inner.under("estimator")) if data.classify else inner
    )


def lightgbm(chance, data):
    estimator = (LGBMClassifier if data.classify else LGBMRegressor)(
        n_estimators=4, min_child_samples=chance.one(1, 2, 5), n_jobs=1, verbose=-1
    )
    bagging = chance.maybe(0.5)
    if bagging:  # Some rounds then find no split, and later ones do.
        estimator.set_params(subsample=0.5, subsample_freq=1, reg_alpha=chance.one(0, 1, 2, 3))
    settings = {
        "learning_rate": [0.5, 1.0],
        "colsample_bytree": [0.3, 0.6],
        "min_split_gain": [0.1, 2],
        "reg_lambda": [10],
        "num_leaves": [2, 4],
        "boosting_type": ["gbdt", "gbdt", "dart", "rf" if bagging else "goss"],
        "class_weight": ["balanced"],
    }
    if not data.classify:
        settings["objective"] = ["l1", "huber", "quantile"]
    if chance.maybe(0.2):
        estimator.set_params(**{chance.one("extra_trees", "linear_tree", "zero_as_missing"): True})
    shared = {"n_estimators": [*ROUNDS, 15], "max_depth": [-1, *DEPTHS]}
    return draw_space(chance, estimator, shared, settings)


def iterative(chance, data):
    kinds = [linear_model.Lasso, linear_model.ElasticNet, linear_model.SGDRegressor, svm.LinearSVR]
    if data.classify:
        kinds = [linear_model.LogisticRegression] * 2 + [linear_model.SGDClassifier, svm.LinearSVC]
    estimator = chance.choice(kinds)(max_iter=30, tol=chance.one(1e-4, 1e-2))
    settings = {
        "C": [0.01, 10],
        "alpha": [0.001, 0.1],
        "fit_intercept": BOTH,
        "class_weight": _class_weights(data),
        "solver": ["liblinear", "newton-cg", "newton-cholesky", "sag", "saga"],
        "selection": ["random"],
        "positive": BOTH,
        "precompute": BOTH,
        "early_stopping": BOTH,
        "average": BOTH,
        "dual": ["auto"] if isinstance(estimator, svm.LinearSVR) else [False],
        "warm_start": BOTH,
    }
    if isinstance(estimator, linear_model.SGDClassifier):
        settings["loss"] = ["log_loss", "modified_huber"]
    space = draw_space(chance, estimator, {"max_iter": [1, 2, 5, 8, 12, 20, 50, 100]}, settings)
    if isinstance(estimator, linear_model.LogisticRegression) and chance.maybe(0.2):
        space.grid["C"] = [0.01, 10]
        vars(estimator).update({"penalty": None} if hasattr(estimator, "penalty") else {})
    return space


def perceptron(chance, data):
    kind = neural_network.MLPClassifier if data.classify else neural_network.MLPRegressor
    estimator = kind((3,), max_iter=4, tol=chance.one(1e-4, 0.5), n_iter_no_change=chance.one(1, 2))
    shared = {
        "max_iter": [2, 3, 4, 6, 9],
        "momentum": [0.5, 0.9],
        "learning_rate": ["constant", "adaptive", "invscaling"],
    }
    settings = {
        "solver": ["sgd", "lbfgs"],
        "early_stopping": [True, False, False],
        "activation": ["tanh"],
        "beta_1": [0.5, 0.8],
        "power_t": [0.1, 0.3],
    }
    return draw_space(chance, estimator, shared, settings)


def neighbours(chance, data):
    kind = neighbors.KNeighborsClassifier if data.classify else neighbors.KNeighborsRegressor
    shared = {
        "n_neighbors": [1, 2, 3, 4, 5, 8, 11, 20],
        "weights": ["uniform", "distance"],
        "leaf_size": [1, 5, 30],
    }
    settings = {
        "algorithm": ["brute", "brute", "kd_tree", "ball_tree"],
        "metric": ["manhattan", "euclidean", "chebyshev", "cosine", "hamming"],
        "p": [1, 2, 3],
    }
    return draw_space(chance, kind(), shared, settings)


def support_vectors(chance, data, kind=None):
    kinds = (svm.SVC, svm.SVC, svm.NuSVC) if data.classify else (svm.SVR, svm.SVR, svm.NuSVR)
    # Without a limit, libsvm can take minutes on columns that are not scaled.
    estimator = (kind or chance.choice(kinds))(max_iter=5000)
    shared = {"C": [0.1, 1, 10, 100], "nu": [0.1, 0.3, 0.5, 0.9], "gamma": ["scale", "auto", 0.1]}
    settings = {
        "kernel": ["linear", "poly", "poly", "rbf", "sigmoid"],
        "epsilon": [0.01, 0.5],
        "degree": [1, 2, 3],
        "coef0": [0, 1],
        "tol": [0.1, 1e-6],
        "shrinking": BOTH,
        "class_weight": _class_weights(data),
        "probability": BOTH,
        "break_ties": BOTH,
        "max_iter": [5, 30, 200, 5000],
    }
    return draw_space(chance, estimator, shared, settings)


def kernel_ridge(chance, data):
    if data.classify:
        return support_vectors(chance, data)
    shared = {"gamma": [0.1, 1, None], "degree": [2, 3], "coef0": [0, 1]}
    settings = {"kernel": ["rbf", "poly", "laplacian", "sigmoid", "cosine"], "alpha": [0.1, 10]}
    return draw_space(chance, KernelRidge(), shared, settings)


def ridge(chance, data):
    estimator = (linear_model.RidgeClassifier if data.classify else linear_model.Ridge)()
    settings = {
        "fit_intercept": BOTH,
        "solver": ["cholesky", "cholesky", "svd", "lsqr"],
        "class_weight": _class_weights(data),
        "positive": [False, False, True],
    }
    space = draw_space(chance, estimator, {"alpha": [1.0, 2.0]}, settings)
    space.grid["alpha"] = chance.some([0, 1e-6, 0.01, 0.1, 1, 10, 1000], chance.one(3, 3, 4))
    return space


def plain(chance, data):
    """An estimator that has no shortcut, and shows any change to its data."""
    return Space(GaussianNB() if data.classify else linear_model.LinearRegression())


def wrapped(chance, data):
    kinds = [single_tree, forest, forest, ridge, neighbours, support_vectors, iterative]
    inner = chance.one(*kinds, gradient_boosting, xgboost, lightgbm)(chance, data)
    if chance.maybe(0.15):
        steps = [("scale", StandardScaler(with_mean=False)), ("model", inner.estimator)]
        inner = Space(Pipeline(steps), inner.under("model"))
    first, name = inner.estimator, "estimator"
    second = chance.one(plain, single_tree, neighbours)(chance, data).estimator
    members, seed = [("first", first), ("second", second)], chance.random_state()
    if data.has("several outputs"):
        wrapper = (MultiOutputClassifier if data.classify else MultiOutputRegressor)(first)
    elif data.classify:
        wrapper, name = chance.one(
            (OneVsRestClassifier(first), name),
            (OneVsOneClassifier(first), name),
            (CalibratedClassifierCV(first, cv=2, method=chance.one("sigmoid", "isotonic")), name),
            (ensemble.BaggingClassifier(first, 2, random_state=seed), name),
            (CalibratedClassifierCV(first, cv=2, ensemble=False), name),
            (FixedThresholdClassifier(first), name),
            (ensemble.VotingClassifier(members, voting=chance.one("hard", "soft")), "first"),
            (ensemble.StackingClassifier(members, GaussianNB(), cv=2), "first"),
        )
    else:
        wrapper, name = chance.one(
            (TransformedTargetRegressor(first, transformer=StandardScaler()), "regressor"),
            (ensemble.BaggingRegressor(first, 2, random_state=seed), name),
            (ensemble.VotingRegressor(members), "first"),
            (ensemble.StackingRegressor(members, linear_model.Ridge(), cv=2), "first"),
        )
    key = chance.choice(list(grid := inner.under(name)))
    own = {"weights": [[1, 1], [3, 1]], "threshold": [0.3, 0.5], "passthrough": BOTH}
    own = {k: v for k, v in own.items() if hasattr(wrapper, k) and chance.maybe(0.5)}
    return Space(wrapper, {key: grid[key][:3]} | own)


ONE_OUTPUT = ("several outputs",)
MODELS = {
    "forest": Model(forest),
    "tree": Model(single_tree),
    "gradient boosting": Model(gradient_boosting, ("gaps", *ONE_OUTPUT)),
    "histogram boosting": Model(histogram_boosting, ("sparse", *ONE_OUTPUT)),
    "AdaBoost": Model(adaboost, ("gaps", *ONE_OUTPUT)),
    "XGBoost": Model(xgboost, ("text labels", "spaced labels", "rare class")),
    "XGBoost on any labels": Model(xgboost_on_any_labels, ONE_OUTPUT),
    "LightGBM": Model(lightgbm, ONE_OUTPUT),
    "iterative": Model(iterative, ("gaps", *ONE_OUTPUT)),
    "perceptron": Model(perceptron, ("gaps",)),
    "neighbours": Model(neighbours, ("gaps", "weights")),
    "support vectors": Model(support_vectors, ("gaps", *ONE_OUTPUT)),
    "kernel ridge": Model(kernel_ridge, ("gaps", *ONE_OUTPUT)),
    "ridge": Model(ridge, ("gaps",)),
    "wrapped": Model(wrapped, ("gaps",)),
    "plain": Model(plain, ("gaps", "sparse", *ONE_OUTPUT)),
}
